"""What turns one player's views into words and choices. A guide is given nothing else, so it cannot leak."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ...core.jit import Array
from ..game import Game

View = dict[str, Array]
Seen = dict[str, Array]  # An observation's fields by name.
Move = tuple[int, ...]  # The actions of one whole decision.


class Lesson(NamedTuple):
    title: str
    text: str


class Review(NamedTuple):
    """A finished game of a series that goes on."""

    heading: str
    observation: Array


class Guide(ABC):
    seat_phrases: ClassVar[tuple[str, str]]
    lessons: dict[str, Lesson]  # Every rule that applies under the game's options.

    def __init__(self, game: Game, seat: int) -> None:
        self.game, self.seat = game, seat
        self.options = game.options

    def read(self, view: View) -> Seen:
        return self.game.layout.read_all(view["observation"])

    def legal_moves(self, view: View) -> list[Move]:
        return [(int(action),) for action in np.flatnonzero(view["action_mask"])]

    def review(self, view: View) -> Review | None:
        """The latest one, if there is any."""
        return None

    def answer_heard(self, before: View, action: int) -> str | None:
        """If the action answered the player's question, a sentence with both."""
        return None

    def text_map(self) -> list[str]:
        """What the game's text leaves out about the shape of the board."""
        return []

    @abstractmethod
    def due(self, view: View) -> list[str]:
        """The lessons that bear on this moment."""

    @abstractmethod
    def narrate(self, before: View, action: int | None, after: View) -> list[str]:
        """What one action did. It is None where the player did not see it."""

    @abstractmethod
    def prompt(self, view: View) -> str:
        """What is wanted of the player now, or how the game ended."""

    @abstractmethod
    def choices(self, view: View) -> dict[str, Any]:
        """The decision of a player who is to act, with the `kind` of it."""


def listed(words: Sequence[str], joiner: str = "and") -> str:
    return f" {joiner} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int | Array, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def verdict(outcome: Array) -> str:
    if outcome[0] == outcome[1]:
        return "You both lose" if outcome[0] else "It is a draw"
    return "You win" if outcome[0] > 0 else "You lose"
