"""Dubh Solus's options. Each has one stored spelling, so that options that mean the same are equal."""

import reprlib
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ...core.config_files import key_in
from ...core.errors import InputError, one_of
from ...core.jit import Array
from ...core.settings import AnyCase, Real, Settings, between, read_whole
from .board import TRIANGLES
from .cards import HAND_SIZE, SUITS, Deal, canonical_deal
from .record import HOMES, KINDS, NONE, NUM_QUESTIONS, PIECES_AT_HOME, PIECES_PER_KIND, SIDES
from .scenarios import SCENARIOS
from .view import MAX_QUESTIONS_PER_STOP, MAX_STOPS, MAX_TURN_LIMIT

MAX_LIE_COST = 10_000  # Returns are float32, and must still tell a win from a loss after every answer was false.
QUESTIONS = tuple((suit, least) for suit in SUITS for least in range(1, HAND_SIZE + 1))  # By id.

Setup = dict[str, dict[str, tuple[int, ...]]]
Questions = tuple[tuple[str, int], ...]

_FULL_SETUP: Setup = {
    side: {
        kind: tuple(sorted(np.repeat(homes, PIECES_AT_HOME).tolist())) for kind, homes in zip(KINDS, own, strict=True)
    }
    for side, own in zip(SIDES, HOMES, strict=True)
}


def starting_triangles(setup: Setup | None) -> Array:
    """[side, kind, piece]: where each piece starts, or NONE if it does not exist."""
    table = np.full((2, 4, PIECES_PER_KIND), NONE, np.int8)
    for side, army in (setup or _FULL_SETUP).items():
        for kind, triangles in army.items():
            table[SIDES.index(side), KINDS.index(kind), : len(triangles)] = triangles
    return table


def _listed(given: Any, lengths: Collection[int], wanted: str) -> list[Any]:
    items = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(items, list | tuple | range) or len(items) not in lengths:
        raise InputError(f"{wanted}, not {reprlib.repr(given)}")
    return list(items)


def _by_name(given: Any, what: str, names: tuple[str, ...], wanted: str) -> dict[str, Any]:
    """Return a mapping with its keys tidied, and in the order of `names`."""
    if not isinstance(given, Mapping):
        raise InputError(f"{wanted}, not {reprlib.repr(given)}")
    tidied = {one_of(what, name, names): value for name, value in given.items()}
    if len(tidied) < len(given):
        raise InputError(f"a {what} is named twice in {reprlib.repr(list(given))}")
    return {name: tidied[name] for name in names if name in tidied}


def _army(side: str, given: Any) -> dict[str, tuple[int, ...]]:
    army, owner = {}, f"{side.title()}'s"
    for kind, own in _by_name(given, "kind", KINDS, f"{owner} army must look like {{'spirit': [11]}}").items():
        wanted = f"{owner} {kind} must be a list of at most {PIECES_PER_KIND} triangles, one for each piece"
        if triangles := _listed(own, range(PIECES_PER_KIND + 1), wanted):
            army[kind] = tuple(sorted(read_whole("a triangle", each, 0, TRIANGLES - 1) for each in triangles))
    if not army:
        raise InputError(f"{side.title()} has no piece, and each side needs at least one")
    return army


def _canonical_setup(given: Any) -> Setup | None:
    if given is None:
        return None
    sides = _by_name(given, "side", SIDES, "must look like {'bright': {'spirit': [11]}, 'dark': {'farmer': [8]}}")
    setup = {side: _army(side, sides.get(side, {})) for side in SIDES}
    bright, dark = (set[int]().union(*army.values()) for army in setup.values())
    if bright & dark:
        raise InputError(f"triangle {min(bright & dark)} holds pieces of both sides")
    return None if setup == _FULL_SETUP else setup


def _canonical_questions(given: Any) -> Questions | None:
    if given is None:
        return None
    questions = []
    for each in _listed(given, range(NUM_QUESTIONS + 1), f"must list at most {NUM_QUESTIONS}, as [['fire', 2]] does"):
        suit, least = _listed(each, [2], "must be a list of pairs such as [['fire', 2]], so each is a suit and a count")
        question = one_of("suit", suit, SUITS), read_whole("a question's count", least, 1, HAND_SIZE)
        if question in questions:
            raise InputError(f"the question {list(question)} is given twice")
        questions.append(question)
    return None if len(questions) == NUM_QUESTIONS else tuple(sorted(questions, key=QUESTIONS.index))


def _canonical_stops(given: Any) -> int | tuple[int, int]:
    is_pair = isinstance(given, list | tuple) or np.ndim(given) > 0
    pair = _listed(given, [2], "must be one number, or Bright's and Dark's") if is_pair else [given] * 2
    bright, dark = (read_whole("each" if is_pair else "it", each, 0, MAX_STOPS) for each in pair)
    return bright if bright == dark else (bright, dark)


class DubhSolusOptions(Settings):
    glas: bool = False
    turn_limit: Annotated[int, between(1, MAX_TURN_LIMIT)] = 60
    stops: Annotated[int | tuple[int, int], BeforeValidator(_canonical_stops)] = 3
    questions_per_stop: Annotated[int, between(1, MAX_QUESTIONS_PER_STOP)] = 2
    dark_may_lie: bool = True
    return_on_capture: bool = False
    spirits_ignore_cards: bool = False
    reward: Annotated[Literal["outcome", "points"], AnyCase] = "outcome"
    deal: Annotated[Deal, BeforeValidator(canonical_deal)] = "deck"
    setup: Annotated[Setup | None, BeforeValidator(_canonical_setup)] = None
    questions: Annotated[Questions | None, BeforeValidator(_canonical_questions)] = None
    lie_cost: Annotated[Real, Field(ge=0, le=MAX_LIE_COST), AfterValidator(abs)] = 0.0  # -0.0 would hash apart.

    def __hash__(self) -> int:
        return hash(self.model_dump_json())  # A set-up is a dict.

    @model_validator(mode="before")
    @classmethod
    def _spell_out_scenario(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        given = dict(values)
        name = given.pop(key_in(given, "scenario"), None)
        return given if name is None else SCENARIOS[one_of("scenario", name, SCENARIOS)] | given

    @staticmethod
    def refuse_unknown_keys(keys: Iterable[Any], allowed: Collection[str]) -> None:
        Settings.refuse_unknown_keys(keys, [*allowed, "scenario"])

    @property
    def allows_lies(self) -> bool:
        """Whether Dark may lie. In Glas both sides play as Bright, who never may."""
        return self.dark_may_lie and not self.glas

    @property
    def scenario(self) -> str | None:
        """The scenario with this set-up, however it was given. Other options may differ from the scenario's own."""
        alike = {name: own for name in SCENARIOS if self.setup and (own := _options_of(name)).setup == self.setup}
        return min(alike, key=lambda name: sum(getattr(self, key) != own for key, own in alike[name]), default=None)


@cache
def _options_of(scenario: str) -> DubhSolusOptions:
    return DubhSolusOptions.model_validate({"scenario": scenario})
