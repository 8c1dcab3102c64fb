"""Das's columns in the table of decisions."""

import numpy as np

from ...core.jit import Array
from ...envs.das.rules import CHOOSE_PATRON
from ..decision_columns import Steps


def columns(steps: Steps, posteriors: bool) -> dict[str, Array]:
    return {"turn": steps.before["games_played"] + 1, "kind": np.where(steps.chosen < CHOOSE_PATRON, "lay", "patron")}
