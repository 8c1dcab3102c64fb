"""An agent whose network only talks: it asks, answers and chooses what to believe, and another agent moves."""

import copy
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ...core.jit import Array
from ...core.rng import branches
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ANSWERING, ASK, NUM_ACTIONS, PASS
from ...envs.dubh_solus.view import OBSERVATION
from ..base import Agent, ExactAgent
from ..stateful import ExactStatefulAgent, StatefulAgent, choose_in, probabilities_in
from .manners import as_heard, hears_free_answers, reads_opponent

if TYPE_CHECKING:
    from ..neural import NeuralAgent

# In place of a pick or a landing the network gives one of these ids, and the mover then listens in that manner.
LISTENING = {PASS: "ignoring", ANSWER_YES: "credulous", ANSWER_NO: "contrary"}


def talk_masks(mover: Agent, observations: Array, masks: Array) -> Array:
    """The network's choices: the legal questions and answers, and outside an answer its ways of listening."""
    offered, may_move = masks.copy(), ~_is_answering(observations)
    # They differ only if the answers favour some possible hands over others.
    has_heard = hears_free_answers(observations) & (not reads_opponent(mover))
    heard = observations[has_heard]
    has_heard[has_heard] = (as_heard(heard, "credulous") != heard).any(axis=1)
    offered[:, :ASK] = 0
    offered[may_move, PASS] = 1
    offered[may_move & has_heard, ANSWER_NO : ANSWER_YES + 1] = 1
    return offered


class MoversView(NamedTuple):
    moving: Array  # The rows in which the network has left the action to the mover.
    observations: Array
    masks: Array


def movers_view(mover: Agent, observations: Array, masks: Array, said: Array) -> MoversView:
    """What the mover is shown, once the network has chosen `said` from its `talk_masks`."""
    moving, heard = ~_is_answering(observations) & (said >= ANSWER_NO), observations.copy()
    for choice, manner in LISTENING.items():
        if (rows := moving & (said == choice)).any() and not reads_opponent(mover):
            heard[rows] = as_heard(observations[rows], manner)
    offered = masks.copy()
    offered[:, ASK:ANSWER_NO] = 0
    return MoversView(moving, heard, offered)


def _is_answering(observations: Array) -> Array:
    return np.asarray(OBSERVATION.read(observations, "phase")[:, ANSWERING] == 1)


class TalkAgent(StatefulAgent):
    """A network that only talks, with an agent that moves for it. Its state is the talker's, and then the mover's.

    Attributes:
        talker (NeuralAgent): Asks, answers, and chooses what to believe.
        mover (Agent): Picks and lands.
        moves_by (Any): The mover's name, as `load` takes it.
    """

    def __init__(self, talker: "NeuralAgent", mover: Agent, moves_by: Any, seed: int | None) -> None:
        super().__init__(talker.game, seed)
        self.talker, self.mover, self.moves_by = talker, mover, moves_by
        self.blank_state = np.concatenate([talker.blank_state, mover.blank_state])
        self.one_game_at_a_time = mover.one_game_at_a_time

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies share the talker, whose weights may be in training."""
        double = copy.copy(self)
        double.mover, double._kept = copy.deepcopy(self.mover, memo), copy.deepcopy(self._kept)
        memo[id(self)] = double
        return double

    @property
    def network(self) -> Any:
        return self.talker.network

    @property
    def unwrapped(self) -> object:
        return self.mover.unwrapped

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.mover.reset(seed)

    def choose_with_state(self, observations: Array, masks: Array, keys: Array, states: Array) -> Array:
        of_talker, of_mover = self._split(states)
        offered = talk_masks(self.mover, observations, masks)
        actions, rows = offered.argmax(axis=1), (offered.sum(axis=1) > 1) | self.talker.carries_state
        if rows.any():
            actions[rows] = choose_in(self.talker, rows, observations, offered, branches(keys, 2), of_talker)
        moving, heard, offered = movers_view(self.mover, observations, masks, actions)
        if (rows := moving | self.mover.carries_state).any():
            actions[moving] = choose_in(self.mover, rows, heard, offered, keys, of_mover)[moving[rows]]
        return actions

    def prob_of_yes(self, observations: Array) -> Array | None:
        if self.talker.carries_state:
            return None
        masks = np.zeros((len(observations), NUM_ACTIONS), np.int8)
        masks[:, ANSWER_NO : ANSWER_YES + 1] = 1
        return self.talker.probabilities({"observation": observations, "action_mask": masks})[:, ANSWER_YES]

    def _split(self, states: Array) -> list[Array]:
        return np.hsplit(states, [len(self.talker.blank_state)])


class ExactTalkAgent(TalkAgent, ExactStatefulAgent):
    mover: ExactAgent

    @property
    def samples_its_probabilities(self) -> bool:
        return self.mover.samples_its_probabilities

    def weigh_with_state(self, observations: Array, masks: Array, states: Array) -> Array:
        of_talker, of_mover = self._split(states)
        everyone = np.arange(len(masks))
        talk = probabilities_in(
            self.talker, everyone, observations, talk_masks(self.mover, observations, masks), of_talker
        )
        weights, may_move = talk.copy(), ~_is_answering(observations)
        weights[may_move, ANSWER_NO:] = 0
        for choice in LISTENING:
            if (rows := may_move & (talk[:, choice] > 0)).any():
                _, heard, offered = movers_view(self.mover, observations, masks, np.full(len(masks), choice))
                weights[rows] += talk[rows, choice, None] * probabilities_in(self.mover, rows, heard, offered, of_mover)
        return weights


def network_of(agent: Agent) -> Any:
    """A `TalkAgent`'s talker, and any other agent itself."""
    return agent.talker if isinstance(agent, TalkAgent) else agent


def talk_agent(talker: "NeuralAgent", mover: Agent, moves_by: Any, seed: int | None) -> TalkAgent:
    """A mover with a memory would remember how it has listened, which is random, so that has no exact probabilities."""
    is_exact = isinstance(mover, ExactAgent) and not (mover.carries_state or mover.one_game_at_a_time)
    return (ExactTalkAgent if is_exact else TalkAgent)(talker, mover, moves_by, seed)
