"""Importing a library that is an optional extra."""

from importlib import import_module
from types import ModuleType

from .errors import InputError


class MissingExtraError(InputError, ImportError):
    pass


def require(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra installs.

    Args:
        module: Its full name.
        extra: The extra to name in the error.

    Raises:
        InputError: The module cannot be imported. The message says how to install it.
    """
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'{module} cannot be imported ({error}). In a checkout of dasolus, run: pip install -e ".[{extra}]"'
        ) from error
