"""Calling a language model: the budget, the counts, and retries when the service fails."""

import asyncio
import copy
import hashlib
import inspect
import json
import os
import re
import reprlib
import threading
import time
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...core.console import say
from ...core.errors import InputError, ServiceError, is_whole
from ...core.jit import Array
from ...envs.text import Message
from .cache import ReplyCache
from .settings import ChatSettings
from .truncation import TruncationCheck

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 120.0
_TRANSIENT_STATUSES = (408, 429, *range(500, 600))
_TRANSIENT_NAMES = re.compile("Timeout|RateLimit|Connect")  # Every client library has error classes of its own.
_PLACEHOLDER = re.compile(r"[a-z]{0,9}|.{0,5}")  # For a server without keys, as "x" or "ollama". Replies may hold it.
_SECONDS_BETWEEN_NOTICES = 30
_starting_loop = threading.Lock()


class Completion(NamedTuple):
    """What a model's function may return in place of the bare reply, so that its tokens are counted.

    Attributes:
        content: The reply. For a `ScoringAgent`, the scores.
        prompt_tokens: As many as the model read of the prompt. They also show a prompt that was cut short.
        completion_tokens: Those of the reply and of any reasoning.
    """

    content: Any
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Service:
    """Calls a model for an agent and its copies, from any number of threads."""

    def __init__(
        self, complete: Callable[..., Any], identity: str, cache: ReplyCache | None, settings: ChatSettings
    ) -> None:
        self.complete, self.identity, self.cache = complete, identity, cache
        self.keeps_unfinished = False  # Whether an evaluation lends it a cache.
        self.keys: Mapping[str, str] = {}  # By variable, those that the model is called with.
        self._attempts, self.max_calls = settings.service_retries + 1, settings.max_calls
        self._truncation = TruncationCheck() if settings.check_prompt_tokens else None
        self.counts, self._lock = Counter[str](), threading.Lock()
        self._last_notices = {"progress": time.monotonic(), "failure": -float("inf")}

    def __deepcopy__(self, _: object) -> "Service":
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a language model's calls are limited and counted in one process, so it cannot be pickled")

    def count(self, what: str, number: int = 1) -> None:
        with self._lock:
            self.counts[what] += number

    def reply(self, messages: list[Message], draw: int, stop: threading.Event, *schema: object) -> str:
        """Return a cached or a new reply. `draw` tells equal prompts apart, so that a mixed strategy stays mixed."""

        def checked(reply: object) -> str:
            if not isinstance(reply, str):
                raise self._error(f"the model's function returned {type(reply).__name__}, and must return a string")
            return self._scrubbed(reply).encode(errors="replace").decode()

        return self._kept_or_new(messages, schema, draw, checked, stop)

    def scores(self, messages: list[Message], replies: list[str], stop: threading.Event) -> Array:
        """Return the cached or new log-probability of each reply."""

        def checked(given: Any) -> str:
            with suppress(TypeError, ValueError):
                scores = np.array([float(each) for each in given])
                if len(scores) == len(replies) and np.isfinite(scores.max()):
                    return json.dumps(scores.tolist())
            raise self._error(
                f"the model's function must return a log-probability for each of the {len(replies)} replies, with no "
                f"NaN and at least one finite, not {reprlib.repr(given)}"
            )

        return np.array(json.loads(self._kept_or_new(messages, (replies,), None, checked, stop)))

    def _kept_or_new(
        self,
        messages: list[Message],
        more: tuple[object, ...],
        draw: int | None,
        as_text: Callable[[Any], str],
        stop: threading.Event,
    ) -> str:
        key = hashlib.sha256(json.dumps([self.identity, draw, messages, *more]).encode()).hexdigest()
        cache = self.cache
        try:
            if (text := cache.get(key) if cache else None) is None:
                text = as_text(self._whole_call(messages, more, stop))
                if cache:
                    cache.put(key, text)
        except InputError as error:  # A full disk is no fault of the model's play either.
            raise ServiceError(str(error)) from None
        if stop.is_set():
            raise Stopped
        self._notify("progress", f"Calls so far: {self.counts['calls']:,}")
        return text

    def _whole_call(self, messages: list[Message], more: tuple[object, ...], stop: threading.Event) -> Any:
        """Return a call's content, unless the model read only a part of the prompt."""

        def recount(longer: list[Message]) -> int | None:
            with suppress(ServiceError):  # A server may refuse what no game needs. Other faults recur at the next call.
                return self._call(longer, more, stop).prompt_tokens
            return None

        content, read, _ = self._call(messages, more, stop)
        if self._truncation and read and self._truncation.is_cut(messages, read, recount):
            characters = sum(len(message["content"]) for message in messages)
            raise self._error(
                f"the server has cut a prompt short: of {characters:,} characters it read {read:,} tokens, too few to "
                "hold them. Give it a longer context, as by OLLAMA_CONTEXT_LENGTH for Ollama. If its count leaves out "
                "cached tokens, set check_prompt_tokens=false"
            )
        return content

    def _call(self, messages: list[Message], more: tuple[object, ...], stop: threading.Event) -> Completion:
        attempt = 0
        while not stop.is_set():
            self._spend_call()
            attempt += 1
            try:
                result = self.complete(*copy.deepcopy([messages, *more]))
                result = _awaited(result) if inspect.isawaitable(result) else result
            except Exception as error:
                if stop.is_set():
                    break
                if attempt == self._attempts or not _is_transient(error):
                    self._fail(error, attempt)
                self._notify("failure", self._scrubbed(f"Trying again after {type(error).__name__}: {error}"))
                stop.wait(_pause(error, attempt))
                continue
            return self._counted(result if isinstance(result, Completion) else Completion(result))
        raise Stopped

    def _counted(self, completion: Completion) -> Completion:
        for name in ("prompt_tokens", "completion_tokens"):
            if (tokens := getattr(completion, name)) is not None and not (is_whole(tokens) and tokens >= 0):
                raise self._error(f"a Completion's {name} must be a count or None, not {reprlib.repr(tokens)}")
            self.count(name, int(tokens or 0))
        return completion

    def _notify(self, kind: str, news: str) -> None:
        with self._lock:
            if time.monotonic() - self._last_notices[kind] >= _SECONDS_BETWEEN_NOTICES:
                self._last_notices[kind] = time.monotonic()
                say(news, errors=True)

    def _spend_call(self) -> None:
        with self._lock:
            if self.max_calls is not None and self.counts["calls"] >= self.max_calls:
                raise self._error(f"the model has had its max_calls of {self.max_calls:,}")
            self.counts["calls"] += 1

    def _fail(self, error: Exception, attempts: int) -> NoReturn:
        trace, tries = "".join(traceback.format_exception(error)), f" {attempts} times" * (attempts > 1)
        failure = self._error(self._scrubbed(f"the model failed{tries}: {type(error).__name__}: {error}"))
        raise failure from error if self._scrubbed(trace) == trace else None

    def _scrubbed(self, text: str) -> str:
        return without_secrets(text, self.keys)

    def _error(self, cause: str) -> ServiceError:
        kept = ""
        if self.cache and self.cache.path.exists():
            kept = f" Its replies are kept in {self.cache.path}: the same call continues from them."
        return ServiceError(f"{cause.rstrip('.')}. No game is scored as lost for that.{kept}")


class Stopped(Exception):
    """Another game has failed, or the user has interrupted."""


def without_secrets(text: str, keys: Mapping[str, str] | None = None) -> str:
    """Replace these keys, and those in the environment, by their variables' names. A server may quote a key."""
    usual = {name: value for name, value in os.environ.items() if name.upper().endswith(("_KEY", "_TOKEN"))}
    for name, value in [*(keys or {}).items(), *usual.items()]:
        if not _PLACEHOLDER.fullmatch(secret := value.strip()):
            text = text.replace(secret, f"[{name}]")
    return text


def _is_transient(error: Any) -> bool:
    status = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
    status = status or getattr(error, "code", None)
    return status in _TRANSIENT_STATUSES or any(_TRANSIENT_NAMES.search(kind.__name__) for kind in type(error).__mro__)


def _pause(error: Any, attempt: int) -> float:
    """Return the seconds to wait. That doubles each time, unless the server says how long to wait."""
    seconds = _FIRST_PAUSE * 2 ** (attempt - 1)
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        seconds = float(error.response.headers["retry-after"])
    return seconds if 0 <= seconds <= _LONGEST_PAUSE else _LONGEST_PAUSE


def _awaited(pending: Awaitable[Any]) -> Any:
    async def result() -> Any:
        return await pending

    with _starting_loop:  # Or the first calls would each start one.
        loop = _event_loop(os.getpid())
    call = asyncio.run_coroutine_threadsafe(result(), loop)
    try:
        return call.result()
    finally:
        call.cancel()


@cache
def _event_loop(_process: int) -> asyncio.AbstractEventLoop:
    """Start an event loop in a thread of its own, since the caller's may run one already, as in a notebook."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
