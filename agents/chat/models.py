"""Language models by name: `openai://MODEL@ADDRESS` and `hf://MODEL`, each with `?SETTING=VALUE&...`."""

import os
import re
import threading
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field

from ...core.errors import InputError
from ...core.extras import require
from ...core.files import user_path
from ...core.settings import Real, Settings, between
from ...core.user_code import REMOTE_MODEL
from ...envs.game import Game
from ...envs.text import CUT_OFF, Message
from .agent import ChatAgent, ChatSettings
from .service import without_secrets

LOCAL_MODEL = "hf://"
DEFAULT_CACHE = "runs/replies.sqlite"
_Temperature = Annotated[Real, Field(ge=0)]
_Tokens = Annotated[int, between(1, 10**6)]


class RemoteSettings(Settings):
    temperature: _Temperature | None = None  # None leaves it to the server, since some models refuse any other.
    max_tokens: _Tokens | None = None
    timeout: Annotated[Real, Field(gt=0, le=86_400)] = 300.0


class LocalSettings(Settings):
    temperature: _Temperature = 1.0
    max_tokens: _Tokens = 256
    device: str = "cpu"


class BadGatewayError(Exception):
    status_code = 502


class RemoteModel:
    settings_type = RemoteSettings

    def __init__(self, name: str, settings: RemoteSettings) -> None:
        model, *given = re.split(r"@(?=https?://)", name, maxsplit=1)
        address, key = (
            given[0] if given else os.environ.get("OPENAI_BASE_URL", ""),
            os.environ.get("OPENAI_API_KEY", ""),
        )
        if not model or not re.match(r"https?://[^/]", address):
            example = f"{REMOTE_MODEL}MODEL@http://127.0.0.1:8000/v1"
            raise InputError(f"name a model and its address, as in {example}, or set OPENAI_BASE_URL")
        if "@" in address.split("/")[2]:
            raise InputError("an address must not hold a password, since names reach reports: set OPENAI_API_KEY")
        openai = require("openai", "openai")
        try:
            # The agent retries, so that every call is counted. The client insists on a key, which a server may ignore.
            self._client = openai.OpenAI(
                base_url=address, api_key=key.strip() or "none", timeout=settings.timeout, max_retries=0
            )
            urlsplit(address)
        except Exception as error:
            raise InputError(without_secrets(f"cannot use the address {address}: {error}")) from None
        self._request = {"model": model} | settings.model_dump(exclude={"timeout"}, exclude_none=True)
        self.identity = repr((address.rstrip("/"), self._request))

    def __call__(self, messages: list[Message]) -> str:
        completion = self._client.chat.completions.create(messages=messages, **self._request)
        choice = next(iter(getattr(completion, "choices", None) or ()), None)
        # A gateway that has already sent the status 200 puts its provider's failure in the body.
        if choice is None or choice.finish_reason == "error" or getattr(choice, "error", None):
            raise BadGatewayError(f"the server's response holds no reply: {without_secrets(str(completion))[:300]}")
        return (choice.message.content or "") + CUT_OFF * (choice.finish_reason == "length")


class LocalModel:
    settings_type = LocalSettings
    _lock = threading.Lock()  # A tokenizer takes one thread at a time.

    def __init__(self, name: str, settings: LocalSettings) -> None:
        folder = user_path(name)
        # Fine-tuning writes new weights under the old name.
        files = sorted(folder.iterdir()) if name and folder.is_dir() else []
        stamps = tuple((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        self._pipeline = _load_pipeline(str(folder) if files else name, settings.device, stamps)
        self._options: dict[str, Any] = {"max_new_tokens": settings.max_tokens, "do_sample": settings.temperature > 0}
        if settings.temperature:
            self._options["temperature"] = settings.temperature
        self.identity = repr((name, stamps, self._options))

    def __call__(self, messages: list[Message]) -> str:
        model, tokenizer = self._pipeline.model, self._pipeline.tokenizer
        with self._lock:
            given = tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
            )
            tokens = model.generate(**given.to(model.device), **self._options)[0, given["input_ids"].shape[1] :]
            is_cut_off = len(tokens) == self._options["max_new_tokens"] and tokens[-1] not in tokenizer.all_special_ids
            return str(tokenizer.decode(tokens, skip_special_tokens=True)) + CUT_OFF * is_cut_off


def is_model_name(text: str) -> bool:
    return text.startswith((REMOTE_MODEL, LOCAL_MODEL))


def load_model(name: str, game: Game, seed: int | None, keywords: dict[str, Any]) -> ChatAgent:
    kind: Any = RemoteModel if name.startswith(REMOTE_MODEL) else LocalModel
    if without_secrets(name) != name:
        raise InputError(
            "a model's name must not hold a key, since names reach reports: it is read from the environment"
        )
    model, _, query = name.partition("://")[2].partition("?")
    given = dict(parse_qsl(query, keep_blank_values=True)) | keywords
    Settings.refuse_unknown_keys(given, [*kind.settings_type.model_fields, *ChatSettings.model_fields, "cache"])
    own = {key: given.pop(key) for key in kind.settings_type.model_fields if key in given}
    cache = given.pop("cache", DEFAULT_CACHE) or None
    if kind is LocalModel and given.setdefault("concurrency", 1) not in (1, "1"):
        raise InputError("a local model answers one prompt at a time, so its concurrency is 1: serve it for more")
    ChatSettings.parse(given, "the model's settings")  # Before the weights are loaded.
    complete = kind(model, kind.settings_type.parse(own, "the model's settings"))
    return ChatAgent(complete, seed=seed, cache=cache, **given).playing(game)


@lru_cache(maxsize=2)
def _load_pipeline(name: str, device: str, _: object) -> Any:
    transformers = require("transformers", "hf")
    try:
        pipeline = transformers.pipeline("text-generation", name, device=device, trust_remote_code=False)
    except Exception as error:
        raise InputError(without_secrets(f"cannot load the model {name!r}: {error}")) from None
    if not pipeline.tokenizer.chat_template:
        raise InputError(f"the model {name!r} has no chat template: name one that is tuned for instructions")
    return pipeline
