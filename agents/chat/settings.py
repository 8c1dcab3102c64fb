"""A language model's settings, and its name: `openai://MODEL@ADDRESS` or `hf://MODEL`, then `?SETTING=VALUE&...`."""

import re
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import parse_qsl

from pydantic import Field

from ...core.errors import InputError, tidy_name
from ...core.settings import Real, Settings, between
from ...core.user_code import REMOTE_MODEL
from ...envs.text import PROMPT_VERSION

LOCAL_MODEL = "hf://"
_Temperature = Annotated[Real, Field(ge=0)]
_Tokens = Annotated[int, between(1, 10**6)]
_BEARING_ON_PLAY = ("temperature", "max_tokens", "legal_moves", "retries", "prompt_version")


class ChatSettings(Settings):
    """The further keywords of `ChatAgent`, and of `load` for a language model.

    Attributes:
        legal_moves: Whether the prompt lists them.
        retries: After an invalid reply.
        concurrency: The most calls at once, each for another game.
        service_retries: After a time-out, a lost connection, a rate limit or a server's error.
        max_calls: A further call raises `ServiceError`. Replies from the cache are free.
        prompt_version: Of the prompts' wording.
    """

    legal_moves: bool = True
    retries: Annotated[int, between(0, 100)] = 2
    concurrency: Annotated[int, between(1, 1024)] = 8
    service_retries: Annotated[int, between(0, 100)] = 8
    max_calls: Annotated[int, between(0, 10**12)] | None = None
    prompt_version: Annotated[int, between(1, PROMPT_VERSION)] = 1


class RemoteSettings(Settings):
    temperature: _Temperature | None = None  # None leaves it to the server, since some models refuse any other.
    max_tokens: _Tokens | None = None
    timeout: Annotated[Real, Field(gt=0, le=86_400)] = 300.0
    key_variable: str | None = None


class LocalSettings(Settings):
    temperature: _Temperature = 1.0
    max_tokens: _Tokens = 256
    device: str = "cpu"


def is_model_name(text: str) -> bool:
    return text.startswith((REMOTE_MODEL, LOCAL_MODEL))


def parse_name(
    name: str, keywords: Mapping[str, Any]
) -> tuple[str, RemoteSettings | LocalSettings, ChatSettings, str | None]:
    """Split a name without manners into its model, its checked settings and its cache. `keywords` adds to those."""
    kind = RemoteSettings if name.startswith(REMOTE_MODEL) else LocalSettings
    model, _, query = name.partition("://")[2].partition("?")
    given: dict[str, Any] = {}
    for key, value in [*parse_qsl(query, keep_blank_values=True), *keywords.items()]:
        Settings.refuse_unknown_keys([key], [*kind.model_fields, *ChatSettings.model_fields, "cache"])
        if tidy_name(key) in given:
            raise InputError(f"the model's setting {key} is given twice")
        given[tidy_name(key)] = value
    if kind is LocalSettings and given.setdefault("concurrency", 1) not in (1, "1"):
        raise InputError("a local model answers one prompt at a time, so its concurrency is 1: serve it for more")
    cache = (given.pop("cache") or "") if "cache" in given else None  # An empty one keeps no replies at all.
    own, source = {key: given.pop(key) for key in kind.model_fields if key in given}, "the model's settings"
    return model, kind.parse(own, source), ChatSettings.parse(given, source), cache


def canonical_name(name: str) -> str:
    """Return an agent's name with only the settings that bear on a language model's play, in one order and spelling.

    Seeds and kept work go by it. Any other agent's name is returned as it is.
    """
    if not is_model_name(name):
        return name
    mover, plus, manners = name.partition("+")
    _, own, chat, _ = parse_name(mover, {})
    changed = own.model_dump(exclude_defaults=True) | chat.model_dump(exclude_defaults=True)
    settings = [re.sub(r"\.0$", "", f"{key}={changed[key]}".lower()) for key in _BEARING_ON_PLAY if key in changed]
    return mover.partition("?")[0].rstrip("/") + "?" * bool(settings) + "&".join(settings) + plus + manners
