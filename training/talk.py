"""Training a network that only talks, while `moves_by` moves for it."""

import numpy as np

from ..agents.base import Agent
from ..agents.dubh_solus.talk import TalkAgent, movers_view, network_of, talk_masks
from ..agents.faults import checked_actions
from ..agents.loading import load_for
from ..agents.neural import NeuralAgent
from ..agents.states import copied_states
from ..core.jit import Array
from ..core.rng import derive_seed
from .settings import RunSettings

__all__ = ["Mover", "TalkAgent", "network_of", "talk_masks", "whole_agent"]


def _load_mover(talker: NeuralAgent, name: str, seed: int, trust_code: bool) -> Agent:
    return load_for(talker.game.with_feature_set(1), name, derive_seed(seed, "mover"), trust_code)


def whole_agent(talker: NeuralAgent, moves_by: str | None, seed: int, trust_code: bool) -> NeuralAgent | TalkAgent:
    """Join a network to the agent that makes its moves, if it has one."""
    if moves_by is None:
        return talker
    return TalkAgent(talker, _load_mover(talker, moves_by, seed, trust_code), moves_by, 0)


class Mover:
    """Makes the learner's moves in a batch of games, by `moves_by`. Its states are indexed by `2 * game + seat`."""

    def __init__(self, talker: NeuralAgent, config: RunSettings, games: int, trust_code: bool) -> None:
        self.agent = _load_mover(talker, str(config.moves_by), config.seed, trust_code)
        self.states = copied_states(self.agent, 2 * games)

    def actions(self, places: Array, observations: Array, masks: Array, said: Array) -> Array:
        """Return what `TalkAgent` would play, where the network chose `said`."""
        actions, (moving, heard, offered) = said.copy(), movers_view(self.agent, observations, masks, said)
        if len(own := places[rows := moving | self.agent.needs_every_decision]):
            given = heard[rows], offered[rows], self.states[own], self.agent.next_keys(own % 2)
            actions[rows], self.states[own] = checked_actions(self.agent, *given)
        return np.where(moving, actions, said)
