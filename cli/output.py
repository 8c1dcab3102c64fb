"""Results as the commands print them: tables, JSON or CSV."""

import json
import re
from typing import Any

from ..core.console import printable
from ..core.tables import show


def as_json(document: Any) -> str:
    return json.dumps(document, indent=2, allow_nan=False)


def print_result(result: Any, json: bool, **shown: Any) -> None:
    """Print a result's JSON or its tables. `shown` are arguments of both of its methods."""
    print(as_json(result.as_json(**shown))) if json else show(result.display(**shown))


def printable_csv(text: str) -> str:
    """Escape the control characters that could drive a terminal. Tabs and line feeds stay, since they may be data."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: printable(found[0]), text.removesuffix("\n"))
