"""Language models by name: at an OpenAI-compatible address, or from Hugging Face in this process."""

import asyncio
import json
import os
import re
import threading
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from ...core.errors import InputError
from ...core.extras import require
from ...core.files import user_path
from ...core.user_code import REMOTE_MODEL
from ...envs.game import Game
from ...envs.text import CUT_OFF, Message
from .agent import ChatAgent
from .service import without_secrets
from .settings import LocalSettings, RemoteSettings, parse_name

_NORMAL_ENDINGS = ("stop", "eos", "eos_token", "end_turn", "stop_sequence")  # Servers' words for one thing.
_HOW_TO_GIVE_A_KEY = (
    "OPENAI_API_KEY is sent only to the address in OPENAI_BASE_URL, and for another address ?key_variable=NAME after "
    "the model's name sends the key in the variable NAME"
)


class NoReplyError(Exception):
    """The status was 200, but the body holds no reply that the model ended. It is retried as a bad gateway is."""

    status_code = 502


class RefusedError(Exception):
    """The server wants another key or another address."""


class RemoteModel:
    _lock = threading.Lock()

    def __init__(self, name: str, settings: RemoteSettings) -> None:
        model, *given = re.split(r"@(?=https?://)", name, maxsplit=1)
        home = os.environ.get("OPENAI_BASE_URL", "")
        address = given[0] if given else home
        if not model or not re.match(r"https?://[^/]", address):
            example = f"{REMOTE_MODEL}MODEL@http://127.0.0.1:8000/v1"
            raise InputError(f"name a model and its address, as in {example}, or set OPENAI_BASE_URL")
        if "@" in address.split("/")[2]:
            raise InputError(f"an address must not hold a password, since names reach reports: {_HOW_TO_GIVE_A_KEY}")
        is_home = settings.key_variable is None and address.rstrip("/") == home.rstrip("/")
        variable = "OPENAI_API_KEY" if is_home else settings.key_variable
        key = os.environ.get(variable, "").strip() if variable else ""
        if settings.key_variable is not None and not key:  # The value is not repeated, since it may be the key itself.
            raise InputError("key_variable must be the name of an environment variable that is set")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"the key in {variable} must be one line of ASCII characters")
        self.keys = {variable: key} if variable and key else {}
        self._key, self._timeout = key or "none", settings.timeout  # The client insists on one.
        self._openai = openai = require("openai", "openai")
        try:
            hooks = {"request": [] if is_home else [self._set_own_headers]}
            http = openai.DefaultAsyncHttpxClient(follow_redirects=False, event_hooks=hooks)
            # The agent retries, so that every call is counted.
            self._client = openai.AsyncOpenAI(
                base_url=address, api_key=self._key, timeout=None, max_retries=0, http_client=http
            )
            urlsplit(address)
        except Exception as error:
            raise InputError(without_secrets(f"cannot use the address {address}: {error}", self.keys)) from None
        sampling = settings.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
        self._request: dict[str, Any] = {"model": model} | sampling
        self.identity = repr((address.rstrip("/"), self._request))

    def __call__(self, messages: list[Message]) -> str:
        call = asyncio.run_coroutine_threadsafe(self._post(messages), self._loop())
        try:
            return self._reply_in(call.result())
        finally:
            call.cancel()

    def _loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:  # Or the first calls would each start one.
            return _event_loop(os.getpid())

    async def _set_own_headers(self, request: Any) -> None:
        """Replace what the client takes from the environment: an organisation, a project, and any custom headers."""
        for name in set(request.headers) - {"content-length"}:
            del request.headers[name]
        own = {"host": request.url.netloc.decode(), "authorization": f"Bearer {self._key}", "user-agent": "dasolus"}
        request.headers.update(own | {"accept": "application/json", "content-type": "application/json"})

    async def _post(self, messages: list[Message]) -> str:
        """Post a request as a task, which can be cancelled. The client's own time-out starts again with each byte."""
        try:
            async with asyncio.timeout(self._timeout):
                body = {"messages": messages, **self._request}
                return str(await self._client.post("/chat/completions", body=body, cast_to=str))
        except TimeoutError:
            raise TimeoutError(f"no whole reply came within the timeout of {self._timeout:g} seconds") from None
        except self._openai.APIStatusError as error:
            if error.status_code in (401, 403):
                sent = f"the key in {', '.join(self.keys)}" if self.keys else "no key"
                raise RefusedError(f"{error}. It was sent {sent}. {_HOW_TO_GIVE_A_KEY}") from None
            if error.response.has_redirect_location:
                target = error.response.headers["location"]
                raise RefusedError(f"the server redirects to {target}, and only the named address is called") from None
            raise

    def _reply_in(self, body: Any) -> str:
        with suppress(ValueError):
            body = json.loads(body)
        match body:
            # A gateway that has already sent the status 200 puts its provider's failure in the body.
            case {"choices": [{"finish_reason": str(ending), "message": dict(message)} as choice, *_]} if not (
                body.get("error") or choice.get("error")
            ):
                text = _text_of(message.get("content") or message.get("refusal") or "")
                if text is not None and ending.lower() in _NORMAL_ENDINGS:
                    return text
                if text is not None and ending == "length" and self._reached_max_tokens(body.get("usage")):
                    return text + CUT_OFF
                if ending == "length":
                    raise NoReplyError(
                        "the server cut the reply off at a limit of its own: raise that limit, or give the model "
                        "a max_tokens below it, so that a reply which reaches it counts as invalid"
                    )
                if text is not None:
                    raise NoReplyError(f"the reply did not end normally, but with the finish_reason {ending!r}")
        shown = without_secrets(str(body), self.keys)[:300]
        raise NoReplyError(f"the server's response holds no reply with a finish_reason: {shown}")

    def _reached_max_tokens(self, usage: Any) -> bool:
        """Whether a cut was at the user's limit, and not at the end of the server's context."""
        used = usage.get("completion_tokens") if isinstance(usage, dict) else None
        return "max_tokens" in self._request and not (isinstance(used, int) and 0 < used < self._request["max_tokens"])


class LocalModel:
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
            # Special tokens stay in the text, since some of them mark where reasoning ends.
            if np.isin(int(tokens[-1]), model.generation_config.eos_token_id):
                return str(tokenizer.decode(tokens[:-1]))
            return str(tokenizer.decode(tokens)) + CUT_OFF


def load_model(name: str, game: Game, seed: int | None, keywords: dict[str, Any]) -> ChatAgent:
    _refuse_key_in(name, {})
    model, own, chat, kept_in = parse_name(name, keywords)
    complete = RemoteModel(model, own) if isinstance(own, RemoteSettings) else LocalModel(model, own)
    keys = complete.keys if isinstance(complete, RemoteModel) else {}
    _refuse_key_in(name, keys)
    agent = ChatAgent(complete, seed=seed, cache=kept_in, **chat.model_dump())
    agent.service.keeps_unfinished, agent.service.keys = kept_in is None, keys
    return agent.playing(game)


def _refuse_key_in(name: str, keys: dict[str, str]) -> None:
    if without_secrets(name, keys) != name:
        raise InputError(f"a model's name must not hold a key, since names reach reports: {_HOW_TO_GIVE_A_KEY}")


def _text_of(content: Any) -> str | None:
    """Return a message's content as text, without its chunks of thinking. None if it has no known form."""
    if isinstance(content, list) and all(isinstance(chunk, dict) for chunk in content):
        texts = [chunk.get("text") for chunk in content if not re.search("think|reason", str(chunk.get("type")))]
        return "".join(texts) if all(isinstance(text, str) for text in texts) else None
    return content if isinstance(content, str) else None


@cache
def _event_loop(_process: int) -> asyncio.AbstractEventLoop:
    """Start an event loop in a thread of its own, since the caller's may run one already, as in a notebook."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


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
