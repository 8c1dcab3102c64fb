"""The Nash equilibrium of the game in which each side picks an agent from a payoff matrix."""

import numpy as np

from ..core.jit import Array

_TOLERANCE = 1e-6  # Above the solver's own.


def nash_weights(payoffs: Array) -> Array:
    """Return a mixture of the rows that earns no less than any column does against it.

    Only the difference between the two sides' payoffs counts, which makes the game symmetric and zero-sum. Of several
    equilibria it is the leximin one, which is unique: the least weight is as large as can be, then the next, and so on.
    """
    from scipy.optimize import linprog  # It is slow to import.

    count, leads = len(payoffs), payoffs - payoffs.T
    leads = leads / (abs(leads).max() or 1)
    floors, is_open = np.zeros(count), np.ones(count, bool)
    while is_open.any():
        # The variables are the weights, and then a level that all open ones reach, which is maximised.
        limits = np.block([[leads, np.zeros((count, 1))], [-np.eye(count), is_open[:, None]]])
        objective, total = np.append(np.zeros(count), -1), np.append(np.ones(count), 0)
        result = linprog(objective, limits, np.append(np.zeros(count), -floors), total[None], [1])
        if result.x is None:
            raise RuntimeError(f"the linear program failed: {result.message}")
        # A weight whose limit has a price can rise in no solution.
        is_settled = is_open & (result.ineqlin.marginals[count:] < -_TOLERANCE)
        floors[is_settled], is_open = result.x[-1] * (1 - 1e-9), is_open & ~is_settled
    floors[floors < _TOLERANCE] = 0
    return np.asarray(floors / floors.sum())
