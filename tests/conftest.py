import gc
import signal
import sys
from unittest.mock import patch

import gymnasium
import pytest
from chat_helpers import KEY

from dasolus.envs.registry import GAMES

# A suite started in the background inherits an ignored Ctrl-C, and the tests that send one would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk all that the libraries and the tests' parameters hold.


@pytest.fixture(autouse=True, scope="module")
def _forget_registered_games():
    with patch.dict(GAMES), patch.dict(gymnasium.registry):
        yield


@pytest.fixture
def write(tmp_path):
    def to_file(text, name="my.yaml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return to_file


@pytest.fixture
def dasolus(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder, and returns its exit status, output and errors."""
    from dasolus.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dasolus", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def isolated_chat(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("dasolus.agents.chat.service._FIRST_PAUSE", 0)
