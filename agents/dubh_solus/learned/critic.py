"""The value of a position with both hands known. Torch trains it, and a compiled copy serves the search."""

import numpy as np
import torch
from torch import Tensor, nn

from ....core.jit import Array, Record, aligned_record, kernel, rule
from ....envs.dubh_solus.record import COUNT, mover, star_held
from ..lookahead import HEURISTIC_WEIGHTS, alpha_beta, move_values
from ..search import SearchSettings
from .critic_inputs import DENSE, INPUTS, NUM_SPARSE, write_inputs

_WIDTH, _NARROW, _NUM_DENSE = 48, 16, DENSE.size
# The output adds this feature, so that an untrained critic counts material and plays sensibly from the first game.
_MATERIAL = DENSE.starts.material
_SPARSE_SCALE = 0.25  # Sparse features are many and rare, so they are made to learn more slowly than dense ones.
_MARGIN_SHARE, _WIDE_MARGIN = 0.4, 8

# The rows come first, each of them whole cache lines.
CRITIC_WEIGHTS = np.dtype(
    [
        ("dense_weights", np.float32, (_NUM_DENSE, _WIDTH)),
        ("sparse_weights", np.float32, (NUM_SPARSE + 1, _WIDTH)),
        ("first_bias", np.float32, _WIDTH),
        ("second", np.float32, (_WIDTH, _NARROW)),
        ("second_bias", np.float32, _NARROW),
        ("last", np.float32, _NARROW),
        ("wide", np.float32, _WIDTH),  # Working room, like `narrow` and the inputs.
        ("narrow", np.float32, _NARROW),
        ("last_bias", np.float64),
        *HEURISTIC_WEIGHTS.descr,  # For choosing which replies to look at.
        *INPUTS.descr,
    ]
)


class Critic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(_NUM_DENSE, _WIDTH)
        self.by_mark = nn.Parameter(torch.zeros(NUM_SPARSE, _WIDTH))  # The sparse weights, by their stored name.
        self.second, self.last = nn.Linear(_WIDTH, _NARROW), nn.Linear(_NARROW, 1)
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, dense: Tensor, sparse: Tensor) -> Tensor:
        """The value for the side to move, from -1 to 1."""
        one_hot = dense.new_zeros(len(sparse), NUM_SPARSE + 1).scatter_(1, sparse.long(), _SPARSE_SCALE)[:, :NUM_SPARSE]
        hidden = self.second(torch.addmm(self.first(dense), one_hot, self.by_mark).relu_()).relu_()
        return (self.last(hidden)[:, 0] + dense[:, _MATERIAL]).tanh()

    def compiled(self) -> Array:
        """The weights as an array of one `CRITIC_WEIGHTS`."""
        critic = aligned_record(CRITIC_WEIGHTS)
        weights = {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}
        critic["dense_weights"], critic["first_bias"] = weights["first.weight"].T, weights["first.bias"]
        critic["sparse_weights"][0, :NUM_SPARSE] = _SPARSE_SCALE * weights["by_mark"]
        critic["second"], critic["second_bias"] = weights["second.weight"].T, weights["second.bias"]
        critic["last"], critic["last_bias"] = weights["last.weight"], weights["last.bias"]
        for name in HEURISTIC_WEIGHTS.names or ():
            critic[name] = getattr(SearchSettings(), name)
        return critic

    def values(self, inputs: Array) -> Array:
        """`forward` by the compiled copy, for an array of `INPUTS`."""
        values = np.empty(len(inputs), np.float32)
        _forward_rows(inputs, self.compiled(), values)
        return values


@kernel
def _forward_rows(inputs: Array, critic: Array, values: Array) -> None:
    for row in range(len(inputs)):
        values[row] = _forward(inputs[row], critic[0])


@rule
def _forward(inputs: Record, critic: Record) -> float:
    wide, narrow, dense, rows = critic.wide, critic.narrow, inputs.dense, critic.dense_weights
    for unit in range(_WIDTH):
        wide[unit] = critic.first_bias[unit]
    # Taking several rows at a time spares most of the stores.
    for at in range(0, _NUM_DENSE, 4):
        a, b, c, d = dense[at], dense[at + 1], dense[at + 2], dense[at + 3]
        for unit in range(_WIDTH):
            wide[unit] += a * rows[at, unit] + b * rows[at + 1, unit] + c * rows[at + 2, unit] + d * rows[at + 3, unit]
    for at in range(0, inputs.num_sparse, 2):
        one, other = critic.sparse_weights[inputs.sparse[at]], critic.sparse_weights[inputs.sparse[at + 1]]
        for unit in range(_WIDTH):
            wide[unit] += one[unit] + other[unit]
    for unit in range(_NARROW):
        narrow[unit] = critic.second_bias[unit]
    for at in range(0, _WIDTH, 2):
        a, b = max(wide[at], np.float32(0)), max(wide[at + 1], np.float32(0))
        for unit in range(_NARROW):
            narrow[unit] += a * critic.second[at, unit] + b * critic.second[at + 1, unit]
    total = critic.last_bias + dense[_MATERIAL]
    for unit in range(_NARROW):
        total += max(narrow[unit], np.float32(0)) * critic.last[unit]
    return np.tanh(total)


@rule
def final_value(game: Record, side: int) -> float:
    """The margin counts as well as the win, so that there is something to learn from a lopsided game."""
    margin = (star_held(game, side) - star_held(game, 1 - side)) / _WIDE_MARGIN
    if game.ending != COUNT or abs(margin) > 1:
        margin = game.outcome[side]
    return (1 - _MARGIN_SHARE) * game.outcome[side] + _MARGIN_SHARE * margin


@rule
def _leaf_value(game: Record, side: int, critic: Record) -> float:
    if game.over:
        return final_value(game, side)
    write_inputs(game, critic)
    return _forward(critic, critic) * (1 if side == mover(game) else -1)


value_of_move = move_values(alpha_beta(_leaf_value))
