"""Moves as they are typed in the terminal or found in a reply, read against the choices that a guide offers."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ...core.checks import one_of
from ...core.errors import InputError
from .guide import Move, listed

Choices = dict[str, Any]
Reading = Move | list[str]  # A move, or lines that help towards one.

LETTERS = {"s": "spirit", "g": "genius", "f": "farmer", "a": "sailor"}  # As on the text board.


def hints(choices: Choices) -> list[str]:
    return _DECISIONS[choices["kind"]].hints(choices)


def read(text: str, choices: Choices) -> Reading:
    words = [word for word in re.findall(r"[^\W\d]+|[0-9]+", text.lower()) if word not in ("to", "on")]
    return _DECISIONS[choices["kind"]].read(words, choices)


def _patron_hints(choices: Choices) -> list[str]:
    patrons = [f"{patron['aspect']} ({patron['points']} points in play)" for patron in choices["patrons"]]
    return [f"Type {listed(patrons, 'or')}."]


def _read_patron(words: list[str], choices: Choices) -> Reading:
    moves = {patron["aspect"].lower(): patron["move"] for patron in choices["patrons"]}
    return tuple(moves[one_of("Aspect", " ".join(words), moves)])


def _lay_hints(choices: Choices) -> list[str]:
    return [f"Type the tiles for {listed([column['aspect'] for column in choices['columns']])}, such as 3 5 4 2 1."]


def _read_layout(words: list[str], choices: Choices) -> Reading:
    if "".join(words) not in choices["layouts"]:
        raise InputError("lay the tiles 1 to 5, each once")
    return tuple(choices["layouts"]["".join(words)])


def _answer_hints(choices: Choices) -> list[str]:
    allowed = [answer for answer in choices["answers"] if answer["allowed"]]
    words = [f"{answer['word']} ({'the truth' if answer['true'] else 'a lie'})" for answer in allowed]
    return [f"Type {listed(words, 'or')}."]


def _read_answer(words: list[str], choices: Choices) -> Reading:
    for answer in choices["answers"]:
        if words in ([answer["word"]], [answer["word"][0]]):
            if not answer["allowed"]:
                raise InputError("that would be a lie, and you must answer truthfully")
            return tuple(answer["move"])
    raise InputError("answer yes or no")


def _move_hints(choices: Choices) -> list[str]:
    lines = ["Type pass."]
    if choices["pieces"]:
        piece = choices["pieces"][0]
        example, target = f"{piece['kind']} {piece['triangle']}", piece["landings"][0]["triangle"]
        lines = [f"Type a piece to see where it can land ({example}), or a whole move ({example} {target})."]
    if choices["asking"]:
        lines.append(f"To ask whether they hold at least 2 fire cards, type ask fire 2: {choices['asking']['cost']}.")
    return lines


def _read_move(words: list[str], choices: Choices) -> Reading:
    match words:
        case ["pass"] if choices["pass"]:
            return tuple(choices["pass"])
        case ["pass"]:
            raise InputError("you may pass only when none of your pieces can move")
        case ["ask", *question]:
            return _read_question(question, choices["asking"])
        case [kind, origin]:
            return _list_landings(_piece(kind, origin, choices), choices)
        case [kind, origin, target] | [kind, origin, target, "convert"]:
            return _read_landing(_piece(kind, origin, choices), target, len(words) == 4, choices)
    raise InputError("a move is a kind, the triangle that it stands on, and the one to land on")


def _read_question(words: list[str], asking: Choices | None) -> Reading:
    if not asking:
        raise InputError("you have no question left in this turn")
    moves = {suit["suit"]: suit["moves"] for suit in asking["suits"]}
    match sorted(words):
        case ["1" | "2" | "3" | "4" | "5" as least, suit]:
            return tuple(moves[one_of("suit", suit, moves)][int(least) - 1])
    raise InputError(f"a question is ask, then {listed(list(moves), 'or')}, then a number from 1 to 5")


def _piece(word: str, origin: str, choices: Choices) -> Choices:
    kind = LETTERS.get(word) or one_of("kind", word, LETTERS.values())
    movable = {str(piece["triangle"]): piece for piece in choices["pieces"] if piece["kind"] == kind}
    if origin not in movable:
        others = f"You can move one from {listed(list(movable), 'or')}" if movable else "None of that kind can move"
        raise InputError(f"you have no {kind} that can move from {origin}. {others}")
    return dict(movable[origin])


def _list_landings(piece: Choices, choices: Choices) -> Reading:
    kind = choices["kinds"][piece["kind"]]
    groups: dict[str, list[str]] = {}
    for landing in piece["landings"]:
        effects = listed(landing["effects"]) or "a plain move"
        converting = f"; add the word convert to make it a {kind['becomes']}" * bool(landing["converting"])
        groups.setdefault(effects + converting, []).append(str(landing["triangle"]))
    return [kind["rule"], *(f"  {', '.join(triangles)}: {effects}" for effects, triangles in groups.items())]


def _read_landing(piece: Choices, target: str, converts: bool, choices: Choices) -> Reading:
    landings = {str(landing["triangle"]): landing for landing in piece["landings"]}
    if target not in landings:
        obstacles = {str(at): f" {reason}" for at, reason in choices["kinds"][piece["kind"]]["obstacles"].items()}
        reason = f"{obstacles.get(target, '')} It can land on {listed(list(landings), 'or')}"
        raise InputError(f"that {piece['kind']} cannot land on {target}.{reason}")
    if converts and not landings[target]["converting"]:
        raise InputError("only a farmer or sailor that plays by Bright's rules converts, and only on triangles 0 to 6")
    return tuple(landings[target]["converting" if converts else "move"])


class _Decision(NamedTuple):
    hints: Callable[[Choices], list[str]]
    read: Callable[[list[str], Choices], Reading]


_DECISIONS = {
    "patron": _Decision(_patron_hints, _read_patron),
    "lay": _Decision(_lay_hints, _read_layout),
    "answer": _Decision(_answer_hints, _read_answer),
    "move": _Decision(_move_hints, _read_move),
}
