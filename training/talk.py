"""Training a network that only talks, while `moves_by` moves for it."""

import numpy as np

from ..agents.base import Agent
from ..agents.dubh_solus.talk import TalkAgent, movers_view, network_of, talk_agent, talk_masks
from ..agents.faults import checked_actions, rows_of_view
from ..agents.loading import load_for
from ..agents.memories import Memories
from ..agents.neural import NeuralAgent
from ..core.jit import Array
from ..core.rng import derive_seed
from .settings import RunSettings

__all__ = ["Mover", "TalkAgent", "network_of", "talk_masks", "whole_agent"]


def load_mover(talker: NeuralAgent, name: str, seed: int, trust_code: bool) -> Agent:
    return load_for(talker.game.with_feature_set(1), name, derive_seed(seed, "mover"), trust_code)


def whole_agent(talker: NeuralAgent, moves_by: str | None, seed: int, trust_code: bool) -> NeuralAgent | TalkAgent:
    if moves_by is None:
        return talker
    return talk_agent(talker, load_mover(talker, moves_by, seed, trust_code), moves_by, 0)


class Mover:
    """Plays the learner's moves in a batch of games. Its memories have a place for each seat of each game."""

    def __init__(self, talker: NeuralAgent, config: RunSettings, games: int, trust_code: bool) -> None:
        assert config.moves_by is not None
        self.agent, self.memories = load_mover(talker, config.moves_by, config.seed, trust_code), Memories(2 * games)

    def reseed(self, random: np.random.Generator) -> None:
        if not self.agent.one_game_at_a_time:
            self.agent.reset(int(random.integers(2**32)))

    def clear(self, games: Array, random: np.random.Generator) -> None:
        self.memories.clear(self.agent, np.concatenate([2 * games, 2 * games + 1]), random)

    def actions(self, places: Array, observations: Array, masks: Array, said: Array) -> Array:
        """What is played, where the network chose `said`. It is as `TalkAgent` plays."""
        agent, actions = self.agent, said.copy()
        moving, heard, offered = movers_view(agent, observations, masks, said)
        rows = np.flatnonzero(moving | agent.carries_state)
        view = {"observation": heard[rows], "action_mask": offered[rows]}
        if agent.one_game_at_a_time:
            for index, row in enumerate(rows):
                one = rows_of_view(view, slice(index, index + 1))
                actions[row] = checked_actions(self.memories.copy_for(agent, int(places[row])), one)[0]
        elif agent.carries_state:
            view["state"] = self.memories.states_of(agent)[places]
            actions, self.memories.states_of(agent)[places] = checked_actions(agent, view), view["state"]
        elif len(rows):
            actions[rows] = checked_actions(agent, view)
        return np.where(moving, actions, said)
