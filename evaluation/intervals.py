"""95% intervals: for the mean of independent samples, and for the difference between two sets of seeds."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from ..core.jit import Array


class Estimate(NamedTuple):
    """A figure with its 95% interval. It prints as `0.500 [0.450, 0.550]`.

    All three lie within what the figure can be. With too few games or seeds, the interval is that whole range.

    Attributes:
        mean: The figure.
        low: The interval's lower end.
        high: Its upper end.
    """

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.3f} [{self.low:.3f}, {self.high:.3f}]"

    def signed(self, digits: int = 3) -> str:
        """Return it as text with a sign on each number, as suits a difference.

        Args:
            digits: After the decimal point.
        """
        return "{} [{}, {}]".format(*(f"{value:+z.{digits}f}" for value in self))

    def __neg__(self) -> "Estimate":
        return Estimate(-self.mean, -self.high, -self.low)

    def as_json(self) -> dict[str, float | None]:
        """Return `mean`, `low` and `high` as a dict. An infinite end is None."""
        return {name: None if math.isinf(value) else value for name, value in self._asdict().items()}


def bounded_mean(samples: Array, lowest: float = 0.0, highest: float = 1.0) -> Estimate:
    """Student's interval after adding one pseudo-observation at each bound.

    Without them an agent that won its every game would get an interval of no width.
    """
    return _padded_mean(samples, (lowest, highest), lowest, highest)


def margin_mean(samples: Array, widest: float) -> Estimate:
    """Student's interval for margins, with two pseudo-observations a quarter of the `widest` from the mean.

    That is about the spread of real margins. Samples at the bounds would swamp a few dozen pairs.
    """
    mean = float(np.mean(samples))
    return _padded_mean(samples, (mean - widest / 4, mean + widest / 4), -widest, widest)


def _padded_mean(samples: Array, padding: tuple[float, float], lowest: float, highest: float) -> Estimate:
    padded = np.append(samples, padding)
    reach = stdtrit(len(padded) - 1, 0.975) * padded.std(ddof=1) / np.sqrt(len(padded))
    mean = float(np.mean(samples))
    low, high = min(padded.mean() - reach, mean), max(padded.mean() + reach, mean)
    return Estimate(mean, float(max(low, lowest)), float(min(high, highest)))


def plain_mean(samples: Array, lowest: float = -math.inf, highest: float = math.inf) -> Estimate:
    """Student's interval for a mean that lies within the bounds, though single samples need not.

    One sample shows no spread, so its interval is the whole range.
    """
    count, mean = len(samples), np.clip(np.mean(samples), lowest, highest)
    reach = stdtrit(count - 1, 0.975) * np.std(samples, ddof=1) / np.sqrt(count) if count > 1 else math.inf
    return Estimate(*np.clip([mean, mean - reach, mean + reach], lowest, highest).tolist())


def paired_difference(by_seed_of_a: Iterable[Array], widest_margin: float | None = None) -> Estimate:
    """Estimate A's lead over B in score or, given `widest_margin`, in margin. Each array is [seed of B, deal].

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
    """Average, over pairs of seeds, the probability that A's true lead is above 0. It pads as `bounded_mean` does."""
    probs = []
    for differences in by_seed_of_a:
        padded = np.pad(differences, ((0, 0), (1, 1)), constant_values=(-1, 1))
        count = padded.shape[1]
        probs.append(stdtr(count - 1, padded.mean(axis=1) / padded.std(axis=1, ddof=1) * np.sqrt(count)))
    return float(np.mean(probs))


def exact_difference(first: Sequence[float], second: Sequence[float], highest: float = np.inf) -> Estimate:
    """Estimate the difference of exact figures from 0 to `highest`, which vary only between seeds."""
    mean = float(np.mean(first) - np.mean(second))
    half_width = _welch_half_width([np.array(side) for side in (first, second) if len(side) > 1])
    return Estimate(*np.clip([mean, mean - half_width, mean + half_width], -highest, highest).tolist())


def _welch_half_width(samples: list[Array]) -> float:
    """Half of the 95% interval for the sum, or the difference, of the samples' means."""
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
