"""An override that names a remote model or a game is consent to that alone. Loading a config calls no model."""

import sys

import pytest

from dasolus.core.errors import InputError
from dasolus.envs.registry import GAMES
from dasolus.training.config import load_config, read_without_code

TYPED = "openai://m@http://127.0.0.1:8000/v1"


@pytest.fixture
def naming(tmp_path):
    def write(name):
        (path := tmp_path / "config.yaml").write_text(f"game: das\nevaluation: {{against: ['{name}']}}")
        return path

    return write


@pytest.mark.parametrize("stored", ["openai://m@http://127.0.0.1:80", "openai://m@http://127.0.0.1", "openai://m"])
def test_the_start_of_a_typed_name_needs_its_own_consent(naming, stored):
    with pytest.raises(InputError, match="trust_code=True"):
        load_config(naming(stored), [f"opponents=[{TYPED}]"])


@pytest.mark.parametrize("value", [TYPED, f"[{TYPED}]", f"['{TYPED}', random]", f"{{{TYPED}: 1}}"])
def test_a_typed_name_needs_no_further_consent(naming, value):
    assert TYPED in load_config(naming(TYPED), [f"opponents={value}"]).named_code


def test_a_typed_name_is_no_consent_to_send_it_a_variable(naming):
    with pytest.raises(InputError, match="trust_code=True"):
        load_config(naming(f"{TYPED}?key_variable=MINE"), [f"opponents=[{TYPED}]"])


def test_a_stored_game_is_not_imported_without_consent(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("dasolus.envs.registry._register_ids", lambda *_: None)
    (tmp_path / "stored_game.py").write_text("from dasolus.envs import Das\nclass Mine(Das): name = 'stored_game'")
    (path := tmp_path / "config.yaml").write_text("Game: stored_game:Mine")
    for read in (load_config, read_without_code):
        with pytest.raises(InputError, match="trust_code=True"):
            read(path)
    assert "stored_game" not in sys.modules
    try:
        assert load_config(path, ["game=stored_game:Mine"]).make_game().name == "stored_game"
        assert "stored_game:Mine" in read_without_code(path).named_code
    finally:
        GAMES.pop("stored_game", None)
