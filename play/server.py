"""The loopback server: the page's files, and the game as JSON."""

import json
import threading
import webbrowser
from collections.abc import Callable
from html import escape
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import PurePath
from re import fullmatch
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from pydantic import StrictBool, StrictInt

from ..agents import AgentError
from ..core.console import say
from ..core.errors import InputError, whole_between
from ..core.files import parse_json
from ..core.jit import Array
from ..core.scene import to_svg
from ..core.settings import Settings
from ..core.user_code import user_frames
from ..envs.game import Game
from ..envs.replay import Replay
from ..evaluation.replays import Film, as_html
from .session import Sitting

LOOPBACK = "127.0.0.1"
MAX_BODY_BYTES = 1024
_LOG_LINES = 400
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_LINKABLE = ("/", "/index.html", "/replay.html")  # Showing these changes nothing, and the other site cannot read them.
_REFUSAL_PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Dasolus</title>
<link rel="stylesheet" href="/style.css">
<body class="refusal"><h1>{reason}.</h1><p><a href="{home}">Go to the game</a>, which also lists its finished games.</p>
</html>"""


class _Reply(NamedTuple):
    content: bytes
    media_type: str = "application/json"
    sources: str = "'self'"  # Where its scripts, styles and data may come from.


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class _Request(Settings):
    version: StrictInt  # Of the document that the sender was looking at.
    move: tuple[StrictInt, ...] = ()
    swap_seats: StrictBool = False


_CHANGES: dict[str, Callable[[Sitting, _Request], None]] = {
    "/move": lambda sitting, request: sitting.play(request.move),
    "/opponent": lambda sitting, request: sitting.let_opponent_play(),
    "/again": lambda sitting, request: sitting.start_again(request.swap_seats),
}


class PlayServer(ThreadingHTTPServer):
    """Serves a sitting's page on loopback. Port 0 is any free one."""

    def __init__(self, sitting: Sitting, port: int = 0) -> None:
        self.sitting, self.lock = sitting, threading.Lock()
        self.files = {
            f"/{file.name}": _Reply(file.read_bytes(), _MEDIA_TYPES[suffix])
            for file in (files(__package__) / "page").iterdir()
            if (suffix := PurePath(file.name).suffix) in _MEDIA_TYPES
        }
        self.files["/"] = self.files["/index.html"]
        try:
            super().__init__((LOOPBACK, whole_between("the port", port, 0, 65535)), _Handler)
        except OSError as error:
            raise InputError(f"cannot serve on port {port}: {error.strerror}. Choose another with --port") from None

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_port}/"


def serve(sitting: Sitting, port: int = 0, open_browser: bool = True) -> None:
    """Serve the page until the user presses Ctrl-C."""
    with PlayServer(sitting, port) as server:
        try:
            say(f"Play at {server.url}", "Press Ctrl-C here to stop.")
            if open_browser:
                # Some browsers do not return until they are closed.
                threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
            server.serve_forever()
        except KeyboardInterrupt:
            say("")


class _Handler(BaseHTTPRequestHandler):
    server: PlayServer
    timeout = 10  # Seconds, so that a request that never finishes does not keep its thread.

    def do_GET(self) -> None:
        self._answer(self._read)

    def do_POST(self) -> None:
        self._answer(self._change)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since the terminal is for the player."""

    def _answer(self, respond: Callable[[str, dict[str, str]], _Reply]) -> None:
        path, _, query = self.path.partition("?")
        try:
            self._check_sender(path)
            status, reply = HTTPStatus.OK, respond(path, dict(parse_qsl(query)))
        except _Refusal as refusal:
            status, reply = refusal.status, self._refusal(str(refusal))
        except InputError as error:
            status, reply = HTTPStatus.BAD_REQUEST, self._refusal(str(error))
        except AgentError as error:
            # An agent's own message could quote its cards.
            say(*user_frames(error).splitlines(), f"Error: {error}", errors=True)
            status = HTTPStatus.INTERNAL_SERVER_ERROR
            reply = self._refusal("your opponent failed to move. The terminal shows why")
        described = {
            "Content-Type": f"{reply.media_type}; charset=utf-8",
            "Content-Length": str(len(reply.content)),
            "Content-Security-Policy": f"default-src {reply.sources}; base-uri 'none'; frame-ancestors 'none'",
            "Dasolus-Sitting": self.server.sitting.id,
        }
        try:
            self.send_response(status)
            for name, value in (_HEADERS | described).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.content)
        except ConnectionError:
            pass  # The page was reloaded or closed meanwhile.

    def _refusal(self, reason: str) -> _Reply:
        """Return a page for a person who followed a link, and JSON for a program."""
        if "text/html" not in self.headers.get("Accept", ""):
            return _as_json({"error": reason})
        home = "/" if self._has_own_host() else self.server.url
        page = _REFUSAL_PAGE.format(reason=escape(reason[0].upper() + reason[1:]), home=home)
        return _Reply(page.encode(), "text/html")

    def _has_own_host(self) -> bool:
        """Whether the request names loopback, on any port, since a tunnel may change it."""
        return bool(fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", self.headers.get("Host", "")))

    def _check_sender(self, path: str) -> None:
        """Refuse other sites, which could point their own name at this machine, or use the user's browser."""
        if not self._has_own_host():
            raise _Refusal(HTTPStatus.FORBIDDEN, f"the game is served only as {LOOPBACK} or localhost")
        if self.command == "GET" and path in _LINKABLE and self.headers.get("Sec-Fetch-Dest") == "document":
            return
        own_origin = self.headers.get("Origin") in (None, f"http://{self.headers['Host']}")
        if not own_origin or self.headers.get("Sec-Fetch-Site") not in (None, "none", "same-origin"):
            raise _Refusal(HTTPStatus.FORBIDDEN, "requests from other sites are refused")

    def _read(self, path: str, query: dict[str, str]) -> _Reply:
        if path in self.server.files:
            return self.server.files[path]
        with self.server.lock:
            if path == "/state":
                return _as_json(document(self.server.sitting))
            if path not in ("/replay.json", "/replay.html"):
                raise _Refusal(HTTPStatus.NOT_FOUND, "there is no such page")
            replay = _replay_asked_for(self.server.sitting, query)
        if path == "/replay.json":
            return _Reply(replay.to_json().encode())
        return _Reply(as_html(Film(replay, "all")).encode(), "text/html", "'unsafe-inline'")

    def _change(self, path: str, query: dict[str, str]) -> _Reply:
        body = self._body()
        if path not in _CHANGES:
            raise _Refusal(HTTPStatus.NOT_FOUND, "there is no such page")
        # No form can send this type, and no other site's script without asking first.
        if self.headers.get_content_type() != "application/json":
            raise _Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "a request must be of type application/json")
        request = _Request.parse(parse_json(body, "the request"), "the request")
        with self.server.lock:
            sitting = self.server.sitting
            if request.version != sitting.version or query.get("sitting", sitting.id) != sitting.id:
                raise _Refusal(HTTPStatus.CONFLICT, "the game has moved on since this page last saw it")
            _CHANGES[path](sitting, request)
            return _as_json(document(sitting))

    def _body(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if not fullmatch(r"[0-9]{1,20}", length):
            raise _Refusal(HTTPStatus.LENGTH_REQUIRED, "a request must state its length")
        if int(length) > MAX_BODY_BYTES:
            raise _Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a request may hold {MAX_BODY_BYTES:,} bytes at most")
        return self.rfile.read(int(length))


def _replay_asked_for(sitting: Sitting, query: dict[str, str]) -> Replay:
    if query.get("sitting", sitting.id) != sitting.id:
        raise _Refusal(HTTPStatus.GONE, "that replay is from an earlier dasolus play. Use --save to keep replays")
    by_number = {str(number): game.replay for number, game in enumerate(sitting.finished, 1)}
    if (number := query.get("game", str(sitting.games))) in by_number:
        return by_number[number]
    if number == str(sitting.games):
        raise _Refusal(HTTPStatus.CONFLICT, "the replay shows everything, so it comes when the game is over")
    raise _Refusal(HTTPStatus.NOT_FOUND, "there is no such game")


def _as_json(content: Any) -> _Reply:
    return _Reply(json.dumps(content).encode())


def document(sitting: Sitting) -> dict[str, Any]:
    """Return all that the page shows, as JSON values."""
    session = sitting.session
    guide, view = session.guide, session.view
    review = guide.review(view)
    return {
        "version": sitting.version,
        "number": sitting.games,
        "game": session.game.name,
        "title": session.game.title,
        "seat": session.game.seat_names[session.seat],
        "seat_in_a_sentence": guide.seat_phrases[session.seat],
        "other_seat": session.game.seat_names[1 - session.seat],
        "opponent": session.opponent,
        **_pictures(session.game, *session.visible),
        "answer": session.answer,
        "prompt": session.prompt,
        "over": session.over,
        "choices": guide.choices(view) if session.to_act else None,
        "review": review and {"heading": review.heading, **_pictures(session.game, review.observation)},
        "finished": [{"seat": game.seat, "result": game.result} for game in sitting.finished],
        "log": session.log[-_LOG_LINES:],
        "logged": len(session.log),
        "lessons": [
            guide.lessons[key]._asdict() | {"new": index >= session.old_lessons}
            for index, key in enumerate(session.lessons)
        ],
        "rules": [lesson._asdict() for lesson in guide.lessons.values()],
    }


def _pictures(game: Game, observation: Array, hidden: Array | None = None) -> dict[str, Any]:
    drawing = game.required_part("drawing")
    whole, parts = drawing.scene(observation, hidden, game=game), drawing.scene_parts(observation, hidden, game=game)
    return {"picture": to_svg(whole), "parts": list(map(to_svg, parts))}
