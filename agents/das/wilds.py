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
    observation, mask = decision
    [after_roll] = probs_along([decision])
    if not OBSERVATION.read(observation, "has_patrons") or not OBSERVATION.read(observation, "phase")[LAYING]:
        return after_roll
    at_wild, after_wild = probs_along([_wild_before(observation, mask), decision])
    # The die shows a wild as often as it shows that patron.
    odds = at_wild[CHOOSE_PATRON + OBSERVATION.read(observation, "patrons")[0].argmax()]
    return (after_roll + odds * after_wild) / (1 + odds)


def _wild_before(observation: Array, mask: Array) -> Decision:
    seen, legal = observation.copy(), np.zeros_like(mask)
    seen[OBSERVATION["phase"]] = np.arange(3) == CHOOSING
    seen[OBSERVATION["tiles"]] = 0
    # The host chooses before the guest has a patron.
    OBSERVATION.read(seen, "patrons")[: 2 if OBSERVATION.read(seen, "seat") == HOST else 1] = 0
    legal[CHOOSE_PATRON:WAIT] = 1
    return seen, legal
