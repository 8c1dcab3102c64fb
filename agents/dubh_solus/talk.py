"""An agent whose network only talks: it asks, answers and chooses what to believe, and another agent moves."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.jit import Array
from ...core.rng import branches
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ANSWERING, ASK, NUM_ACTIONS, PASS
from ...envs.dubh_solus.view import AT
from ..base import Agent, StatefulAgent, decide_in
from .manners import as_heard, hears_free_answers, reads_opponent, without_questions

if TYPE_CHECKING:
    from ..neural import NeuralAgent

# In place of a pick or a landing the network gives one of these ids, and the move policy listens by that modifier.
LISTENING = {PASS: "ignoring", ANSWER_YES: "credulous", ANSWER_NO: "contrary"}
_ANSWERING = AT.phase + ANSWERING


def talk_masks(mover: Agent, observations: Array, masks: Array) -> Array:
    """Return the network's choices: the legal questions and answers, and outside an answer its ways of listening."""
    offered, may_move = masks.copy(), observations[:, _ANSWERING] == 0
    # They differ only if the answers favour some possible hands over others.
    has_heard = hears_free_answers(observations) & (not reads_opponent(mover))
    heard = observations[has_heard]
    has_heard[has_heard] = (as_heard(heard, "credulous") != heard).any(axis=1)
    offered[:, :ASK] = 0
    offered[may_move, PASS] = 1
    offered[may_move & has_heard, ANSWER_NO : ANSWER_YES + 1] = 1
    return offered


def movers_view(mover: Agent, observations: Array, masks: Array, said: Array) -> tuple[Array, Array, Array]:
    """Return the rows that the network's choice `said` leaves to the move policy, and its observations and masks."""
    moving, heard = (observations[:, _ANSWERING] == 0) & (said >= ANSWER_NO), observations.copy()
    for choice, manner in LISTENING.items():
        if (rows := moving & (said == choice)).any() and not reads_opponent(mover):
            heard[rows] = as_heard(observations[rows], manner)
    return moving, heard, without_questions(masks)


class TalkAgent(StatefulAgent):
    """A network that only talks, with an agent that moves for it. Its state is theirs, in that order.

    Attributes:
        talker (NeuralAgent): Asks, answers, and chooses what to believe.
        mover (Agent): The move policy, which picks and lands.
        moves_by (Any): That policy's name, as `load` takes it.
    """

    def __init__(self, talker: "NeuralAgent", mover: Agent, moves_by: Any, seed: int | None) -> None:
        super().__init__(talker.game, seed, [talker, mover])
        self.talker, self.mover, self.moves_by = talker, mover, moves_by
        # A move policy with a memory would remember how it has listened, which is random.
        self.has_probabilities &= not mover.has_memory

    @property
    def network(self) -> Any:
        return self.talker.network

    @property
    def unwrapped(self) -> object:
        return self.mover.unwrapped

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        of_talker, of_mover = self.split(states)
        offered, talk_keys = talk_masks(self.mover, observations, masks), None if keys is None else branches(keys, 2)
        said, of_talker = self.talker.decide_batch(observations, offered, of_talker, talk_keys)
        results = said.copy()
        if keys is not None:
            moving, heard, offered = movers_view(self.mover, observations, masks, said)
            if (rows := moving | self.mover.needs_every_decision).any():
                results[moving] = decide_in(self.mover, rows, heard, offered, of_mover, keys)[moving[rows]]
        else:
            results[may_move := observations[:, _ANSWERING] == 0, ANSWER_NO:] = 0
            for choice in LISTENING:
                if (rows := may_move & (said[:, choice] > 0)).any():
                    _, heard, offered = movers_view(self.mover, observations, masks, np.full(len(masks), choice))
                    moves = decide_in(self.mover, rows, heard, offered, of_mover, None)
                    results[rows] += said[rows, choice, None] * moves
        return results, np.hstack([of_talker, of_mover])

    def prob_of_yes(self, observations: Array) -> Array | None:
        if self.talker.has_memory:
            return None
        masks = np.zeros((len(observations), NUM_ACTIONS), np.int8)
        masks[:, ANSWER_NO : ANSWER_YES + 1] = 1
        return self.talker.probabilities({"observation": observations, "action_mask": masks})[:, ANSWER_YES]


def network_of(agent: Agent) -> Any:
    """Return a `TalkAgent`'s talker, and any other agent itself."""
    return agent.talker if isinstance(agent, TalkAgent) else agent
