"""The difference between two sets of seeds that played the same deals, with an interval that covers both."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import stdtr, stdtrit

from ..core.jit import Array
from .intervals import Estimate, bounded_mean, margin_mean


def paired_difference(by_seed_of_a: Iterable[Array], widest_margin: float | None = None) -> Estimate:
    """Each array is [seed of B, deal]: how much more one seed of A scored than that one, or else its lead in margin.

    Seeds and deals are crossed random effects. The interval starts as the one over deals, which is the whole of it
    for two single agents. Welch's interval over seeds is added in quadrature, less the noise of the games, which
    both contain. So seeds that happen to score alike cannot make it narrower than the games allow.
    """
    by_a, total = [], np.zeros(())
    for differences in by_seed_of_a:
        by_a.append(differences.mean(axis=0))
        total = total + differences
    sides = [side for side in (np.array(by_a), total / len(by_a)) if len(side) > 1]
    by_deal, bound = np.mean(by_a, axis=0), 1 if widest_margin is None else 2 * widest_margin
    mean, low, high = bounded_mean(by_deal, -1, 1) if widest_margin is None else margin_mean(by_deal, bound)
    counted_twice = stdtrit(len(by_deal) + 1, 0.975) ** 2 * sum(map(_noise_of_mean, sides))
    from_seeds = max(_welch_half_width([side.mean(axis=1) for side in sides]) ** 2 - counted_twice, 0) ** 0.5
    if from_seeds:
        low, high = mean - np.hypot(mean - low, from_seeds), mean + np.hypot(high - mean, from_seeds)
    return Estimate(mean, float(max(low, -bound)), float(min(high, bound)))


def probability_of_improvement(by_seed_of_a: Iterable[Array]) -> float:
    """That the true difference in score is above 0, by the distribution behind `bounded_mean`, over pairs of seeds."""
    probs = []
    for differences in by_seed_of_a:
        padded = np.pad(differences, ((0, 0), (1, 1)), constant_values=(-1, 1))
        count = padded.shape[1]
        probs.append(stdtr(count - 1, padded.mean(axis=1) / padded.std(axis=1, ddof=1) * np.sqrt(count)))
    return float(np.mean(probs))


def exact_difference(first: Sequence[float], second: Sequence[float], highest: float = np.inf) -> Estimate:
    """For figures from 0 to `highest` that no games were played for, so that only the seeds leave any doubt."""
    mean = float(np.mean(first) - np.mean(second))
    half_width = _welch_half_width([np.array(side) for side in (first, second) if len(side) > 1])
    return Estimate(*np.clip([mean, mean - half_width, mean + half_width], -highest, highest).tolist())


def _welch_half_width(samples: list[Array]) -> float:
    """Of the 95% interval for the sum, or the difference, of the samples' means."""
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    if variances.sum() < 1e-24:
        return 0.0
    degrees = np.array([len(sample) - 1 for sample in samples])
    welch = stdtrit(variances.sum() ** 2 / (variances**2 / degrees).sum(), 0.975) * np.sqrt(variances.sum())
    # The smaller sample's own interval is a floor, or two seeds that agree by luck would borrow the other's certainty.
    own = stdtrit(degrees, 0.975) * np.sqrt(variances)
    return float(own[degrees < degrees.max()].max(initial=welch))


def _noise_of_mean(table: Array) -> float:
    """The variance of the mean of [seed, deal] that is due to neither the seeds nor the deals."""
    seeds, deals = table.shape
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    return float((residuals**2).sum() / max((seeds - 1) * (deals - 1), 1) / table.size)
