"""The benchmark: a frozen protocol of opponents, seeds and game counts, and the scorecard that it gives."""

from .running import benchmark
from .scorecard import Scorecard

__all__ = ["Scorecard", "benchmark"]
