"""The commands that play games, and that read saved ones."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..core.console import console, say
from .arguments import Dataset, GameOptions, NoPosteriors, Prompts, TrustCode, parse_agent, parse_options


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

    from ..agents import load
    from ..core.errors import InputError
    from ..core.rng import derive_seed
    from ..play.server import serve
    from ..play.session import Sitting
    from ..play.terminal import play_in_terminal

    if terminal and (port is not None or no_browser):
        raise InputError(f"{'--no-browser' if no_browser else '--port'} is for the page: drop it, or drop --terminal")
    if against is None:  # A script can type a seeded game into the terminal, so that opponent must not change.
        against = "pretrained" if terminal else "pretrained_2"
    # A factory's agent may draw from a generator of its own, which no reset reaches.
    agent_seed = secrets.randbits(32) if seed is None else derive_seed(seed, "opponent")
    agent = load(parse_agent(against), game, agent_seed, parse_options(option), trust_code=trust_code)
    with closing(Sitting(agent, seat, seed, save)) as sitting:
        play_in_terminal(sitting) if terminal else serve(sitting, port or 0, open_browser=not no_browser)


_FPS, _WIDTH = 1.0, 960


def replay(
    file: Annotated[Path, Argument(help="A replay's JSON record.")],
    view: Annotated[str, Option(help="player_0, player_1, a seat's name, or all for the whole truth.")] = "player_0",
    gif: Annotated[Path | None, Option(metavar="FILE", help="Write an animated GIF.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one self-contained page.")] = None,
    picture: Annotated[Path | None, Option(metavar="FILE", help="Write the last step as .svg or .png.")] = None,
    first: Annotated[int, Option("--from", metavar="STEP", help="The first step to show.")] = 0,
    last: Annotated[int | None, Option("--to", metavar="STEP", help="The last step to show.")] = None,
    fps: Annotated[float, Option(help="The GIF's frames a second.")] = _FPS,
    width: Annotated[int, Option(help="The width of a GIF or PNG in pixels.")] = _WIDTH,
) -> None:
    """Step through a saved game, or write it as a GIF, a page or a picture."""
    from ..core.files import user_path
    from ..envs import InputError, Replay
    from ..evaluation import replays
    from ..evaluation.replays import checked_page_path, checked_picture_path

    film = replays.Film(Replay.load(file), view, first, last)
    file, (picture, gif, html) = user_path(file), (path and user_path(path) for path in (picture, gif, html))
    outputs = [path for path in (picture, gif, html) if path is not None]
    if len({path.resolve() for path in (file, *outputs)}) <= len(outputs):
        raise InputError("each output needs a file of its own, which is not the record")
    is_svg = picture is not None and picture.suffix.lower() == ".svg"
    if fps != _FPS and gif is None:
        raise InputError("--fps is for --gif")
    if width != _WIDTH and gif is None and (picture is None or is_svg):
        raise InputError("--width is for a GIF or a PNG")
    for path in outputs:  # Before any is written.
        checked_page_path(path) if path is html else checked_picture_path(path)
    if picture is not None:
        say(f"Wrote {replays.write_picture(film, picture, width)}")
    if gif is not None:
        say(f"Wrote {replays.write_gif(film, gif, fps, width)}")
    if html is not None:
        say(f"Wrote {replays.write_html(film, html)}")
    if not outputs and sys.stdin.isatty() and sys.stdout.isatty():
        replays.step_through(film, _show_screen, typer.getchar)
    elif not outputs:
        say(*replays.transcript(film))


def _show_screen(lines: list[str]) -> None:
    console().clear()
    say(*lines)


def decisions(
    replays: Annotated[list[Path], Argument(metavar="REPLAYS...", help="Replays, or folders of them.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .parquet or .csv file.")],
    dataset: Dataset = False,
    prompts: Prompts = False,
    no_posteriors: NoPosteriors = False,
    agent: Annotated[
        list[str] | None, Option(metavar="NAME[=AGENT]", help="A player's agent, for its posterior; repeatable.")
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Write every decision of saved games as a table."""
    from ..core.files import user_path
    from ..evaluation import write_decisions

    # A run's folder may have an equals sign in its own name.
    pairs = [(each, "", "") if user_path(each).exists() else each.partition("=") for each in agent or ()]
    agents = {name: parse_agent(given or name) for name, _, given in pairs}
    rows = write_decisions(
        replays,
        out,
        dataset=dataset,
        prompts=prompts,
        posteriors=not no_posteriors,
        agents=agents,
        trust_code=trust_code,
    )
    say(f"Wrote {rows:,} decisions to {out}")
