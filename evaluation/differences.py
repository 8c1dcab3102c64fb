"""The difference between two sets of seeds that played the same deals, with an interval that covers both."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from ..core.jit import Array
from .intervals import Estimate, bounded_mean


class Difference(NamedTuple):
    estimate: Estimate
    probability_of_improvement: float


def paired_difference(by_seed_of_a: Iterable[Array], bound: float) -> Difference:
    """Each array is [seed of B, deal]: how much better one seed of A did than that one. None is beyond `bound`.

    Seeds and deals are crossed random effects. The interval starts as the one over deals, which is the whole of it
    for two single agents. Welch's interval over seeds is added in quadrature, less the noise of the games, which
    both contain. So seeds that happen to score alike cannot make it narrower than the games allow.
    """
    by_a, total, probs = [], np.zeros(()), []
    for differences in by_seed_of_a:
        by_a.append(differences.mean(axis=0))
        total = total + differences
        probs.append(_prob_positive(differences, bound))
    sides = [side for side in (np.array(by_a), total / len(by_a)) if len(side) > 1]
    by_deal = np.mean(by_a, axis=0)
    mean, low, high = bounded_mean(by_deal, -bound, bound)
    counted_twice = stdtrit(len(by_deal) + 1, 0.975) ** 2 * sum(map(_noise_of_mean, sides))
    from_seeds = max(_welch_half_width([side.mean(axis=1) for side in sides]) ** 2 - counted_twice, 0) ** 0.5
    if from_seeds:
        low, high = mean - np.hypot(mean - low, from_seeds), mean + np.hypot(high - mean, from_seeds)
    return Difference(Estimate(mean, float(max(low, -bound)), float(min(high, bound))), float(np.mean(probs)))


def exact_difference(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """For figures that no games were played for, so that only the seeds leave any doubt."""
    mean = float(np.mean(first) - np.mean(second))
    half_width = _welch_half_width([np.array(side) for side in (first, second) if len(side) > 1])
    return Estimate(mean, mean - half_width, mean + half_width)


def _welch_half_width(samples: list[Array]) -> float:
    """Of the 95% interval for the sum, or the difference, of the samples' means."""
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    if variances.sum() < 1e-24:
        return 0.0
    degrees_of_freedom = variances.sum() ** 2 / (variances**2 / [len(sample) - 1 for sample in samples]).sum()
    return float(stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variances.sum()))


def _noise_of_mean(table: Array) -> float:
    """The variance of the mean of [seed, deal] that is due to neither the seeds nor the deals."""
    seeds, deals = table.shape
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    return float((residuals**2).sum() / max((seeds - 1) * (deals - 1), 1) / table.size)


def _prob_positive(differences: Array, bound: float) -> Array:
    """For each row, the probability that its true mean is above 0, by the distribution behind `bounded_mean`."""
    padded = np.pad(differences, ((0, 0), (1, 1)), constant_values=(-bound, bound))
    count = padded.shape[1]
    return stdtr(count - 1, padded.mean(axis=1) / padded.std(axis=1, ddof=1) * np.sqrt(count))
