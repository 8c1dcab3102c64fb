"""The `dasolus` command."""

import sys
import warnings
from importlib.metadata import version
from typing import Annotated

import typer
from typer import Option

from ..core.console import printable, say
from ..core.errors import AgentError, InputError, TrainingError, advising_flags
from . import evaluation_commands as evaluation
from . import game_commands as games
from . import training_commands as training

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

for _command in (
    *(training.demo, training.configs, training.train, training.sweep, training.report),
    *(evaluation.agents, evaluation.evaluate, evaluation.compare, evaluation.benchmark, evaluation.solve),
    *(training.exploit, evaluation.league, games.play, games.replay, games.decisions),
):
    app.command()(_command)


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

    on_first_compile(lambda: say("Compiling the game kernels. Those of the built-in games are kept.", errors=True))


def _format_warning(message: Warning | str, *_: object, **__: object) -> str:
    return f"Warning: {printable(message)}\n"


def main() -> None:
    previous, warnings.formatwarning = warnings.formatwarning, _format_warning
    try:
        with advising_flags():
            app()
    except Exception as error:
        from ..core.user_code import notes_and_frames

        if not isinstance(error, InputError | AgentError | TrainingError | OSError):
            raise
        say(*notes_and_frames(error), f"Error: {error}", errors=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        warnings.formatwarning = previous
