"""Playing the training games with the learner's network, and recording its decisions as a rollout."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ..agents.network_base import Outputs, initial_states, is_recurrent, step
from ..agents.neural import NeuralAgent
from ..agents.softmax import sample_logits
from ..agents.states import restart_states
from ..core.jit import Array, inlined_rule, kernel
from ..envs.batch import Batch, Step
from .games import OpponentPool, TrainingGames
from .rollout import Rollout, Timeline
from .settings import RunSettings
from .shaping import load_bonus, load_potential
from .talk import Mover, talk_masks

_RECORDED = ("masks", "policies", "hand_priors", "observation_index", "actions", "log_probs", "opposing_hands")


class Collector(TrainingGames):
    """Collects rollouts. Recurrent states, the network's and the move policy's, are indexed by `2 * game + seat`."""

    def __init__(self, learner: NeuralAgent, pool: OpponentPool, config: RunSettings) -> None:
        super().__init__(pool, config)
        self._learner, size = learner, len(self.batch)
        self._potential, self._bonus = load_potential(config), load_bonus(config)
        # By far the largest array, so it is allocated once.
        rows = size * config.learner.rollout_steps
        self._features = torch.empty(rows, learner.game.num_features, device=learner.device)
        self._filled = 0
        self._states = initial_states(learner.network, 2 * size) if is_recurrent(learner.network) else None
        self._states_played: list[Tensor] = []
        self._mover = None if config.moves_by is None else Mover(learner, config, size, pool.trust_code)
        self._forget(np.arange(size), np.random.default_rng(self._seed))

    def collect(self, rng: np.random.Generator, watch: Callable[[Batch, Step], None] = lambda *_: None) -> Rollout:
        """Play `learner.rollout_steps` actions in every game. `watch` is shown every state, the last one too."""
        settings = self._config.learner
        shape = settings.rollout_steps, len(self.batch)
        seats, deciding, done = np.zeros(shape, np.int64), np.zeros(shape, bool), np.zeros(shape, bool)
        values, potentials, rewards = (np.zeros(each, np.float32) for each in (shape, shape, (*shape, 2)))
        turns = np.zeros(shape, np.int64) if settings.discount_by == "turn" else None
        recorded: dict[str, list[Array]] = defaultdict(list)
        actions, game_returns = np.zeros(len(self.batch), np.int64), []
        self._filled, self._states_played = 0, []
        self._learner.network.eval()
        if self._mover:
            self._mover.agent.key_stream.restart(int(rng.integers(2**32)))
        for time in range(settings.rollout_steps):
            watch(self.batch, self.step)
            seats[time], deciding[time] = self.step.player, self.deciding
            if turns is not None:
                turns[time] = self.batch.game.turns_taken(self.step.observation)
            if len(rows := np.flatnonzero(deciding[time])):
                actions[rows], values[time, rows] = self._decide(rows, recorded, rng)
                if self._potential:
                    potentials[time, rows] = self._potential(self.step.observation[rows])
                if self._bonus:
                    seen, hidden = self.step.observation[rows], self.batch.hidden(self.step.player)[rows]
                    rewards[time, rows, seats[time, rows]] = self._bonus(seen, actions[rows], hidden)
            played = self.play(actions, rng)
            rewards[time] += played.rewards
            done[time] = played.done
            self._forget(np.flatnonzero(played.done), rng)
            game_returns.append(self.finished_returns)
        watch(self.batch, self.step)
        self._learner.network.train()
        timeline = Timeline(seats, deciding, values[deciding], rewards, done, potentials[deciding], turns)
        arrays = {name: np.concatenate(recorded[name] or [np.zeros(0, np.float32)]) for name in _RECORDED}
        arrays["advantages"], arrays["returns"], usable = timeline.gae(settings.gamma, settings.gae_lambda)
        return Rollout(
            features=self._features[: self._filled],
            usable=usable,
            timeline=timeline,
            workers=self._workers,
            states=torch.cat(self._states_played) if self._states_played else None,
            game_returns=np.concatenate(game_returns),
            **{name: torch.from_numpy(array).to(self._learner.device) for name, array in arrays.items()},
        )

    def state_dict(self) -> dict[str, Tensor]:
        return super().state_dict() | self._memories()

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        super().load_state_dict({key: each for key, each in state.items() if key not in self._memories()})
        for name, memory in self._memories().items():
            memory.copy_(state[name])

    def _memories(self) -> dict[str, Tensor]:
        """Return views of the recurrent states that a checkpoint can hold."""
        memories = {} if self._states is None else {"states": self._states}
        if self._mover and self._mover.agent.needs_every_decision:
            memories["movers_states"] = torch.from_numpy(self._mover.states)
        return memories

    def _forget(self, games: Array, rng: np.random.Generator) -> None:
        """Reset both seats' recurrent states in these games."""
        places = np.concatenate([2 * games, 2 * games + 1])
        if self._states is not None:
            self._states[places] = initial_states(self._learner.network, 1)
        if self._mover:
            restart_states(self._mover.agent, self._mover.states, places, (int(rng.integers(2**32)) for _ in places))

    @torch.no_grad()
    def _decide(self, rows: Array, recorded: dict[str, list[Array]], rng: np.random.Generator) -> tuple[Array, Array]:
        """Sample the learner's actions in these games, record them, and return them with their values."""
        game, observations = self._learner.game, self.step.observation[rows]
        first, inverse = unique_observations(observations) if self._states is None else (np.arange(len(rows)),) * 2
        seen, masks, start = observations[first], self.step.action_mask[rows[first]] != 0, self._filled
        masks = talk_masks(self._mover.agent, seen, masks) if self._mover else masks
        places = 2 * rows + self.step.player[rows]
        self._filled += len(seen)
        self._features[start : self._filled] = features = self._learner.inputs(seen)
        if self._states is None:
            outputs = Outputs(*self._learner.network(features))
        else:
            self._states_played.append(self._states[places])
            outputs, self._states[places] = step(self._learner.network, features, self._states[places])
        keys = rng.integers(2**64, size=len(rows), dtype=np.uint64)
        actions, log_probs = sample_logits(outputs.logits, masks, inverse, keys)
        recorded["masks"].append(masks)
        recorded["policies"].append(log_probs)
        recorded["observation_index"].append(start + inverse)
        recorded["actions"].append(actions)
        recorded["log_probs"].append(log_probs[inverse, actions])
        if self._learner.settings.belief_head:
            # The true hand is a label for the belief head, and never an input.
            recorded["hand_priors"].append(game.hand_prior(seen).astype(np.float32))
            recorded["opposing_hands"].append(game.hand_labels(self.batch.hidden(self.step.player)[rows]))
        if self._mover:
            actions = self._mover.actions(places, observations, self.step.action_mask[rows], actions)
        return actions, outputs.value.cpu().numpy()[inverse]


def unique_observations(observations: Array) -> tuple[Array, Array]:
    """Return the first index of each distinct row, and the inverse. Hashes sort far faster than whole rows."""
    hashes = _hashes(observations, hash_multipliers(observations.shape[1]))
    return np.unique(hashes, return_index=True, return_inverse=True)[1:]


@cache
def hash_multipliers(size: int) -> Array:
    return np.random.default_rng(0).integers(2**64, size=size, dtype=np.uint64)


@inlined_rule
def row_hash(row: Array, multipliers: Array) -> np.uint64:
    total = np.uint64(0)
    for column in range(len(row)):
        total += np.uint64(row[column]) * multipliers[column]
    return total


@kernel
def _hashes(rows: Array, multipliers: Array) -> Array:
    hashes = np.empty(len(rows), np.uint64)
    for index in range(len(rows)):
        hashes[index] = row_hash(rows[index], multipliers)
    return hashes
