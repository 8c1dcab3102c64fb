"""Headless Chromium. `make test-browser` runs these tests."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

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


@pytest.fixture(scope="session")
def browser():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.fail("there is no Chromium: run .ci/install-chromium, or set CHROMIUM to its path", pytrace=False)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", *OFFLINE])
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """A tab on a laptop's screen. The test fails if a script raises, or if anything is fetched from elsewhere."""
    context, faults = browser.new_context(viewport=LAPTOP, reduced_motion="reduce"), []

    def check_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            faults.append(request.url)

    def check_message(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    context.on("request", check_request)
    context.on("console", check_message)
    context.on("weberror", lambda error: faults.append(error.error))
    yield context.new_page()
    context.close()
    assert faults == []


@pytest.fixture
def screenshot(page):
    """Saves the tab under a name, in the folder that SCREENSHOTS gives, if it is set."""

    def save(name):
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}.png"))

    return save
