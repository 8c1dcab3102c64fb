"""Scripted stand-ins for language models. Each is a function of the messages alone."""

import json
import re
import threading
import zlib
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
        return "Do you hold at least two fire cards?"
    line = [each for each in listed if not each.startswith("ask")][-1]
    return f"Thinking it over.\nAction: {re.sub(r'(, [0-9]+)+', '', line)}"


class Recording:
    def __init__(self, complete=legal_reply):
        self.complete, self.calls = complete, []

    def __call__(self, messages):
        self.calls.append(messages)
        return self.complete(messages)


@contextmanager
def serving(respond):
    """A chat endpoint on loopback. `respond` maps a request's body and headers to a reply, or a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            result = respond(json.loads(self.rfile.read(int(self.headers["content-length"]))), self.headers)
            choice = {"index": 0, "message": {"role": "assistant", "content": result}}
            status, body = result if isinstance(result, tuple) else (200, {"choices": [choice]})
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("retry-after", "0")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # A client that timed out has hung up.
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
