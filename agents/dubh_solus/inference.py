"""Bayes' rule over the opponent's hand, for an observer who knows how the opponent plays.

Every action is public, so the observer's own observation and a hand are enough to rebuild what the opponent saw.
"""

from typing import NamedTuple

import numpy as np

from ...core.jit import Array
from ...envs.dubh_solus.cards import HANDS
from ...envs.dubh_solus.game import DubhSolus
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES
from ...envs.dubh_solus.view import OBSERVATION
from ..base import View, rows_of_view
from ..imagined_play import ImaginedPlay
from .manners import prob_of_yes

_RULES = DubhSolus()  # Observations bring their own options.
_NEGLIGIBLE = 1e-6  # A less likely hand is not worth sampling.


class Evidence(NamedTuple):
    """What one action of the opponent's shows, in each game."""

    posterior: Array  # All zero where the agent would not have played it with any hand.
    predicted: Array  # Its probability beforehand, or its expected share of the samples.
    if_random: Array  # Its probability, if the opponent took any legal action alike.


def possible_hands(observations: Array) -> Array:
    return np.asarray(OBSERVATION.read(observations, "possible_hands")[:, 1] == 1)


def normalised(weights: Array) -> Array:
    """A row of zeros stays so."""
    totals = weights.sum(axis=1, keepdims=True)
    return np.divide(weights, totals, out=np.zeros_like(weights), where=totals > 0)


def opposing_views(observations: Array, hands: Array) -> View:
    """What each observer's opponent would see, if it held that row of `HANDS`."""
    seats = 1 - OBSERVATION.read(observations, "seat").astype(np.int64)
    seen, masks = _RULES.observe(_RULES.rebuild(observations, HANDS[hands]), seats)
    return {"observation": seen, "action_mask": masks}


def views_with_hands(observations: Array, hands: Array) -> View:
    """What each player would see, if it held that row of `HANDS` itself."""
    seen = observations.copy()
    seen[:, OBSERVATION["hand"]] = HANDS[hands]
    records = _RULES.rebuild(seen, HANDS[possible_hands(seen).argmax(axis=1)])
    return {"observation": seen, "action_mask": _RULES.observe(records, records["player"].astype(np.int64))[1]}


def after_actions(observations: Array, actions: Array, later: Array) -> Array:
    """The observations after either side's actions. All hands that are possible `later` on give the same."""
    records = _RULES.rebuild(observations, HANDS[possible_hands(later).argmax(axis=1)])
    _RULES.kernels.advance(records, actions.astype(np.int64), np.ones(len(records), bool))
    return _RULES.observe(records, OBSERVATION.read(observations, "seat").astype(np.int64))[0]


def weigh_action(
    model: ImaginedPlay, observations: Array, actions: Array, prior: Array, memories: Array, keys: Array
) -> Evidence:
    """The opponent is to act in `observations`. `memories` is [game, hand, ...], and goes on past the actions."""
    games, hands = np.nonzero(prior)
    view = opposing_views(observations[games], hands)
    played, choices = actions[games], view["action_mask"].sum(axis=1)
    is_legal = view["action_mask"][np.arange(len(games)), played] == 1
    is_needed = is_legal & (model.agent.has_memory or model.states_probabilities or prior[games, hands] > _NEGLIGIBLE)

    probs, is_sampled = np.zeros(len(games)), np.zeros(len(games), bool)
    tried = memories[games[is_needed], hands[is_needed]]
    probs[is_needed], is_sampled[is_needed] = probs_of_actions(
        model, rows_of_view(view, is_needed), played[is_needed], tried, keys[games[is_needed]]
    )
    memories[games[is_needed], hands[is_needed]] = tried

    def expected(values: Array) -> Array:
        return np.bincount(games, prior[games, hands] * values, len(prior))

    # Half an imagined sample (Krichevsky and Trofimov) keeps bad luck from ruling a hand out.
    likelihoods = np.where(is_sampled, (probs * model.samples + 0.5) / (model.samples + 1), probs)
    likelihoods = np.where(is_legal & ~is_needed, expected(likelihoods)[games].clip(_NEGLIGIBLE), likelihoods)
    posterior = np.zeros_like(prior)
    posterior[games, hands] = prior[games, hands] * likelihoods
    return Evidence(normalised(posterior), expected(probs), expected(is_legal / choices.clip(1)))


def probs_of_actions(
    model: ImaginedPlay, view: View, actions: Array, memories: Array, keys: Array
) -> tuple[Array, Array]:
    """The probability of each legal action, and whether it was sampled. The memories go on past the actions."""
    masks, probs = view["action_mask"], np.ones(len(actions))
    is_known, is_free = masks.sum(axis=1) == 1, masks[:, ANSWER_NO : ANSWER_YES + 1].all(axis=1)
    if is_free.any() and (yes := prob_of_yes(model.agent, view["observation"][is_free])) is not None:
        probs[is_free], is_known = np.where(actions[is_free] == ANSWER_YES, yes, 1 - yes), is_known | is_free
    known, unknown = memories[is_known], memories[~is_known]
    model.follow(rows_of_view(view, is_known), actions[is_known], known, keys[is_known])
    if not is_known.all():
        probs[~is_known] = model.probs_of(rows_of_view(view, ~is_known), actions[~is_known], unknown, keys[~is_known])
    memories[is_known], memories[~is_known] = known, unknown
    return probs, ~is_known & (not model.states_probabilities)
