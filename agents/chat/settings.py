"""A language model's settings, and its name: `openai://MODEL@ADDRESS` or `hf://MODEL`, then `?SETTING=VALUE&...`."""

import difflib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import parse_qsl

from pydantic import Field

from ...core.errors import InputError, tidy_name, unknown
from ...core.settings import AnyCase, Real, Settings, between
from ...core.user_code import REMOTE_MODEL
from ...envs.text import PromptSettings

LOCAL_MODEL = "hf://"
_Temperature = Annotated[Real, Field(ge=0)]
_Tokens = Annotated[int, between(1, 10**6)]
_BEARING_ON_PLAY = ("temperature", "max_tokens", "legal_moves", "retries", "constrained", "system_role", "dtype")
_USUAL_PARAMETERS = ("max_completion_tokens", "reasoning_effort")  # Passed on, and spelt as freely as our own.
_NOT_PASSED = re.compile(
    r"messages|model|stream|n"  # The request's own parts.
    r"|base_url|max_retries|extra_\w+|headers|system|temp|retry|max_new_tokens"  # A server would ignore them.
    r"|(api_?)?key|(access_|auth_)?token|authorization|password"  # Names reach reports.
)


class ChatSettings(PromptSettings):
    """The further keywords of `ChatAgent`, and of `load` for a language model, beside those of `PromptSettings`.

    Attributes:
        constrained: Allow only legal replies. `complete` is then also given their JSON schema.
        concurrency: The most calls at once, each for another game.
        service_retries: After a time-out, a lost connection, a rate limit or a server's error.
        max_calls: A further call raises `ServiceError`. Replies from the cache are free.
        check_prompt_tokens: Raise `ServiceError` if the count of a prompt's tokens shows that it was cut short.
    """

    constrained: bool = False
    concurrency: Annotated[int, between(1, 1024)] = 8
    service_retries: Annotated[int, between(0, 100)] = 8
    max_calls: Annotated[int, between(0, 10**12)] | None = None
    check_prompt_tokens: bool = True


class RemoteSettings(Settings):
    temperature: _Temperature | None = None  # None leaves it to the server, since some models refuse any other.
    max_tokens: _Tokens | None = None
    timeout: Annotated[Real, Field(gt=0, le=86_400)] = 300.0
    key_variable: str | None = None


class LocalSettings(Settings):
    temperature: _Temperature = 1.0
    max_tokens: _Tokens = 256
    device: str = "cpu"
    dtype: Annotated[Literal["auto", "float32", "bfloat16", "float16"], AnyCase] | None = None


class LocalSampling(Settings):
    """Further keys that replace a local model's own. A server gets them as they are."""

    top_p: Annotated[Real, Field(gt=0, le=1)] | None = None
    top_k: Annotated[int, between(0, 10**6)] | None = None
    min_p: Annotated[Real, Field(ge=0, le=1)] | None = None
    repetition_penalty: Annotated[Real, Field(gt=0)] | None = None


class ModelName(NamedTuple):
    model: str
    own: RemoteSettings | LocalSettings
    chat: dict[str, Any]  # For `ChatSettings`, as they were given.
    cache: str | None
    further: dict[str, Any]  # For the server, or for a local model's template.


def is_model_name(text: str) -> bool:
    return text.startswith((REMOTE_MODEL, LOCAL_MODEL))


def parse_name(name: str, keywords: Mapping[str, Any]) -> ModelName:
    """Split a name without talk modifiers into its model and its settings. `keywords` adds to those."""
    kind = RemoteSettings if name.startswith(REMOTE_MODEL) else LocalSettings
    model, _, query = name.partition("://")[2].partition("?")
    known, given, further = [*kind.model_fields, *ChatSettings.model_fields, "cache"], {}, dict[str, Any]()
    for key, value in [*parse_qsl(query, keep_blank_values=True), *keywords.items()]:
        spelt = tidy_name(key) if tidy_name(key) in (*known, *_USUAL_PARAMETERS) else key
        if spelt in given or spelt in further:
            raise InputError(f"the model's setting {key} is given twice")
        if spelt in known:
            given[spelt] = value
        elif spelt in _USUAL_PARAMETERS or _is_passed_on(tidy_name(key), known):
            further[spelt] = _json_value(key, value if key in keywords else _typed(value))
        else:
            raise InputError(
                f"{unknown('key', key, [*known, *_USUAL_PARAMETERS])}. Most others are passed on, so give those of an "
                "extra_body one by one. Slips, secrets, a client's options and what the agent itself sets are not"
            )
    cache = (given.pop("cache") or "") if "cache" in given else None  # An empty one keeps no replies at all.
    own = kind.parse({key: given.pop(key) for key in kind.model_fields if key in given}, "the model's settings")
    return ModelName(model, own, given, cache, dict(sorted(further.items())))


def _is_passed_on(key: str, known: list[str]) -> bool:
    """Whether it is neither a setting of ours nor a slip for one, which many servers would silently ignore."""
    ours = [*known, *RemoteSettings.model_fields, *LocalSettings.model_fields]
    # Real parameters come close to the usual ones, as reasoning_format does.
    is_slip = difflib.get_close_matches(key, ours, 1, 0.85) or difflib.get_close_matches(key, _USUAL_PARAMETERS, 1, 0.9)
    return not (is_slip or _NOT_PASSED.fullmatch(key))


def _typed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text.lower() if text in ("True", "False") else text)
    return text


def _json_value(key: str, value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False, sort_keys=True))
    except (TypeError, ValueError) as error:
        raise InputError(f"the model's setting {key} must be a JSON value: {error}") from None


def canonical_name(name: str) -> str:
    """Return an agent's name with only the settings that bear on a language model's play, in one order and spelling.

    Seeds and kept work go by it. Any other agent's name is returned as it is.
    """
    if not is_model_name(name):
        return name
    model, plus, modifiers = name.partition("+")
    _, own, chat, _, further = parse_name(model, {})
    exact = {key: chat.pop(key) for key in ("prompt", "system_prompt") if key in chat} | further
    checked = ChatSettings.parse(chat, "the model's settings")
    changed = own.model_dump(exclude_defaults=True) | checked.model_dump(exclude_defaults=True)
    settings = [re.sub(r"\.0$", "", f"{key}={changed[key]}".lower()) for key in _BEARING_ON_PLAY if key in changed]
    settings += [f"{key}={json.dumps(value)}" for key, value in exact.items()]
    return model.partition("?")[0].rstrip("/") + "?" * bool(settings) + "&".join(settings) + plus + modifiers
