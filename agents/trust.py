"""Files must not run code without the user's consent."""

from collections.abc import Iterable, Sequence

from ..envs.checks import InputError
from .foreign import is_import_path

CONSENT = "pass --trust-code, or trust_code=True in Python, if you trust it"


def refuse_code(names: Iterable[str], source: str, typed: Sequence[str] = ()) -> None:
    """Refuse the import paths among a file's names. Having typed one is consent enough."""
    for name in names:
        if is_import_path(name.split("+")[0]) and not any(name in text for text in typed):
            raise InputError(f"{source} names the import path {name!r}, which runs code: {CONSENT}")
