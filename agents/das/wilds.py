"""The probabilities of an agent with a memory in one game of Das, given the observation alone.

All that it can remember when it lays its tiles is whether it rolled its patron or chose it on a wild. The opponent
never learns which, so the average over the two is a strategy without a memory that does exactly as well against anyone.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ...core.jit import Array
from ...envs.das.rules import CHOOSE_PATRON, CHOOSING, HOST, LAYING, WAIT
from ...envs.das.view import OBSERVATION

Decision = tuple[Array, Array]  # An observation and its mask.


def averaged_over_wilds(decision: Decision, probs_along: Callable[[Sequence[Decision]], Sequence[Array]]) -> Array:
    """`probs_along` gives the probabilities at each of a new game's decisions in turn."""
    [after_roll] = probs_along([decision])
    if (wild := wild_before(decision)) is None:
        return after_roll
    at_wild, after_wild = probs_along([wild[0], decision])
    odds = at_wild[wild[1]]  # The die shows a wild as often as it shows that patron.
    return (after_roll + odds * after_wild) / (1 + odds)


def wild_before(decision: Decision) -> tuple[Decision, int] | None:
    """The choice on a wild that could have come before this decision, and the action that leads to it."""
    observation, mask = decision
    if not OBSERVATION.read(observation, "has_patrons") or not OBSERVATION.read(observation, "phase")[LAYING]:
        return None
    seen, legal = observation.copy(), np.zeros_like(mask)
    seen[OBSERVATION["phase"]] = np.arange(3) == CHOOSING
    seen[OBSERVATION["tiles"]] = 0
    # The host chooses before the guest has a patron.
    OBSERVATION.read(seen, "patrons")[: 2 if OBSERVATION.read(seen, "seat") == HOST else 1] = 0
    legal[CHOOSE_PATRON:WAIT] = 1
    return (seen, legal), CHOOSE_PATRON + int(OBSERVATION.read(observation, "patrons")[0].argmax())
