"""Calling a language model: the cache, the budget, and retries when the service fails."""

import hashlib
import json
import os
import re
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NoReturn

from ...core.console import say
from ...core.errors import InputError, ServiceError
from ...envs.text import Message
from .reply_cache import ReplyCache

Complete = Callable[[list[Message]], str]

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 120.0
_TRANSIENT_STATUSES = (408, 429, *range(500, 600))
_TRANSIENT_NAMES = re.compile("Timeout|RateLimit|Connect")  # Every client library has error classes of its own.
_PLACEHOLDER = re.compile(r"[a-z]{0,9}|.{0,5}")  # For a server without keys, as "x" or "ollama". Replies may hold it.
_SECONDS_BETWEEN_NOTICES = 30


class Service:
    """An agent's copies share it, from any number of threads."""

    def __init__(
        self, complete: Complete, identity: str, cache: ReplyCache | None, attempts: int, max_calls: int | None
    ) -> None:
        self.complete, self.identity, self.cache = complete, identity, cache
        self.keeps_unfinished = False  # Whether an evaluation lends it a cache.
        self.keys: Mapping[str, str] = {}  # By variable, those that the model is called with.
        self._attempts, self.max_calls = attempts, max_calls
        self.counts, self._lock = Counter[str](), threading.Lock()
        self._last_notices = {"progress": time.monotonic(), "failure": -float("inf")}

    def __deepcopy__(self, _: object) -> "Service":
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a language model's calls are limited and counted in one process, so it cannot be pickled")

    def count(self, what: str) -> None:
        with self._lock:
            self.counts[what] += 1

    def reply(self, messages: list[Message], draw: int, stop: threading.Event) -> str:
        """`draw` tells equal prompts apart, or the cache would turn a mixed strategy into a pure one."""
        key, cache = hashlib.sha256(json.dumps([self.identity, draw, messages]).encode()).hexdigest(), self.cache
        try:
            reply = cache.get(key) if cache else None
            if reply is None:
                reply = self._scrubbed(self._call(messages, stop)).encode(errors="replace").decode()
                if cache:
                    cache.put(key, reply)
        except InputError as error:  # A full disk is no fault of the model's play either.
            raise ServiceError(str(error)) from None
        if stop.is_set():
            raise Stopped
        self.count("replies")
        self._notify("progress", f"Calls so far: {self.counts['calls']:,}")
        return reply

    def _call(self, messages: list[Message], stop: threading.Event) -> str:
        attempt = 0
        while not stop.is_set():
            self._spend_call()
            attempt += 1
            try:
                reply = self.complete([dict(message) for message in messages])
            except Exception as error:
                if stop.is_set():
                    break
                if attempt == self._attempts or not _is_transient(error):
                    self._fail(error, attempt)
                self._notify("failure", self._scrubbed(f"Trying again after {type(error).__name__}: {error}"))
                stop.wait(_pause(error, attempt))
                continue
            if not isinstance(reply, str):
                raise self._error(f"the model's function returned {type(reply).__name__}, and must return a string")
            return reply
        raise Stopped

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
    """In seconds. It doubles each time, unless the server says how long to wait."""
    seconds = _FIRST_PAUSE * 2 ** (attempt - 1)
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        seconds = float(error.response.headers["retry-after"])
    return seconds if 0 <= seconds <= _LONGEST_PAUSE else _LONGEST_PAUSE
