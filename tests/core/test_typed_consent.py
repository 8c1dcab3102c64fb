"""An override that names a remote model is consent to that model alone. Loading a config calls no model."""

import pytest

from dasolus.core.errors import InputError
from dasolus.training.config import load_config

TYPED = "openai://m@http://127.0.0.1:8000/v1"


@pytest.fixture
def naming(tmp_path):
    def write(name):
        (path := tmp_path / "config.yaml").write_text(f"game: das\nevaluation: {{against: ['{name}']}}")
        return path

    return write


@pytest.mark.parametrize("stored", ["openai://m@http://127.0.0.1:80", "openai://m@http://127.0.0.1", "openai://m"])
def test_the_start_of_a_typed_name_needs_its_own_consent(naming, stored):
    with pytest.raises(InputError, match="--trust-code"):
        load_config(naming(stored), [f"opponents=[{TYPED}]"])


@pytest.mark.parametrize("value", [TYPED, f"[{TYPED}]", f"['{TYPED}', random]", f"{{{TYPED}: 1}}"])
def test_a_typed_name_needs_no_further_consent(naming, value):
    assert TYPED in load_config(naming(TYPED), [f"opponents={value}"]).named_code


def test_a_typed_name_is_no_consent_to_send_it_a_variable(naming):
    with pytest.raises(InputError, match="--trust-code"):
        load_config(naming(f"{TYPED}?key_variable=MINE"), [f"opponents=[{TYPED}]"])
