"""The `dasolus` command."""

import sys
import warnings
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer
from typer import Option

from ..core.console import printable, say

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

# Each is the function of that name in the file of that name in `commands`.
COMMANDS = (
    "demo",
    "train",
    "evaluate",
    "compare",
    "benchmark",
    "solve",
    "exploit",
    "sweep",
    "report",
    "replay",
    "decisions",
    "play",
    "league",
    "agents",
)
for _name in COMMANDS:
    app.command()(getattr(import_module(f".commands.{_name}", __package__), _name))


def _show_version(asked: bool) -> None:
    if asked:
        say(f"dasolus {version('dasolus')}")
        raise typer.Exit


@app.callback()
def _start(
    _: Annotated[bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Train, evaluate and solve agents for Das and Dubh Solus."""
    from ..core.jit import on_first_compile

    on_first_compile(lambda: say("Compiling the game kernels. They are kept for later runs.", errors=True))


def _format_warning(message: Warning | str, *_: object, **__: object) -> str:
    return f"Warning: {printable(message)}\n"


def main() -> None:
    previous, warnings.formatwarning = warnings.formatwarning, _format_warning
    try:
        app()
    except Exception as error:
        from ..core.errors import AgentError, InputError, TrainingError
        from ..core.user_code import notes_and_frames

        if not isinstance(error, InputError | AgentError | TrainingError | OSError):
            raise
        say(*notes_and_frames(error), f"Error: {error}", errors=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        warnings.formatwarning = previous
