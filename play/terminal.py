"""Playing by typed moves."""

import shutil
import textwrap
from collections.abc import Iterable

from ..core.console import say
from ..core.errors import InputError
from ..core.files import user_path
from ..envs.guide import Lesson, Move
from .session import Session, Sitting

_COMMANDS = "At any prompt you can also type rules, board, help or quit."


def play_in_terminal(sitting: Sitting) -> None:
    """Play one game, until it ends or the player quits."""
    session = sitting.session
    say(f"{session.game.title} against {session.opponent}. Your seat: {session.game.seat_names[session.seat]}.")
    say(_COMMANDS, *session.guide.text_map())
    told = 0
    while True:
        if not session.over and not session.to_act:
            sitting.let_opponent_play()
        say("", *session.log[told:])
        told = len(session.log)
        _show_board(session)
        _teach(session.guide.lessons[key] for key in session.lessons[session.old_lessons :])
        say("", *filter(None, [session.answer]), session.prompt)
        if session.over:
            _offer_to_save(sitting)
            return
        if (move := _ask_for_move(session)) is None:
            say("You left the game unfinished.")
            return
        sitting.play(move)


def _ask_for_move(session: Session) -> Move | None:
    choices = session.guide.choices(session.view)
    say(*session.guide.hints(choices))
    while (text := _read_line("> ")) is not None:
        match text.lower():
            case "quit" | "q" | "exit":
                break
            case "rules":
                _teach(session.guide.lessons.values())
            case "board":
                say(*session.guide.text_map())
                _show_board(session)
            case "help" | "?" | "":
                say(*session.guide.hints(choices), _COMMANDS)
            case _:
                try:
                    reading = session.guide.read_typed(text, choices)
                except InputError as error:
                    say(f"Not played: {error}.")
                    continue
                if isinstance(reading, tuple):
                    return reading
                say(*reading)
    return None


def _offer_to_save(sitting: Sitting) -> None:
    while not sitting.saved and (name := _read_line("Save the replay as (Enter to skip): ")):
        sitting.save_replay(user_path(name))


def _show_board(session: Session) -> None:
    say("", *session.game.describe(*session.visible).splitlines())


def _teach(lessons: Iterable[Lesson]) -> None:
    width = min(shutil.get_terminal_size().columns, 120)
    for lesson in lessons:
        say("", *textwrap.wrap(str(lesson), width, initial_indent="| ", subsequent_indent="| "))


def _read_line(prompt: str) -> str | None:
    """Read a line, or return None once the player has gone."""
    try:
        return input(prompt).strip()
    except (EOFError, KeyboardInterrupt):
        say("")
        return None
