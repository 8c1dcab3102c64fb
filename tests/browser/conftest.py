"""`make test-browser` runs these tests in headless Chromium, and `make test-firefox` the whole games in Firefox."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

IS_FIREFOX = os.environ.get("TEST_BROWSER") == "firefox"
LAPTOP = {"width": 1366, "height": 680}
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def installed(variable, *names):
    path = next(filter(None, map(shutil.which, [os.environ.get(variable, names[0]), *names])), None)
    if path is None:
        pytest.fail(f"there is no {names[0]}: install it, or set {variable} to its path", pytrace=False)
    return path


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        if IS_FIREFOX:
            path = installed("FIREFOX", "firefox", "firefox-esr")
            # This channel drives an ordinary Firefox, where the default needs Playwright's own build.
            launched = playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        else:
            path = installed("CHROMIUM", "chromium", "chromium-browser", "google-chrome")
            launched = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", *OFFLINE])
        yield launched
        launched.close()


@pytest.fixture
def page(browser, request):
    """A tab on a laptop's screen. The test fails if a script raises, or if anything is fetched from elsewhere."""
    motion = None if IS_FIREFOX else "reduce"  # It skips the pause before a reply, but Firefox cannot emulate it.
    context, faults = browser.new_context(viewport=LAPTOP, reduced_motion=motion, **getattr(request, "param", {})), []

    def check_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            faults.append(request.url)

    def check_message(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def check_error(error):
        if "/favicon.ico" not in error.error.message:  # Firefox asks for one, which a replay's policy refuses.
            faults.append(error.error)

    context.on("request", check_request)
    context.on("console", check_message)
    context.on("weberror", check_error)
    yield context.new_page()
    context.close()
    assert faults == []


@pytest.fixture
def screenshot(page):
    """Saves the tab under a name, in the folder that SCREENSHOTS gives, if it is set."""

    def save(name):
        # In Firefox a screenshot adds a style, which the page's policy reports as a fault.
        if (folder := os.environ.get("SCREENSHOTS")) and not IS_FIREFOX:
            page.screenshot(path=Path(folder, f"{name}.png"))

    return save
