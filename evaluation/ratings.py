"""Rating agents: Bradley-Terry ratings on the Elo scale with bootstrap intervals, and a Nash mixture's weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from ..core.jit import Array
from ..core.rng import derive_seed
from .intervals import Estimate

RESAMPLES = 1000
_ELO_PER_LOGIT = 400 / np.log(10)
# Each agent wins and loses this many pseudo-observations, spread over its opponents. For two it is Jeffreys' prior.
_PRIOR_PAIRS = 0.5
_LEAST_PRIOR = 1e-4  # Keeps the fit well conditioned when a resample all but drops the prior.
_PAIRS_AT_ONCE, _MAX_ITERATIONS, _WIDEST_RATING = 2048, 200, 8192.0
_TOLERANCE = 1e-6  # Above the linear program's own.


@dataclass(frozen=True)
class Ratings:
    """Only differences between ratings have a meaning."""

    fitted: Array  # [agent]
    resampled: Array  # [resample, agent]
    groups: Array  # [agent]. Between two groups, one side took every point.

    def __repr__(self) -> str:
        return f"<Elo ratings of {len(self.fitted):,} agents, with {len(self.resampled):,} bootstrap resamples>"

    def difference(self, agent: int, anchor: int) -> Estimate:
        gap = float(self.fitted[agent] - self.fitted[anchor])
        return _with_percentiles(gap, self.resampled[:, agent] - self.resampled[:, anchor])

    def is_open_ended(self, agent: int, anchor: int) -> bool:
        """Whether only the prior keeps this difference finite."""
        return bool(self.groups[agent] != self.groups[anchor])


def rate(shares: Array, agents: int, seed: int = 0, resamples: int = RESAMPLES) -> Ratings:
    """`shares[match, pair]` is the first agent's share of a pair. Matches are in the order of `combinations`.

    All matches use the same deals, so a resample weighs each deal once for all of them. Its weights are exponential
    (Rubin's Bayesian bootstrap), since whole-number ones could leave out an agent's only loss.
    """
    random = np.random.default_rng(derive_seed(seed, "bootstrap"))
    matches, pairs = shares.shape
    prior = _PRIOR_PAIRS / (agents - 1)
    won = shares.sum(axis=1, dtype=np.float64)
    points = np.stack([won, pairs - won])[:, None]
    fitted = _fit(_as_table(points + prior, agents), np.zeros((1, agents)))

    drawn = random.gamma(prior, size=(2, resamples, matches)) + _LEAST_PRIOR * prior
    for first in range(0, pairs, _PAIRS_AT_ONCE):
        part = shares[:, first : first + _PAIRS_AT_ONCE].T.astype(np.float64)
        drawn += random.exponential(size=(resamples, len(part))) @ np.stack([part, 1 - part])
    resampled = _fit(_as_table(drawn, agents), np.repeat(fitted, resamples, axis=0))

    _, groups = connected_components(_as_table(points, agents)[0] > 0, connection="strong")
    return Ratings(fitted[0] * _ELO_PER_LOGIT, resampled * _ELO_PER_LOGIT, groups)


def rate_against(shares: Sequence[Array], ratings: Sequence[float], seed: int = 0) -> Estimate:
    """One agent's rating, from its share of each pair against opponents whose `ratings` are fixed.

    The likeliest rating is the one that expects as many points as were won. Each opponent had deals of its own.
    """
    random = np.random.default_rng(derive_seed(seed, "bootstrap"))
    prior = _PRIOR_PAIRS / len(ratings)
    # [won or lost, sample, opponent]. Sample 0 is the games as they were.
    points = random.gamma(prior, size=(2, 1 + RESAMPLES, len(ratings))) + _LEAST_PRIOR * prior
    points[:, 0] = prior
    for opponent, won in enumerate(shares):
        weights = np.vstack([np.ones(len(won)), random.exponential(size=(RESAMPLES, len(won)))])
        points[:, :, opponent] += (weights * won).sum(axis=1), (weights * (1 - won)).sum(axis=1)
    fitted, step = np.zeros(1 + RESAMPLES), _WIDEST_RATING / 2
    while step > 0.001:  # Bisection.
        expected = points.sum(axis=0) * expit((fitted[:, None] - ratings) / _ELO_PER_LOGIT)
        fitted, step = fitted + step * np.sign((points[0] - expected).sum(axis=1)), step / 2
    return Estimate(*(round(value, 1) for value in _with_percentiles(float(fitted[0]), fitted[1:])))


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


def _with_percentiles(fitted: float, resampled: Array) -> Estimate:
    # NumPy's default percentiles of a sample enclose a little less than they claim.
    low, high = np.quantile(resampled, [0.025, 0.975], method="weibull").tolist()
    return Estimate(fitted, min(low, fitted), max(high, fitted))


def _as_table(points: Array, agents: int) -> Array:
    """From [side, sample, match] to [sample, agent, the opponent from whom it took them]."""
    first, second = np.triu_indices(agents, 1)
    table = np.zeros((points.shape[1], agents, agents))
    table[:, first, second], table[:, second, first] = points
    return table


def _fit(points: Array, strengths: Array) -> Array:
    """The likeliest strengths for each table, with the first agent's held, by Newton's method from `strengths`."""
    strengths, unsettled, agents = strengths.copy(), np.arange(len(points)), np.arange(points.shape[1])
    for _ in range(_MAX_ITERATIONS):
        won, now = points[unsettled], strengths[unsettled]
        upsets = expit(now[:, None] - now[:, :, None])
        residuals = won * upsets
        gradient = residuals.sum(axis=2) - residuals.sum(axis=1)
        weights = residuals * upsets.mT
        curvature = -(weights + weights.mT)
        curvature[:, agents, agents] = -curvature.sum(axis=2)
        step = np.zeros_like(now)
        step[:, 1:] = np.linalg.solve(curvature[:, 1:, 1:], gradient[:, 1:, None])[..., 0]
        # A step shortened like this always raises a logistic likelihood, however far off it starts.
        span = np.ptp(step, axis=1, keepdims=True).clip(1e-12)
        strengths[unsettled] += step * np.log1p(span) / span
        unsettled = unsettled[span[:, 0] > 1e-5]
        if not len(unsettled):
            break
    return strengths
