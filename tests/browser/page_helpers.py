"""Using the play page as a person does."""

import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from play_helpers import running

from dasolus.envs import das_v0
from dasolus.envs.replay import Replay

LAYOUTS = das_v0.LAYOUTS.tolist()


def settle(page):
    """Waits for the player's turn, and returns the prompt."""
    page.wait_for_selector("body[aria-busy=false]", timeout=300_000)  # The first game may have kernels to compile.
    return page.inner_text("#prompt")


def visit(page, client):
    page.goto(client.url)
    return settle(page)


def press(page, name):
    page.get_by_role("button", name=name).first.click()
    return settle(page)


def middle_of_triangle(page, triangle):
    """The mean of its corners, since the middle of a thin triangle's box can lie outside it."""
    return page.locator(f"[data-triangle='{triangle}']:not([data-kind])").evaluate(
        """face => {
            const corners = [...face.points].map(corner => corner.matrixTransform(face.getScreenCTM()));
            return ["x", "y"].map(axis => corners.reduce((sum, corner) => sum + corner[axis], 0) / 3);
        }"""
    )


def click_triangle(page, triangle):
    page.mouse.click(*middle_of_triangle(page, triangle))
    return settle(page)


def land_on(page, triangle):
    """Confirms if asked, as the page does on or beside an own piece."""
    prompt = click_triangle(page, triangle)
    return press(page, re.compile(r"^Land on \d+$")) if prompt.startswith("Land your") else prompt


def triangle_of(landing):
    return re.search(r"\d+", landing.get_attribute("aria-label"))[0]


def saved_replay(page, link="Save the replay"):
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return Replay.load(download.value.path())


def actions_of(replay, seat):
    return [action for action, state in zip(replay.actions, replay.states(), strict=False) if state.player == seat]


@contextmanager
def other_site(html):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode())

    with running(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        yield f"http://127.0.0.1:{server.server_port}/"
