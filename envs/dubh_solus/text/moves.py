"""A player's moves: where each piece could land and to what effect, and reading a move that was written."""

from functools import cache
from itertools import compress, pairwise

import numpy as np

from ....core.errors import InputError, one_of
from ....core.jit import Array
from ...game import Game
from ...guide import THEN, Choices, Decision, Form, Reading, View, listed
from ..board import HEPTAGON_SIZE, TRIANGLES, count_star_triangles
from ..cards import HANDS, SUITS
from ..movement import CAPTURES
from ..record import ASK, CONVERT, KINDS, LAND, NUM_QUESTIONS, RECAPTURED, RETURNED, STRAYED
from ..view import OBSERVATION
from . import asked_for, blocks, named


def movable_pieces(game: Game, view: View, explained: bool) -> list[Choices]:
    """List each piece with its landings, and if `explained` their effects. A pick is binding, so a copy is played."""
    observation = view["observation"]
    picks = np.flatnonzero(view["action_mask"][:LAND])
    if not len(picks):
        return []
    # Nothing read below depends on the opposing hand, so any possible one will do.
    imagined = game.rebuild(observation, HANDS[OBSERVATION.read(observation, "possible_hands")[1].argmax()])
    picked = _after(game, imagined.repeat(len(picks)), picks)
    masks = game.observe(picked, picked["player"].copy())[1]
    rows, targets = np.nonzero(masks[:, LAND:CONVERT])
    can_convert = targets < HEPTAGON_SIZE
    can_convert[can_convert] = masks[rows[can_convert], CONVERT + targets[can_convert]]
    captures = OBSERVATION.read(observation, "pieces")[1].any(axis=0)[targets]
    found = list(map(_landing, *(each.tolist() for each in (picks[rows], targets, can_convert, captures))))
    if explained:
        staying = converting = _effects(game, observation, picked[rows], LAND + targets, targets)
        if can_convert.any():
            actions = np.where(can_convert, CONVERT, LAND) + targets
            converting = _effects(game, observation, picked[rows], actions, targets)
        effects = map(_either_way, staying, converting)
        found = [landing | {"effects": own} for landing, own in zip(found, effects, strict=True)]
    ends = rows.searchsorted(np.arange(len(picks) + 1)).tolist()
    return [
        {"kind": KINDS[pick // TRIANGLES], "triangle": pick % TRIANGLES, "landings": found[start:end]}
        for pick, (start, end) in zip(picks.tolist(), pairwise(ends), strict=True)
    ]


@cache
def _landing(pick: int, target: int, converts: bool, captures: bool) -> Choices:
    moves = {"move": (pick, LAND + target), "converting": (pick, CONVERT + target) if converts else None}
    return {"triangle": target, **moves, "captures": captures, "effects": ()}


def obstacles(pieces: Array) -> list[dict[int, str]]:
    """Return for each kind the triangles on which it could not land from anywhere, and why."""
    held = pieces[1].any(axis=0).nonzero()[0].tolist()
    stacks = {at: _reasons(*there) for at, there in zip(held, pieces[1].T[held].tolist(), strict=True)}
    return [{at: reasons[kind] for at, reasons in stacks.items() if reasons[kind]} for kind in range(len(KINDS))]


@cache
def _reasons(*counts: int) -> list[str]:
    """Return by kind why it cannot land on these opposing pieces, or nothing."""
    if max(counts) > 1:
        return ["Nothing can land on an opposing block."] * len(KINDS)
    safe = [named(counts * ~prey) for prey in CAPTURES]
    return [own and f"A {kind} cannot capture {own}." for kind, own in zip(KINDS, safe, strict=True)]


def _after(game: Game, records: Array, actions: Array) -> Array:
    game.kernels.advance(records, actions.astype(np.int64), np.ones(len(records), np.bool_))
    return records


def _effects(game: Game, observation: Array, picked: Array, actions: Array, targets: Array) -> list[list[str]]:
    """List each landing's effects, from the position that it leads to."""
    seat, (own, opposing) = OBSERVATION.read(observation, "seat"), OBSERVATION.read(observation, "pieces")
    after = game.observe(_after(game, picked, actions), np.full(len(picked), seat))[0]
    pieces, events = OBSERVATION.read(after, "pieces")[:, 0], OBSERVATION.read(after, "last_events")
    is_target = targets[:, None] == np.arange(TRIANGLES)
    # Whether Dark's move turns a piece depends on Bright's hand, so those triangles are left out.
    is_certain = is_target | ~opposing.any(axis=0)
    gain = count_star_triangles(pieces * is_certain[:, None]) - count_star_triangles(own)
    applies = {
        "gives the piece back to Bright": events[:, STRAYED],
        "wins back a turned piece": events[:, RECAPTURED],
        "takes a star triangle": gain == 1,
        "takes two star triangles": gain == 2,
        "gives up a star triangle": gain < 0,
        "breaks up your block": (blocks(own) & ~blocks(pieces)).any(axis=1),
        "makes a block": (blocks(pieces) & ~blocks(own)).any(axis=1),
        "brings back a waiting piece": events[:, RETURNED],
    }
    captures = [[f"captures {named(there)}"] if there.any() else [] for there in opposing.T]
    by_landing = zip(targets.tolist(), np.transpose(list(applies.values())).tolist(), strict=True)
    return [[*captures[target], *compress(applies, holds)] for target, holds in by_landing]


def _either_way(staying: list[str], converting: list[str]) -> list[str]:
    only_converting = [f"{effect} only if it converts" for effect in converting if effect not in staying]
    return [effect if effect in converting else f"{effect} unless it converts" for effect in staying] + only_converting


LETTERS = {"s": "spirit", "g": "genius", "f": "farmer", "a": "sailor"}  # As on the text board.
_COUNTS = ("one", "two", "three", "four", "five")
_SUIT, _COUNT = f"({'|'.join(SUITS)})", rf"(\d{{1,3}}|{'|'.join(_COUNTS)})"
_TRIANGLE = r"(?:triangle |heptagon |point |#)?(\d{1,3})"
_PIECE = rf"(?:(?:move|play|pick) ?:? )?(?:the |my )?({'|'.join([*KINDS, *LETTERS])})"
_ORIGIN = rf"(?: on| at| from)? {_TRIANGLE}"
_TO = r"(?: ?(?:->|=>|→) ?| to )"
_CONVERTS = rf"((?:{THEN}| ?\((?:and )?)convert(?: it)?\)?)?"


def answer_hints(choices: Choices) -> list[str]:
    allowed = [answer for answer in choices["answers"] if answer["allowed"]]
    words = [f"{answer['word']} ({'the truth' if answer['true'] else 'a lie'})" for answer in allowed]
    return [f"Type {listed(words, 'or')}. {choices['lie_cost']}".rstrip()]


def read_answer(words: list[str], choices: Choices) -> Reading:
    for answer in choices["answers"]:
        if words in ([answer["word"]], [answer["word"][0]]):
            if not answer["allowed"]:
                raise InputError("that would be a lie, and you must answer truthfully")
            return tuple(answer["move"])
    raise InputError("answer yes or no")


def move_hints(choices: Choices) -> list[str]:
    lines = ["Type pass."]
    if choices["pieces"]:
        piece = choices["pieces"][0]
        example, target = f"{piece['kind']} {piece['triangle']}", piece["landings"][0]["triangle"]
        lines = [f"Type a piece to see where it can land ({example}), or a whole move ({example} {target})."]
    if asking := choices["asking"]:
        typed = _typed_questions(asking)
        example = "ask fire 2" if "ask fire 2" in typed else next(iter(typed))
        lines.append(f"To ask whether they hold {asked_for(typed[example] - ASK)}, type {example}: {asking['cost']}.")
        if len(typed) < NUM_QUESTIONS:
            lines.append(f"The questions in this game: {', '.join(typed)}.")
    return lines


def _typed_questions(asking: Choices) -> dict[str, int]:
    """Return the action of each question on offer, by what is typed for it."""
    moves = ((suit["suit"], least, move) for suit in asking["suits"] for least, move in enumerate(suit["moves"], 1))
    return {f"ask {suit} {least}": move[0] for suit, least, move in moves if move}


def read_move(words: list[str], choices: Choices) -> Reading:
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
    typed = _typed_questions(asking)
    match sorted(words):
        case ["1" | "2" | "3" | "4" | "5" as least, suit]:
            if action := typed.get(f"ask {one_of('suit', suit, SUITS)} {least}"):
                return (action,)
    if len(typed) < NUM_QUESTIONS:
        raise InputError(f"this game allows no question but {listed(list(typed), 'or')}")
    raise InputError(f"a question is ask, then {listed(SUITS, 'or')}, then a number from 1 to 5")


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


def action_in(form: Form, decision: Decision) -> str | None:
    if decision.choices["kind"] == "answer":
        return found[0] if (found := form("(?:answer ?:? )?(yes|no|y|n)")) else None
    if found := form(rf"{_PIECE}{_ORIGIN}(?:{_TO}| ?- ?| |{THEN}land on ){_TRIANGLE}{_CONVERTS}"):
        return _move(*found)
    if found := form(rf"{_PIECE}{_TO}{_TRIANGLE}{_CONVERTS}"):
        kind = LETTERS.get(found[0], found[0])
        return _move(kind, _only_origin(kind, int(found[1]), decision), *found[1:])
    if found := form(_PIECE + _ORIGIN):
        return f"{LETTERS.get(found[0], found[0])} {int(found[1])}"
    if decision.has_picked and (found := form(rf"land on {_TRIANGLE}{_CONVERTS}")):
        (piece,) = decision.choices["pieces"]
        return _move(piece["kind"], piece["triangle"], *found)
    asking = r"(?:ask ?:? (?:at least )?|(?:ask ?:? )?do you (?:hold|have) at least )"
    if found := form(rf"{asking}{_COUNT} (?:of )?{_SUIT}(?: cards?)?\??"):
        return f"ask {found[1]} {_COUNTS.index(found[0]) + 1 if found[0] in _COUNTS else found[0]}"
    if found := form(rf"ask ?:? {_SUIT} (\d{{1,3}})"):
        return f"ask {' '.join(found)}"
    return None


def _move(kind: str, origin: str | int, target: str, converts: str) -> str:
    return f"{kind} {int(origin)} {int(target)}{' convert' * bool(converts)}"


def _only_origin(kind: str, target: int, decision: Decision) -> int:
    """Return the triangle of the one piece of this kind that can land there."""
    origins = [
        int(piece["triangle"])
        for piece in decision.choices["pieces"]
        if piece["kind"] == kind and any(landing["triangle"] == target for landing in piece["landings"])
    ]
    if not origins:
        raise InputError(f"you have no {kind} that can land on {target}")
    if len(origins) > 1:
        raise InputError(f"say which {kind} lands on {target}: the one on {listed(list(map(str, origins)), 'or')}")
    return origins[0]
