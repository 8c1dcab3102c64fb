"""`dasolus play`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..arguments import GameOptions, TrustCode, parse_options


def play(
    game: Annotated[str, Argument(help="das or dubh_solus.")],
    against: Annotated[
        str | None,
        Option(
            metavar="AGENT",
            help="A name, a checkpoint, a run folder or package.module:factory.",
            show_default="pretrained_2, or with --terminal pretrained",
        ),
    ] = None,
    seat: Annotated[
        str, Option(help="Yours: host or guest, bright or dark, 0 or 1, or random.", show_default="host or bright")
    ] = "0",
    option: GameOptions = None,
    seed: Annotated[
        int | None, Option(help="Fixes the deal and the opponent's random draws. Otherwise secret.")
    ] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Write the replay to this new file at the end.")] = None,
    terminal: Annotated[bool, Option("--terminal", help="Play here, without a browser.")] = False,
    port: Annotated[int | None, Option(help="The page's port on 127.0.0.1.", show_default="any free one")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Print the page's address without opening it.")] = False,
    trust_code: TrustCode = False,
) -> None:
    """Play against an agent, in the browser or the terminal."""
    import secrets
    from contextlib import closing

    from ...agents import load
    from ...core.errors import InputError
    from ...core.rng import derive_seed
    from ...play.server import serve
    from ...play.sitting import Sitting
    from ...play.terminal import play_in_terminal

    if terminal and (port is not None or no_browser):
        raise InputError(f"{'--no-browser' if no_browser else '--port'} is for the page: drop it, or drop --terminal")
    if against is None:  # A script can type a seeded game into the terminal, so that opponent must not change.
        against = "pretrained" if terminal else "pretrained_2"
    # A factory's agent may draw from a generator of its own, which no reset reaches.
    agent_seed = secrets.randbits(32) if seed is None else derive_seed(seed, "opponent")
    agent = load(against, game, agent_seed, parse_options(option), trust_code=trust_code)
    with closing(Sitting(agent, seat, seed, save)) as sitting:
        play_in_terminal(sitting) if terminal else serve(sitting, port or 0, open_browser=not no_browser)
