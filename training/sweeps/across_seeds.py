"""A figure from training's evaluations, with its interval over seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...evaluation.intervals import Estimate, plain_mean


def is_strength(metric: str) -> bool:
    return metric == "exploitability" or metric.startswith("score/")


def estimate_in(row: Mapping[str, Any], metric: str) -> Estimate:
    """One run's figure, with the interval over its games. An exact figure has none."""
    ends = (row.get(metric.replace("score/", f"score_{end}/", 1), row[metric]) for end in ("low", "high"))
    return Estimate(row[metric], *ends)


def across_seeds(metric: str, by_seed: Sequence[Estimate], widest_return: float = 1.0) -> Estimate:
    """Student's interval, but no narrower than the games allow, since a few seeds can score alike by chance.

    Each seed is evaluated on deals of its own. So their spread includes the noise of the games, and that noise alone
    adds in quadrature. One seed leaves the whole range: up to 1 for a score, and `widest_return` for exploitability.
    """
    means, lows, highs = np.array(by_seed).T
    mean, low, high = plain_mean(means)
    below, above = (np.linalg.norm(ends - means) / len(means) for ends in (lows, highs))
    highest = 1.0 if metric.startswith("score/") else widest_return
    return Estimate(*np.clip([mean, min(low, mean - below), max(high, mean + above)], 0, highest).tolist())
