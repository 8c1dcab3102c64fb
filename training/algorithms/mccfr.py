"""Outcome-sampling MCCFR with linear weights, and a network that is fitted to its average strategy.

Lanctot, Waugh, Zinkevich and Bowling (2009), "Monte Carlo Sampling for Regret Minimization in Extensive Games". The
weights and the network are as in Brown, Lerer, Gross and Sandholm (2019), "Deep Counterfactual Regret Minimization",
arXiv:1811.00164, but the regrets stay in a table. It sees observations and the returns of sampled games, and no more.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from ...agents.softmax import masked_log_softmax
from ...core.errors import InputError, tidy_name
from ...core.jit import Array, Record, clear, kernel, kernel_without_allocation, rule
from ...core.rng import branch, uniform
from ...envs.das.game import Das
from ...envs.das.rules import NUM_ACTIONS, begin, play, write_mask
from ...envs.das.view import AT, OBSERVATION, write_observation
from ..collector import hash_multipliers, row_hash
from ..games import blank_games
from ..learner import Learner, MeanMetrics
from ..settings import SELF, RunSettings

# Actions are sampled from a mix of the current strategy, the root of the average one, and uniform play. The second
# part spends the samples on the actions that matter to an equilibrium, about equally.
_CURRENT_SHARE, _AVERAGE_SHARE, _UNIFORM_SHARE = 0.5, 0.45, 0.05
_MOST_ROWS = 25 * (1 + 206) + 6  # Under one set of options: patrons, what a seal leader can sense, and wilds.
_MOST_DECISIONS, _SIZE, _FREE = 4, OBSERVATION.size, -1
_MULTIPLIERS = hash_multipliers(_SIZE)

ROW = np.dtype(
    [
        ("key", np.uint64),  # A hash of the observation.
        ("visits", np.float64),  # This and the next three are sums over iterations, weighted by their numbers.
        ("value", np.float64),
        ("regrets", np.float64, NUM_ACTIONS),
        ("average", np.float64, NUM_ACTIONS),
        ("sampled", np.float64, NUM_ACTIONS),  # This iteration's importance-weighted returns.
        ("current", np.float64, NUM_ACTIONS),
        ("cumulative", np.float64, NUM_ACTIONS),  # The sampling distribution.
        ("observation", np.int16, _SIZE),
        ("mask", np.int8, NUM_ACTIONS),
    ],
    align=True,
)
_STORED = ("key", "visits", "value", "regrets", "average", "observation", "mask")
_DECISION = np.dtype([("row", np.int64), ("action", np.int64), ("seat", np.int64), ("sampling_prob", np.float64)])


class MCCFR(Learner):
    section, supports_game_mix = "learner", True

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.optimiser = torch.optim.Adam(self.network.parameters(), betas=(0.9, 0.99), fused=True)
        self.games = blank_games(config.mixed_games(), config.learner.num_envs)
        self.checkpointed["table"] = self.table = RegretTable(len(config.mixed_games()))

    @classmethod
    def check_config(cls, config: RunSettings) -> None:
        name, game = f"algorithm: {config.algorithm}", config.make_game()
        if not isinstance(game, Das) or not game.is_solvable or game.replaced_rules:
            raise InputError(f"{name} samples games by the rules of Das, so it plays only single games of Das")
        if config.seat != "both" or {tidy_name(key) for key, weight in config.opponents.items() if weight} != {SELF}:
            raise InputError(f"{name} learns both seats against each other: remove opponents, seat and seats")
        if config.start_from:
            raise InputError(f"{name} fits the network to a table that starts empty: remove start_from")
        if config.learner.stagger_steps:
            raise InputError(f"{name} plays whole games: set learner.stagger_steps=0")
        super().check_config(config)

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        if self.pool.changes:
            raise InputError(f"algorithm: {self.config.algorithm} plays only itself, so its opponents cannot be set")
        shared = self.config.learner
        keys = random.integers(2**64, size=shared.rollout_steps, dtype=np.uint64)
        steps = sum(self.table.iterate(self.games, key) for key in keys)
        learning_rate = self.optimiser.param_groups[0]["lr"] = shared.learning_rate.at(progress)
        return steps, self._fit_network(random) | {"learning_rate": learning_rate, "observations": len(self.table.rows)}

    def _fit_network(self, rng: np.random.Generator) -> dict[str, float]:
        shared, rows, figures = self.config.learner, self.table.rows, MeanMetrics()
        weights = np.sqrt(rows["visits"])  # Common observations matter most, and rare ones must still be learned.
        arrays = (
            rows["average"] / rows["average"].sum(axis=1, keepdims=True),
            rows["value"] / rows["visits"],
            rows["mask"],
        )
        strategies, values, masks = (
            torch.from_numpy(each.astype(np.float32)).to(self.acting.device) for each in arrays
        )
        shape = max(shared.epochs * len(rows) // shared.minibatch_size, 1), shared.minibatch_size
        for batch in rng.choice(len(rows), shape, p=weights / weights.sum()):
            observations = rows["observation"][batch]
            observations[:, AT.seat] = rng.integers(2, size=len(batch))
            logits, guesses, *_ = self.network(self.acting.inputs(observations))
            targets, log_probs = strategies[batch], masked_log_softmax(logits, masks[batch] != 0)
            divergence = (targets.xlogy(targets) - targets * log_probs).sum(dim=1).mean()
            value_loss = (guesses - values[batch]).square().mean()
            self.gradient_step(divergence + shared.value_weight * value_loss)
            figures.add({"policy_loss": divergence, "value_loss": value_loss})
        return figures.means()


class RegretTable:
    """Regrets and strategies for each observation met so far."""

    def __init__(self, option_sets: int) -> None:
        self._rows, self._counters = np.zeros(_MOST_ROWS * option_sets, ROW), np.zeros(2, np.int64)  # Rows, iterations.
        self._index = np.full(1 << (2 * len(self._rows)).bit_length(), _FREE, np.int32)  # Open addressing.

    @property
    def rows(self) -> Array:
        return self._rows[: self._counters[0]]

    def iterate(self, games: Array, key: np.uint64) -> int:
        """Play each of these blank games once, and update both seats. Return the actions played."""
        self._counters[1] += 1
        room = np.zeros(_SIZE, np.int16), np.zeros(_MOST_DECISIONS, _DECISION)
        actions = _sample_games(games, key, self._rows, self._index, self._counters, *room)
        _update(self.rows, float(self._counters[1]))
        return int(actions)

    def state_dict(self) -> dict[str, Tensor]:
        arrays = {name: self.rows[name].copy() for name in _STORED}
        arrays |= {"key": arrays["key"].view(np.int64), "counters": self._counters}
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._counters[:], self._index[:] = state["counters"].numpy(), _FREE
        for name in _STORED:
            self.rows[name] = state[name].numpy()
        _reindex(self.rows, self._index)


@kernel_without_allocation
def _sample_games(
    games: Array, key: np.uint64, rows: Array, index: Array, counters: Array, seen: Array, decisions: Array
) -> int:
    played = 0
    for number in range(len(games)):
        game, own_key, count = games[number], branch(key, number), 0
        begin(game, branch(own_key, _MOST_DECISIONS))
        while not game.over:
            made = decisions[count]
            made.row, made.seat = _row_of(game, rows, index, counters, seen), game.player
            cumulative = rows[made.row].cumulative
            made.action = _first_above(cumulative, uniform(branch(own_key, count)) * cumulative[NUM_ACTIONS - 1])
            made.sampling_prob = cumulative[made.action] - (cumulative[made.action - 1] if made.action else 0.0)
            play(game, made.action)
            count += 1
        _credit(game, decisions[:count], rows, counters[1])
        played += count
    return played


@rule
def _credit(game: Record, decisions: Array, rows: Array, iteration: int) -> None:
    """Weigh the return as if all other decisions had followed the current strategy.

    A player's own earlier decision is left out: it is a public choice of patron, so it changes only how often the
    observation comes up. For the same reason the average strategy needs no reach probabilities.
    """
    for own in range(len(decisions)):
        made, weight = decisions[own], 1.0
        for other in range(len(decisions)):
            if other > own or decisions[other].seat != made.seat:
                weight *= rows[decisions[other].row].current[decisions[other].action] / decisions[other].sampling_prob
        rows[made.row].sampled[made.action] += game.returns[made.seat] * weight / made.sampling_prob
        rows[made.row].visits += iteration


@rule
def _first_above(cumulative: Array, drawn: float) -> int:
    count = 0
    for action in range(NUM_ACTIONS):  # Counting needs no branches, unlike bisecting.
        count += cumulative[action] <= drawn
    return count


@rule
def _row_of(game: Record, rows: Array, index: Array, counters: Array, seen: Array) -> int:
    """Find the row of the acting player's observation, which is added if it is new."""
    clear(seen)
    write_observation(game, game.player, seen)
    seen[AT.seat] = 0  # The rules treat the seats alike apart from what else it shows, so they share their rows.
    key = row_hash(seen, _MULTIPLIERS)
    place = _place_of(key, rows, index)
    if index[place] == _FREE:
        index[place], row = counters[0], rows[counters[0]]
        row.key, counters[0] = key, counters[0] + 1
        for column in range(_SIZE):
            row.observation[column] = seen[column]
        write_mask(game, row.mask)
        _match_regrets(row)
    return index[place]


@rule
def _place_of(key: np.uint64, rows: Array, index: Array) -> int:
    place = np.int64(key >> np.uint64(32)) & len(index) - 1
    while index[place] != _FREE and rows[index[place]].key != key:
        place = place + 1 & len(index) - 1
    return int(place)


@kernel
def _reindex(rows: Array, index: Array) -> None:
    for number in range(len(rows)):
        index[_place_of(rows[number].key, rows, index)] = number
        _match_regrets(rows[number])


@kernel_without_allocation
def _update(rows: Array, iteration: float) -> None:
    for number in range(len(rows)):
        row, value = rows[number], 0.0
        for action in range(NUM_ACTIONS):
            value += row.current[action] * row.sampled[action]
        for action in range(NUM_ACTIONS):
            row.regrets[action] += iteration * (row.sampled[action] - value) * row.mask[action]
            row.average[action] += iteration * row.current[action]
        row.value += iteration * value
        clear(row.sampled)
        _match_regrets(row)


@rule
def _match_regrets(row: Record) -> None:
    """Set the current strategy in proportion to the positive regrets, and from it the sampling distribution."""
    positive = roots = legal = total = 0.0
    for action in range(NUM_ACTIONS):
        row.cumulative[action] = np.sqrt(row.average[action])
    for action in range(NUM_ACTIONS):
        positive += max(row.regrets[action], 0.0)
        roots, legal = roots + row.cumulative[action], legal + row.mask[action]
    for action in range(NUM_ACTIONS):
        evenly = row.mask[action] / legal
        row.current[action] = max(row.regrets[action], 0.0) / positive if positive else evenly
        by_average = row.cumulative[action] / roots if roots else evenly
        total += _CURRENT_SHARE * row.current[action] + _AVERAGE_SHARE * by_average + _UNIFORM_SHARE * evenly
        row.cumulative[action] = total
