"""The `Guide`, which puts one player's views into words and choices, and what the games' guides share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from ..core.jit import Array
from .game import Game

View = dict[str, Array]
Seen = dict[str, Array]  # An observation's fields by name.
Move = tuple[int, ...]  # The actions of one whole decision.
Choices = dict[str, Any]
Reading = Move | list[str]  # A move, or lines that help towards one.
Form = Callable[[str], tuple[str, ...] | None]  # Matches a pattern against a reply's choice, and returns its groups.
THEN = r" ?[,.;]?\s(?:and |then )*"


class Lesson(NamedTuple):
    title: str
    text: str

    def __str__(self) -> str:
        return f"{self.title}. {self.text}"


class Review(NamedTuple):
    """A finished game of a series that goes on."""

    heading: str
    observation: Array


class Decision(NamedTuple):
    guide: "Guide"
    view: View
    seen: Seen
    choices: Choices  # Whole moves, also where the piece has been picked. Then they are that piece's.
    has_picked: bool = False


class PromptParts(NamedTuple):
    """A game's own lines of a prompt."""

    rules: list[str]
    position: list[str]
    legal_moves: list[str]
    forms: list[str]  # In which an action may be written.


class Guide(ABC):
    """Turns one player's views into words and choices. It is given no state, so it cannot leak."""

    seat_phrases: ClassVar[tuple[str, str]]
    lessons: dict[str, Lesson]  # Every rule that applies under the game's options.

    def __init__(self, game: Game, seat: int) -> None:
        self.game, self.seat = game, seat
        self.options = game.options

    @classmethod
    def for_view(cls, view: View, shown: Game, given: Game | None) -> Self:
        """Return the guide for one view. `shown` has the options that it shows, and `given` may add the others."""
        return cls(shown, int(shown.layout.read(view["observation"], "seat")))

    def read(self, view: View) -> Seen:
        return self.game.layout.read_all(view["observation"])

    def decision(self, view: View) -> Decision:
        return Decision(self, view, self.read(view), self.choices(view))

    def lies(self, decision: Decision) -> list[Move]:
        """Return the moves that would be false answers."""
        return []

    def move_of(self, action: str, choices: Choices) -> Move:
        """Return the move that a result of `action_in` names."""
        return cast(Move, self.read_typed(action, choices))

    def legal_moves(self, view: View) -> list[Move]:
        return [(int(action),) for action in np.flatnonzero(view["action_mask"])]

    def review(self, view: View) -> Review | None:
        """Return the latest finished game of a series that goes on, if there is one."""
        return None

    def answer_heard(self, before: View, action: int) -> str | None:
        """If the action answered the player's question, a sentence with both."""
        return None

    def settlement(self, view: View, hidden: Array) -> list[str]:
        """Return what follows from the hidden part, where the end of the game shows it. The last line sums up."""
        return []

    def text_map(self) -> list[str]:
        """Return what the game's text leaves out about the shape of the board."""
        return []

    @abstractmethod
    def due(self, view: View) -> list[str]:
        """Return the lessons that bear on this moment."""

    @abstractmethod
    def narrate(self, before: View, action: int | None, after: View) -> list[str]:
        """Return what one action did. It is None where the player did not see it."""

    @abstractmethod
    def prompt(self, view: View) -> str:
        """Return what is wanted of the player now, or how the game ended."""

    @abstractmethod
    def choices(self, view: View) -> Choices:
        """Return the decision of a player who is to act, with the `kind` of it."""

    @abstractmethod
    def hints(self, choices: Choices) -> list[str]:
        """Say what can be typed in the terminal."""

    @abstractmethod
    def read_typed(self, text: str, choices: Choices) -> Reading:
        """Read a typed move, or raise an InputError that says why it is not one of the choices."""

    @abstractmethod
    def action_in(self, form: Form, decision: Decision) -> str | None:
        """Return the action that a reply names, legal or not, as it would be typed."""

    @abstractmethod
    def legal_replies(self, decision: Decision) -> dict[str, Move]:
        """Return one reply for each legal decision, with the actions that it plays."""

    @abstractmethod
    def prompt_parts(self, decision: Decision, lists_moves: bool, version: int) -> PromptParts:
        """Return what a language model is told."""

    @staticmethod
    @abstractmethod
    def decisions_per_game(game: Game) -> float:
        """Estimate one seat's calls of a language model, in a game that runs its course with every question asked."""


def words_of(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W\d]+|[0-9]+", text.lower()) if word not in ("to", "on")]


def listed(words: Sequence[str], joiner: str = "and") -> str:
    return f" {joiner} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int | Array, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def verdict(outcome: Array) -> str:
    if outcome[0] == outcome[1]:
        return "You both lose" if outcome[0] else "It is a draw"
    return "You win" if outcome[0] > 0 else "You lose"
