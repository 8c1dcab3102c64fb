"""A language model at an OpenAI-compatible address."""

import asyncio
import json
import os
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from ...core.errors import InputError, is_whole
from ...core.extras import require
from ...core.user_code import REMOTE_MODEL
from ...envs.text import CUT_OFF, Message, without_system_role
from .service import Completion, without_secrets
from .settings import RemoteSettings

_NO_SYSTEM_ROLE = re.compile(r"(?i)system (role|message|prompt|instruction)|not support 'system'|roles must alternate")
_NORMAL_ENDINGS = ("stop", "eos", "eos_token", "end_turn", "stop_sequence")  # Servers' words for one thing.
HOW_TO_GIVE_A_KEY = (
    "OPENAI_API_KEY is sent only to the address in OPENAI_BASE_URL, and for another address ?key_variable=NAME after "
    "the model's name sends the key in the variable NAME"
)


class NoReplyError(Exception):
    """The response holds no reply that the model ended, but another may. It is retried as a bad gateway is."""

    status_code = 502


class RefusedError(Exception):
    """The server wants another key or another address, or does not do what it is asked."""


class RemoteModel:
    def __init__(self, name: str, settings: RemoteSettings, further: dict[str, Any]) -> None:
        model, *given = re.split(r"@(?=https?://)", name, maxsplit=1)
        home = os.environ.get("OPENAI_BASE_URL", "")
        address = given[0] if given else home
        if not model or not re.match(r"https?://[^/]", address):
            example = f"{REMOTE_MODEL}MODEL@http://127.0.0.1:8000/v1"
            raise InputError(f"name a model and its address, as in {example}, or set OPENAI_BASE_URL")
        if "@" in address.split("/")[2]:
            raise InputError(f"an address must not hold a password, since names reach reports: {HOW_TO_GIVE_A_KEY}")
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
        self._request: dict[str, Any] = {"model": model} | sampling | further
        self.has_system_role = True
        self.identity = repr((address.rstrip("/"), self._request))

    async def __call__(self, messages: list[Message], schema: dict[str, Any] | None = None) -> Completion:
        request = {"messages": messages if self.has_system_role else without_system_role(messages), **self._request}
        if schema:
            named = {"name": "reply", "strict": True, "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": named}
        body: Any = await self._post(request)
        with suppress(ValueError):
            body = json.loads(body)
        usage = usage if isinstance(body, dict) and isinstance(usage := body.get("usage"), dict) else {}
        read, written = (
            count if is_whole(count := usage.get(name)) and count > 0 else None
            for name in ("prompt_tokens", "completion_tokens")
        )
        return Completion(self._reply_in(body, written, schema), read, written)

    async def _set_own_headers(self, request: Any) -> None:
        """Replace what the client takes from the environment: an organisation, a project, and any custom headers."""
        for name in set(request.headers) - {"content-length"}:
            del request.headers[name]
        own = {"host": request.url.netloc.decode(), "authorization": f"Bearer {self._key}", "user-agent": "dasolus"}
        request.headers.update(own | {"accept": "application/json", "content-type": "application/json"})

    async def _post(self, request: dict[str, Any]) -> str:
        """Post a request as a task, which can be cancelled. The client's own time-out starts again with each byte."""
        try:
            async with asyncio.timeout(self._timeout):
                return str(await self._client.post("/chat/completions", body=request, cast_to=str))
        except TimeoutError:
            raise TimeoutError(f"no whole reply came within the timeout of {self._timeout:g} seconds") from None
        except self._openai.APIStatusError as error:
            # The client's own message leaves out a cause that is not in OpenAI's form.
            error.args = (f"Error code: {error.status_code} - {without_secrets(str(error.body), self.keys)[:500]}",)
            if error.status_code in (401, 403):
                sent = f"the key in {', '.join(self.keys)}" if self.keys else "no key"
                raise RefusedError(f"{error}. It was sent {sent}. {HOW_TO_GIVE_A_KEY}") from None
            if error.response.has_redirect_location:
                target = error.response.headers["location"]
                raise RefusedError(f"the server redirects to {target}, and only the named address is called") from None
            had_system_role = request["messages"][0]["role"] == "system"
            if had_system_role and error.status_code in (400, 422, 500) and _NO_SYSTEM_ROLE.search(str(error)):
                self.has_system_role = False
                raise NoReplyError(f"the model has no system role, and needs system_role=false: {error}") from None
            raise

    def _reply_in(self, body: Any, tokens: int | None, schema: dict[str, Any] | None) -> str:
        match body:
            # A gateway that has already sent the status 200 puts its provider's failure in the body.
            case {"choices": [{"finish_reason": str(ending), "message": dict(message)} as choice, *_]} if not (
                body.get("error") or choice.get("error")
            ):
                text = _text_of(message.get("content") or message.get("refusal") or "")
                if text is not None and ending.lower() in _NORMAL_ENDINGS:
                    if schema and message.get("content") and not _is_legal(text, schema):
                        shown = without_secrets(text, self.keys)[:100]
                        raise RefusedError(f"the server ignores the schema, so it cannot be constrained: {shown!r}")
                    return text
                if text is not None and ending == "length" and self._reached_max_tokens(tokens):
                    return text + CUT_OFF
                if ending == "length":
                    raise NoReplyError(
                        "the server cut the reply off at a limit of its own: raise that limit, or give the model "
                        "a max_tokens or max_completion_tokens below it, so that a reply which reaches it is invalid"
                    )
                if text is not None:
                    raise NoReplyError(f"the reply did not end normally, but with the finish_reason {ending!r}")
        shown = without_secrets(str(body), self.keys)[:300]
        raise NoReplyError(f"the server's response holds no reply with a finish_reason: {shown}")

    def _reached_max_tokens(self, tokens: int | None) -> bool:
        """Whether a cut was at the user's limit, and not at the end of the server's context."""
        limits = [limit for key in ("max_tokens", "max_completion_tokens") if is_whole(limit := self._request.get(key))]
        return bool(limits) and (tokens is None or tokens >= min(limits))


def _is_legal(reply: str, schema: dict[str, Any]) -> bool:
    return any(json.dumps(legal) in reply for legal in schema["properties"]["action"]["enum"])


def _text_of(content: Any) -> str | None:
    """Return a message's content as text, without its chunks of thinking. None if it has no known form."""
    if isinstance(content, list) and all(isinstance(chunk, dict) for chunk in content):
        texts = [chunk.get("text") for chunk in content if not re.search("think|reason", str(chunk.get("type")))]
        return "".join(texts) if all(isinstance(text, str) for text in texts) else None
    return content if isinstance(content, str) else None
