"""A searcher that reads its opponent's moves and talk by a model of it, and draws hands from the posterior."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import InputError, as_array
from ...core.jit import Array
from ...core.rng import branches
from ...envs.batch import Batch
from ...envs.dubh_solus import record
from ...envs.dubh_solus.beliefs import belief
from ...envs.dubh_solus.board import AS_SEEN, TRIANGLES
from ...envs.dubh_solus.cards import NUM_HANDS
from ...envs.dubh_solus.view import OBSERVATION
from ...envs.game import Game
from ..base import Agent, StatefulAgent, object_state
from ..imagined_play import DEFAULT_SAMPLES, ImaginedPlay
from .inference import Evidence, after_actions, normalised, possible_hands, weigh_action
from .search import Beliefs, Searcher

# The model is tested against one that plays at random this often. By Ville's inequality, the likelihood ratio of
# the two reaches 1,000 in at most one game of 1,000 that a true and exact model plays.
_RANDOM_SHARE, _REFUTING_LOG_RATIO = 0.2, np.log(1000)
_PSEUDO_OBSERVATIONS = 4  # Of random play. A few samples often miss what a true model plays.
_LONGEST_REPLY = 2  # A pick and a landing. After a question or an answer it is the player's turn again.
_MODEL = 2**41  # A branch of a row's key that no searcher draws from.

_ENDS = np.cumsum([OBSERVATION.size, 1, 1, NUM_HANDS])  # Of each of the `_Fields` in a state.
_NUMBERS = _ENDS[-1]  # The cells of a state before the model's memory for each hand.


class _Copies:
    """Holds those memories as one cell, if they are copies of a user's object."""

    memories: Array | None = None

    def reset(self, seed: int | None) -> None:
        self.memories = None


class _Fields(NamedTuple):
    """Views of the first cells of a batch of states."""

    observations: Array  # At its previous decision.
    chosen: Array
    log_ratio: Array
    posterior: Array  # All zero before its first decision.

    @classmethod
    def of(cls, states: Array) -> "_Fields":
        observations, chosen, log_ratio, posterior, _ = np.hsplit(states, _ENDS)
        return cls(observations, chosen[:, 0], log_ratio[:, 0], posterior)

    @property
    def is_refuted(self) -> Array:
        return self.log_ratio >= _REFUTING_LOG_RATIO

    def beliefs(self, observations: Array, if_refuted: Callable[[Array], Array]) -> Array:
        """Return the posterior, while the model holds. The other belief may cost a pass through a network."""
        if not self.is_refuted.any():
            return self.posterior.copy()
        return np.where(self.is_refuted[:, None], if_refuted(observations), self.posterior)


class ReadingSearcher(StatefulAgent):
    """A searcher that draws hands from the posterior for a model of its opponent, as `search+reads=MODEL` does."""

    reads_opponent = needs_every_decision = True  # It must be shown all of its true observations.

    def __init__(self, searcher: Agent, model: Agent, seed: int | None, samples: int = DEFAULT_SAMPLES) -> None:
        if not isinstance(searcher, Searcher):
            raise InputError("only a searcher, such as search or pretrained_search, can read a model of its opponent")
        super().__init__(searcher.game, seed)
        self.searcher, self.model, self._copies = searcher, ImaginedPlay(model, samples, "the posterior"), _Copies()
        memories = self.model.new_memories(NUM_HANDS)
        cells = object_state(self._copies) if model.one_game_at_a_time else memories.ravel()
        self.blank_state, self._shape = np.concatenate([np.zeros(_NUMBERS), cells]), memories.shape

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self._copies.reset(seed)

    def prob_of_yes(self, observations: Array) -> Array:
        return self.searcher.prob_of_yes(observations)

    def belief(self, state: Array) -> Array:
        """Return the probabilities from which it drew hands at a decision, for each row of `HANDS`.

        Args:
            state: The state that `act` returned at that decision, for one game or a batch.
        """
        fields = self._checked_fields(state)
        if not fields.posterior.any(axis=1).all():
            raise InputError("it has no belief before its first decision: give a state that act returned")
        return fields.beliefs(fields.observations, self.searcher.beliefs).reshape(*np.shape(state)[:-1], NUM_HANDS)

    def is_refuted(self, state: Array) -> Array:
        """Return whether the opponent's play has proven the model wrong, so that it is back to the searcher's belief.

        Args:
            state: The state that `act` returned, for one game or a batch.
        """
        return self._checked_fields(state).is_refuted.reshape(np.shape(state)[:-1])

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Any) -> tuple[Array, Array]:
        fields = _Fields.of(numbers := states[:, :_NUMBERS].astype(np.float64))
        if self.one_game_at_a_time:
            fresh = self.model.new_memories(NUM_HANDS)[:, : self._shape[1]]
            memories = np.stack([fresh if each.memories is None else each.memories for each in states[:, -1]])
        else:
            memories = states[:, _NUMBERS:].reshape(len(states), *self._shape).copy()
        self._catch_up(fields, memories, observations, branches(keys, _MODEL))
        to_move = fields.beliefs(observations, self.searcher.beliefs)
        to_ask = fields.beliefs(observations, partial(belief, trust=1))
        actions = self.choose_by(observations, masks, keys, (to_move, to_ask), memories)
        actions = np.where(masks.sum(axis=1) == 1, masks.argmax(axis=1), actions)  # A searcher expects a choice.
        fields.observations[:], fields.chosen[:] = observations, actions
        if not self.one_game_at_a_time:
            return actions, np.hstack([numbers, memories.reshape(len(states), -1)])
        for copies, own in zip(states[:, -1], memories, strict=True):
            copies.memories = own
        return actions, np.hstack([numbers, states[:, -1:]])

    def choose_by(self, observations: Array, masks: Array, keys: Array, given: Beliefs, memories: Array) -> Array:
        """Choose actions with these beliefs, and the model's memory for each hand."""
        return self.searcher.choose(observations, masks, keys, given)

    def _catch_up(self, fields: _Fields, memories: Array, now: Array, keys: Array) -> None:
        """Weigh what the opponent has done since the previous decision."""
        before, posterior = fields.observations.astype(np.int16), fields.posterior
        if (is_first := ~posterior.any(axis=1)).any():
            before[is_first] = self._darks_opening(now[is_first])
            posterior[is_first] = belief(before[is_first])
        replies, is_complete = opposing_decisions(self.game, before, fields.chosen.astype(np.int64), now)
        for index, (games, observations, actions) in enumerate(replies):
            if (rows := is_complete[games] & ~fields.is_refuted[games]).any():
                games, own = games[rows], memories[games[rows]]
                prior = normalised(posterior[games] * possible_hands(observations[rows]))
                found = weigh_action(
                    self.game, self.model, observations[rows], actions[rows], prior, own, branches(keys[games], index)
                )
                posterior[games], memories[games] = found.posterior, own
                fields.log_ratio[games] += self._log_ratio(found)
        posterior[:] = normalised(posterior * possible_hands(now))
        fields.log_ratio[is_complete & ~posterior.any(axis=1)] = _REFUTING_LOG_RATIO
        # As at Bright's first decision, or in a game that began from a given state.
        if (restarted := ~is_complete | ~posterior.any(axis=1)).any():
            posterior[restarted] = belief(now[restarted])

    def _log_ratio(self, found: Evidence) -> Array:
        real, pseudo = self.model.samples, 0 if self.model.states_probabilities else _PSEUDO_OBSERVATIONS
        predicted = (real * found.predicted + pseudo * found.if_random) / (real + pseudo)
        ratio = 1 - _RANDOM_SHARE + _RANDOM_SHARE * (found.if_random + 1e-200) / (predicted + 1e-300)
        return np.asarray(np.log(ratio))

    def _darks_opening(self, now: Array) -> Array:
        """Return what Dark saw before Bright's first action."""
        games = Batch(self.game, 1)
        games.reset()
        opening = np.repeat(games.observe(record.DARK)["observation"], len(now), axis=0)
        opening[:, OBSERVATION["hand"]] = now[:, OBSERVATION["hand"]]
        return opening

    def _checked_fields(self, state: Array) -> _Fields:
        given = as_array(state)
        return _Fields.of(self._given_or_kept(np.atleast_2d(given), given))


def opposing_decisions(game: Game, before: Array, chosen: Array, now: Array) -> tuple[list[tuple[Array, ...]], Array]:
    """Work out what the opponent has done since the player chose `chosen`, if it was to act `before`.

    Return its decisions in turn, each as the games, the player's observations then, and the actions. Also return
    whether they lead to `now` in each game.
    """
    seen, found = before.copy(), list[tuple[Array, ...]]()
    if len(games := np.flatnonzero(_read(seen, "to_act"))):
        seen[games] = after_actions(game, seen[games], _own_actions(seen[games], chosen[games], now[games]), now[games])
    for _ in range(_LONGEST_REPLY):
        if len(games := np.flatnonzero((_read(seen, "to_act") == 0) & ~_in_phase(seen, record.OVER))):
            found.append((games, seen[games], actions := _opposing_actions(seen[games], now[games])))
            seen[games] = after_actions(game, seen[games], actions, now[games])
    return found, (seen == now).all(axis=1)


def _own_actions(before: Array, chosen: Array, now: Array) -> Array:
    """Read the player's talk from the record, since a wrapper may have asked or answered in its place."""
    has_asked = _in_phase(before, record.PICKING) & _in_phase(now, record.PICKING) & (_read(now, "asked") > 0)
    has_asked &= _read(now, "turn") == _read(before, "turn")
    talk = np.where(has_asked, record.ASK + _new_answers(before, now, 1) // 2, chosen)
    return np.where(_in_phase(before, record.ANSWERING), record.ANSWER_NO + _new_answers(before, now, 0) % 2, talk)


def _opposing_actions(before: Array, now: Array) -> Array:
    kind = _read(now, "last_kind") - 1
    origin, target = AS_SEEN[record.DARK, _read(now, "last_move") - 1].T  # Each side sees the other's in a mirror.
    landing = np.where(_read(now, "last_events")[:, record.CONVERTED], record.CONVERT, record.LAND) + target
    cases: list[tuple[Array, Any]] = [
        (_in_phase(before, record.ANSWERING), record.ANSWER_NO + _new_answers(before, now, 1) % 2),
        (_in_phase(now, record.ANSWERING), record.ASK + _read(now, "question") - 1),
        (kind < 0, record.PASS),
        (_in_phase(before, record.LANDING), landing.clip(max=record.PASS)),
    ]
    conditions, actions = zip(*cases, strict=True)
    return np.select(conditions, actions, record.PICK + kind * TRIANGLES + origin)


def _new_answers(before: Array, now: Array, place: int) -> Array:
    """Return the new answer of the player (0) or its opponent (1), as 2 * question + yes."""
    return (_read(now, "answers") - _read(before, "answers"))[:, place].reshape(len(now), -1).argmax(axis=1)


def _in_phase(observations: Array, phase: int) -> Array:
    return np.asarray(_read(observations, "phase")[:, phase] == 1)


def _read(observations: Array, field: str) -> Array:
    return OBSERVATION.read(observations, field).astype(np.int64)
