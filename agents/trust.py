"""Files must not run code without the user's consent."""

import re
from collections.abc import Iterable, Sequence

from ..envs.checks import InputError
from .foreign import is_import_path

CONSENT = "pass --trust-code, or trust_code=True in Python, if you trust it"


def refuse_code(names: Iterable[str], source: str, typed: Sequence[str] = ()) -> None:
    """Refuse the import paths among a file's names. Having typed one is consent enough."""
    for name in names:
        path = name.split("+")[0]
        whole = rf"(?<![\w.]){re.escape(path)}(?!\w)"
        if is_import_path(path) and not any(re.search(whole, text) for text in typed):
            raise InputError(f"{source} names the import path {name!r}, which runs code: {CONSENT}")
