"""Options that take a whole number read `1e6` as configs do."""

import copy
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from typer.core import TyperCommand

_SCIENTIFIC = re.compile(r"[0-9]{1,20}(\.[0-9]{0,20})?[eE]\+?[0-9]{1,2}")


class Command(TyperCommand):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        for parameter in self.params:
            if parameter.type.name.startswith("int"):
                lenient: Any = copy.copy(parameter.type)  # The original is shared with other programs.
                lenient.convert = partial(_convert, parameter.type.convert)
                parameter.type = lenient


def _convert(strictly: Callable[..., int], value: Any, *context: Any) -> int:
    if isinstance(value, str) and _SCIENTIFIC.fullmatch(value) and (number := Decimal(value)) == int(number):
        value = int(number)
    return strictly(value, *context)
