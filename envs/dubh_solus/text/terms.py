"""The options that no observation shows, as far as a text or a picture can know them."""

from typing import Any, NamedTuple, Self

import numpy as np

from ....core.jit import Array
from ...guide import Seen
from ..cards import Deal
from ..options import Setup
from ..record import BRIGHT, FARMER, NUM_QUESTIONS, PIECES_PER_SIDE

ALL_QUESTIONS = tuple(range(NUM_QUESTIONS))


class Terms(NamedTuple):
    """A game's unobserved options. Where `stops`, `questions` or `lie_cost` is None, nothing may be said of it."""

    stops: tuple[int, int] | None = None
    questions: tuple[int, ...] | None = None
    lie_cost: float | None = None
    setup: Setup | None = None
    deal: Deal = "deck"

    def __hash__(self) -> int:
        return hash((self.stops, self.questions, self.lie_cost))  # The others may be dicts.

    @classmethod
    def of_game(cls, game: Any) -> Self:
        options, questions = game.options, tuple(np.flatnonzero(game.allowed_questions).tolist())
        return cls(game.stops_by_side, questions, options.lie_cost, options.setup, options.deal)

    @classmethod
    def of_view(cls, seen: Seen, offered: tuple[int, ...] = ()) -> Self:
        """Return the defaults, unless the observation or the questions that its mask offers contradict them."""
        usual = cls((int(seen["stops"]),) * 2, ALL_QUESTIONS, 0.0)
        asked = seen["answers"].sum(axis=(1, 2, 3))[::-1]
        asked[int(seen["to_act"])] += seen["question"] > 0
        has_all_stops = (seen["stops_left"] + asked >= seen["stops"]).all()
        return usual if has_all_stops and usual.fits(seen, offered) else cls(questions=offered or None)

    def fits(self, seen: Seen, offered: tuple[int, ...]) -> bool:
        """Whether a view has this many pieces, and offers these questions if any."""
        armies = [len(triangles) for army in (self.setup or {}).values() for triangles in army.values()]
        pieces = seen["pieces"].sum() + np.count_nonzero(seen["waiting"]) + seen["lost"].sum()
        return pieces == (sum(armies) or 2 * PIECES_PER_SIDE) and offered in ((), self.questions)

    @property
    def is_small(self) -> bool:
        """Whether any option of the small games is in use. Other games keep their words and pictures for good."""
        return bool(
            self.setup or self.lie_cost or self.limits_questions or self.stops is None or len({*self.stops}) > 1
        )

    @property
    def limits_questions(self) -> bool:
        """Whether only some questions are known to be allowed."""
        return self.questions not in (None, ALL_QUESTIONS)

    def kinds(self, seen: Seen, place: int) -> list[int]:
        """List the kinds whose range bears on one side: in a small game, those that it has or can convert into."""
        if not self.is_small:
            return [0, 1, 2, 3]
        has: Array = seen["pieces"][place].any(axis=1) | (np.bincount(seen["waiting"][place], minlength=5)[1:] > 0)
        if seen["glas"] or seen["seat"] ^ place == BRIGHT:
            has[:FARMER] |= has[FARMER:]
        return np.flatnonzero(has).tolist()
