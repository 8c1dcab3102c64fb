"""The manual's commands as typed, in a fresh clone of the last commit. Run by `make test-docs`."""

import os
import signal
import subprocess
from urllib.request import ProxyHandler, build_opener

import pytest
from manual_helpers import PAGES, ROOT, blocks, pages_with

SERVERS = [block for page in PAGES for block in blocks(page, "until stopped")]


def shell(commands):
    return ["bash", "-euc", f"source .venv/bin/activate\n{commands}"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    subprocess.run(["make", ".venv/installed"], cwd=folder, check=True)
    return folder


@pytest.fixture
def clone(installed):
    subprocess.run(["git", "clean", "-fdxq", "-e", ".venv", "-e", "*.egg-info"], cwd=installed, check=True)
    return installed


@pytest.mark.parametrize("page", pages_with("", "slow"), ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(page, clone):
    result = subprocess.run(shell("".join(blocks(page, "", "slow"))), cwd=clone, stdin=subprocess.DEVNULL)
    assert result.returncode == 0


@pytest.mark.parametrize("command", "".join(SERVERS).splitlines())
def test_a_server_serves_until_it_is_stopped(command, clone):
    settings = {"cwd": clone, "env": os.environ | {"BROWSER": "true"}, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(shell(f"exec {command}"), **settings) as server:
        try:
            address = server.stdout.readline().removeprefix("Play at ").strip()
            assert build_opener(ProxyHandler({})).open(f"{address}state").status == 200
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate()
    assert server.returncode == 0
