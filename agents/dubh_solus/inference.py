"""Bayes' rule over the opponent's hand, for an observer who knows how the opponent plays.

Every action is public, so the observer's own observation and a hand are enough to rebuild what the opponent saw.
"""

from typing import NamedTuple

import numpy as np

from ...core.jit import Array
from ...envs.dubh_solus.cards import HANDS
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES
from ...envs.dubh_solus.view import OBSERVATION
from ...envs.game import Game
from ..base import View, rows_of_view
from ..imagined_play import ImaginedPlay
from .manners import prob_of_yes

_NEGLIGIBLE = 1e-6  # A less likely hand is not worth sampling.


class Evidence(NamedTuple):
    """What one action of the opponent's shows, in each game."""

    posterior: Array  # All zero where the agent would not have played it with any hand.
    predicted: Array  # Its probability beforehand, or its expected share of the samples.
    if_random: Array  # Its probability, if the opponent took any legal action alike.


def possible_hands(observations: Array) -> Array:
    return np.asarray(OBSERVATION.read(observations, "possible_hands")[:, 1] == 1)


def normalised(weights: Array) -> Array:
    """Scale each row to sum to 1. A row of zeros stays so."""
    totals = weights.sum(axis=1, keepdims=True)
    return np.divide(weights, totals, out=np.zeros_like(weights), where=totals > 0)


def views_with_hands(game: Game, observations: Array, hands: Array) -> View:
    """Return what each player would see, if it held that row of `HANDS` itself."""
    seen = observations.copy()
    seen[:, OBSERVATION["hand"]] = HANDS[hands]
    records = game.rebuild(seen, HANDS[possible_hands(seen).argmax(axis=1)])
    return {"observation": seen, "action_mask": game.observe(records, records["player"].astype(np.int64))[1]}


def after_actions(game: Game, observations: Array, actions: Array, later: Array) -> Array:
    """Return the observations after either side's actions. All hands that are possible `later` on give the same."""
    records = game.rebuild(observations, HANDS[possible_hands(later).argmax(axis=1)])
    game.kernels.advance(records, actions.astype(np.int64), np.ones(len(records), bool))
    return game.observe(records, OBSERVATION.read(observations, "seat").astype(np.int64))[0]


def weigh_action(
    game: Game, model: ImaginedPlay, observations: Array, actions: Array, prior: Array, memories: Array, keys: Array
) -> Evidence:
    """Update the prior by the opponent's actions. `memories` is [game, hand, ...], and goes on past them."""
    games, hands = np.nonzero(prior)
    seats = 1 - OBSERVATION.read(observations[games], "seat").astype(np.int64)
    seen, masks = game.observe(game.rebuild(observations[games], HANDS[hands]), seats)
    view = {"observation": seen, "action_mask": masks}
    played, choices = actions[games], masks.sum(axis=1)
    is_legal = masks[np.arange(len(games)), played] == 1
    is_needed = is_legal & (model.agent.has_memory or model.states_probabilities or prior[games, hands] > _NEGLIGIBLE)

    probs, is_sampled = np.zeros(len(games)), np.zeros(len(games), bool)
    tried = memories[games[is_needed], hands[is_needed]]
    probs[is_needed], is_sampled[is_needed] = probs_of_actions(
        model, rows_of_view(view, is_needed), played[is_needed], tried, keys[games[is_needed]]
    )
    memories[games[is_needed], hands[is_needed]] = tried

    def expected(values: Array) -> Array:
        return np.bincount(games, prior[games, hands] * values, len(prior))

    # Half a pseudo-observation (Krichevsky and Trofimov) keeps bad luck from ruling a hand out.
    likelihoods = np.where(is_sampled, (probs * model.samples + 0.5) / (model.samples + 1), probs)
    likelihoods = np.where(is_legal & ~is_needed, expected(likelihoods)[games].clip(_NEGLIGIBLE), likelihoods)
    posterior = np.zeros_like(prior)
    posterior[games, hands] = prior[games, hands] * likelihoods
    return Evidence(normalised(posterior), expected(probs), expected(is_legal / choices.clip(1)))


def probs_of_actions(
    model: ImaginedPlay, view: View, actions: Array, memories: Array, keys: Array
) -> tuple[Array, Array]:
    """Return each legal action's probability, and whether it was sampled. The memories go on past the actions."""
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
