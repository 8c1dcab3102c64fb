"""The second critic. Torch trains it, and a compiled copy that updates its first layer incrementally serves search."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ....core.bits import contains, lowest
from ....core.jit import Array, Record, aligned_record, clear, kernel, rule
from ....envs.dubh_solus.board import TRIANGLES
from ....envs.dubh_solus.record import mover
from ..learned.critic import final_value
from ..learned.critic_inputs import DENSE
from ..lookahead import Workspace, alpha_beta, move_values
from .critic_inputs import INPUTS, NO_ROW, NUM_PLANES, NUM_ROWS, NUM_SLOTS, list_rows, piece_row, write_inputs
from .ordering import ORDERING, SCORES, likeliest_moves
from .patterns import REACH

_WIDTH, _NARROW, _NUM_DENSE = 128, 32, DENSE.size
_MATERIAL = DENSE.starts.material  # The output adds it, so that an untrained critic plays sensibly.
_ROW_SCALE = 0.2  # Rows are many and rare, so they are made to learn more slowly than dense weights.
_MOST_CHANGES = _NUM_DENSE + 2 * NUM_SLOTS + NUM_PLANES * TRIANGLES + 4

# The weights come first, each row of them whole cache lines. The rest is working room.
MODEL = np.dtype(
    [
        ("first", np.float32, (NUM_ROWS + _NUM_DENSE, _WIDTH)),
        ("first_bias", np.float32, _WIDTH),
        ("second", np.float32, (_WIDTH, _NARROW)),
        ("second_bias", np.float32, _NARROW),
        ("last", np.float32, _NARROW),
        ("sums", np.float32, (2, _WIDTH)),  # By the side to move: the first layer's, for `summed`.
        ("narrow", np.float32, _NARROW),
        ("last_bias", np.float64),
        ("lead_weight", np.float64),  # Only a search sets it.
        ("summed", INPUTS, 2),
        ("inputs", INPUTS),
        ("reach", REACH),
        *ORDERING.descr,
        ("changed_rows", np.int32, _MOST_CHANGES),
        ("changes", np.float32, _MOST_CHANGES),
        ("scores", np.float32, SCORES.size),
    ]
)


class _SumOfRows(torch.autograd.Function):
    """As `embedding_bag`, but straight from the packed inputs, with no array of indices."""

    @staticmethod
    def forward(context: Any, rows: Tensor, inputs: Array) -> Tensor:
        context.inputs, sums = inputs, np.zeros((len(inputs), _WIDTH), np.float32)
        _add_rows(inputs, rows.detach().cpu().numpy(), sums, False)
        return torch.from_numpy(sums).to(rows.device)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        of_rows = torch.zeros(NUM_ROWS, _WIDTH)
        _add_rows(context.inputs, of_rows.numpy(), gradient.cpu().contiguous().numpy(), True)
        return of_rows.to(gradient.device), None


@kernel
def _add_rows(inputs: Array, table: Array, sums: Array, is_backward: bool) -> None:
    rows = np.empty(_MOST_CHANGES, np.int64)
    for index in range(len(inputs)):
        for listed in range(list_rows(inputs[index], rows)):
            source, target = (sums[index], table[rows[listed]]) if is_backward else (table[rows[listed]], sums[index])
            for unit in range(_WIDTH):
                target[unit] += source[unit]


class PatternCritic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.rows = nn.Linear(_NUM_DENSE, _WIDTH), nn.Parameter(torch.zeros(NUM_ROWS, _WIDTH))
        self.second, self.last = nn.Linear(_WIDTH, _NARROW), nn.Linear(_NARROW, 1)
        self.scores = nn.Parameter(torch.zeros(SCORES.size))  # For ordering moves.
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, inputs: Array) -> Tensor:
        """The value for the side to move, from -1 to 1, for an array of `INPUTS`."""
        dense = torch.from_numpy(inputs["dense"].copy()).to(self.rows.device)
        wide = self.first(dense).add_(_SumOfRows.apply(self.rows, inputs), alpha=_ROW_SCALE).relu_()
        return (self.last(self.second(wide).relu_())[:, 0] + dense[:, _MATERIAL]).tanh()

    def compiled(self) -> Array:
        """The weights as an array of one `MODEL`."""
        model, weights = aligned_record(MODEL), {name: each.cpu().numpy() for name, each in self.state_dict().items()}
        model["first"][0, :NUM_ROWS], model["first"][0, NUM_ROWS:] = weights["rows"], weights["first.weight"].T
        model["first"][0, :NUM_ROWS] *= _ROW_SCALE
        model["second"], model["last"], model["scores"] = (
            weights["second.weight"].T,
            weights["last.weight"],
            weights["scores"],
        )
        for layer in ("first", "second", "last"):
            model[f"{layer}_bias"] = weights[f"{layer}.bias"]
        return model


@rule
def clear_sums(model: Record) -> None:
    """Call it before each search. Rounding would otherwise make a value depend on the positions valued before."""
    for seat in range(2):
        summed = model.summed[seat]
        clear(summed.planes)
        clear(summed.dense)
        for slot in range(NUM_SLOTS):
            summed.slots[slot] = NO_ROW
        for unit in range(_WIDTH):
            model.sums[seat, unit] = model.first_bias[unit]


@rule
def _list_changes(inputs: Record, summed: Record, rows: Array, changes: Array) -> int:
    """The rows of the first layer by which these inputs differ from those `summed`, and by how much."""
    count = 0
    for feature in range(_NUM_DENSE):
        rows[count], changes[count] = NUM_ROWS + feature, inputs.dense[feature] - summed.dense[feature]
        count += changes[count] != 0
    for slot in range(NUM_SLOTS):
        rows[count], changes[count], rows[count + 1], changes[count + 1] = summed.slots[slot], -1, inputs.slots[slot], 1
        count += 2 * (summed.slots[slot] != inputs.slots[slot])
    for plane in range(NUM_PLANES):
        unlisted = inputs.planes[plane] ^ summed.planes[plane]
        while unlisted:
            triangle = lowest(unlisted)
            unlisted &= unlisted - 1
            rows[count] = piece_row(inputs.seat, plane, triangle)
            changes[count] = 2 * contains(inputs.planes[plane], triangle) - 1
            count += 1
    for unused in range(count, count + 3):  # They are read in fours.
        rows[unused], changes[unused] = NO_ROW, 0
    return count


@rule
def value_of_inputs(inputs: Record, model: Record) -> float:
    rows, changes, wide, narrow = model.changed_rows, model.changes, model.sums[inputs.seat], model.narrow
    # Taking several rows at a time spares most of the stores.
    for at in range(0, _list_changes(inputs, model.summed[inputs.seat], rows, changes), 4):
        a, b, c, d = changes[at], changes[at + 1], changes[at + 2], changes[at + 3]
        p, q, r, s = (
            model.first[rows[at]],
            model.first[rows[at + 1]],
            model.first[rows[at + 2]],
            model.first[rows[at + 3]],
        )
        for unit in range(_WIDTH):
            wide[unit] += a * p[unit] + b * q[unit] + c * r[unit] + d * s[unit]
    model.summed[inputs.seat] = inputs
    for unit in range(_NARROW):
        narrow[unit] = model.second_bias[unit]
    second, zero = model.second, np.float32(0)
    for at in range(0, _WIDTH, 4):
        a, b, c, d = max(wide[at], zero), max(wide[at + 1], zero), max(wide[at + 2], zero), max(wide[at + 3], zero)
        for unit in range(_NARROW):
            narrow[unit] += (
                a * second[at, unit] + b * second[at + 1, unit] + c * second[at + 2, unit] + d * second[at + 3, unit]
            )
    total = model.last_bias + inputs.dense[_MATERIAL]
    for unit in range(_NARROW):
        total += max(narrow[unit], zero) * model.last[unit]
    return np.tanh(total)


@rule
def leaf_value(game: Record, side: int, model: Record) -> float:
    write_inputs(game, model.reach, model.inputs)
    sign = 1 if side == mover(game) else -1
    value = final_value(game, side) if game.over else value_of_inputs(model.inputs, model) * sign
    if model.lead_weight:
        # Near -1 the critic rates all moves alike, but a weaker opponent may still throw such a game away.
        value += model.lead_weight * (np.arctanh(0.999 * value) + sign * model.inputs.dense[_MATERIAL])
    return value


_look_ahead = alpha_beta(leaf_value, likeliest_moves)
value_of_move = move_values(_look_ahead)


@rule
def value_of_position(game: Record, side: int, depth: int, width: int, model: Record, space: Workspace) -> float:
    """For `side`, by the critic, after `depth` more turns."""
    line, levels, beams, gains = space
    line[0] = game
    return _look_ahead(line, depth, width, model, levels, beams, gains)[0] * (1 if side == mover(game) else -1)
