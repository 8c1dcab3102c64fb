"""95% intervals for means of independent samples."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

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
    """Student's interval after adding one imagined sample at each bound.

    Without them an agent that won its every game would get an interval of no width.
    """
    return _padded_mean(samples, (lowest, highest), lowest, highest)


def margin_mean(samples: Array, widest: float) -> Estimate:
    """Likewise for margins, with the imagined samples a quarter of the `widest` from the mean.

    That is about the spread of real margins. Samples at the bounds would swamp a few dozen pairs.
    """
    mean = float(np.mean(samples))
    return _padded_mean(samples, (mean - widest / 4, mean + widest / 4), -widest, widest)


def _padded_mean(samples: Array, imagined: tuple[float, float], lowest: float, highest: float) -> Estimate:
    padded = np.append(samples, imagined)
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
