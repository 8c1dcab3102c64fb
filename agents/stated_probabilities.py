"""Whether an agent plays the probabilities that it states. Exact figures rest on that."""

import warnings

import numpy as np
from scipy.special import gammaln, xlogy

from ..core.jit import Array
from .base import Agent

CHECKED_DECISIONS, CHECKED_ACTIONS = 64, 50  # The most decisions in one check, and the actions drawn at each.
_FALSE_ALARMS = 1e-7
_TEMPERATURES = np.array([0.5, 0.8, 1.25, 2.0])[:, None, None]
_CONCENTRATIONS = np.array([1.0, 10.0, 100.0])[:, None, None]


def fits(counts: Array, probs: Array, masks: Array) -> bool:
    """Whether `counts` of actions could have been drawn from `probs`. All three are [decision, action].

    The alternatives are other temperatures, and Dirichlet priors around `probs`. Each is tried at every decision, and
    at all together. By Markov's inequality a likelihood ratio is seldom large under the truth, however few the samples.
    """
    tempered = probs ** (1 / _TEMPERATURES)
    at_temperatures = xlogy(counts, tempered / tempered.sum(axis=2, keepdims=True)).sum(axis=2)
    prior = _CONCENTRATIONS * (0.95 * probs + 0.05 * masks / masks.sum(axis=1, keepdims=True)) + 1e-12
    total = prior.sum(axis=2)
    under_priors = (gammaln(prior + counts) - gammaln(prior)).sum(axis=2)
    under_priors -= gammaln(total + counts.sum(axis=1)) - gammaln(total)
    stated = xlogy(counts, probs).sum(axis=1)
    if np.isinf(stated).any():  # It played an action of probability 0.
        return False
    log_ratios = np.vstack([at_temperatures, under_priors]) - stated
    tried = np.append(log_ratios, log_ratios.sum(axis=1))
    return bool(tried.max() < np.log(len(tried) / _FALSE_ALARMS))


def warn_of_misfit(agent: Agent, figure: str) -> None:
    warnings.warn(
        f"the actions of agent {agent.name!r} do not fit its stated probabilities, as when act takes the likeliest "
        f"action. So {figure} is estimated from what it plays, and is not exact",
        stacklevel=2,
    )
