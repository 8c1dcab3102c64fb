"""Scripted stand-ins for language models. Each is a function of the messages alone."""

import json
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SIMPLE = {"game": "das", "game_options": {"patrons": False}}
SHORT = {"game": "dubh_solus", "game_options": {"turn_limit": 3}}
KEY = "sk-0123456789abcdef"


def legal_reply(messages):
    """One of the moves that the prompt lists, after some prose."""
    request = messages[1]["content"]
    if "every order of the five tiles" in request:
        return "I would like the middle.\nAction: lay 1 3 5 4 2"
    listed = request.partition("Legal moves")[2].split("\n\n")[0].splitlines()[1:]
    if listed[-1].startswith("ask") and zlib.crc32(request.encode()) % 3 == 0:
        return "Action: Do you hold at least two fire cards?"
    line = [each for each in listed if not each.startswith("ask")][-1]
    return f"Thinking it over.\nAction: {re.sub(r'(, [0-9]+)+', '', line)}"


def scores_by_hash(messages, replies):
    """Log-probabilities that vary with the prompt and the reply."""
    return [-(zlib.crc32((messages[-1]["content"] + reply).encode()) % 5) for reply in replies]


class Recording:
    def __init__(self, complete=legal_reply):
        self.complete, self.calls = complete, []

    def __call__(self, messages, *more):
        self.calls.append(messages)
        return self.complete(messages, *more)


def completion(content, ending="stop", **message):
    return 200, {
        "choices": [{"finish_reason": ending, "message": {"role": "assistant", "content": content, **message}}]
    }


class Server:
    """A `respond` for `serving` that plays legally, and keeps each request's headers."""

    def __init__(self):
        self.headers = []

    def __call__(self, body, headers):
        self.headers.append(headers)
        return legal_reply(body["messages"])


@contextmanager
def serving(respond):
    """A chat endpoint on loopback.

    `respond` maps a request's body and headers to a reply, or to a status, a body and perhaps headers. A body is JSON,
    or an iterator of bytes.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            result = respond(json.loads(self.rfile.read(int(self.headers["content-length"]))), self.headers)
            status, body, *headers = result if isinstance(result, tuple) else completion(result)
            self.send_response(status)
            for header in [("content-type", "application/json"), ("retry-after", "0"), *headers]:
                self.send_header(*header)
            self.end_headers()
            for part in body if isinstance(body, Iterator) else [json.dumps(body).encode()]:
                self.wfile.write(part)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # A client that timed out has hung up.
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
