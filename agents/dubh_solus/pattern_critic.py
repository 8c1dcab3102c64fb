"""The critic of `BeliefNetwork`, with rows for patterns. Its compiled copy updates the first layer incrementally."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...core.intrinsics import contains, members_of, size
from ...core.jit import Array, Record, clear, inlined_rule, kernel_without_allocation, rule
from ...envs.dubh_solus.board import AS_SEEN, STAR, STAR_SIZE, TRIANGLES
from ...envs.dubh_solus.movement import FREE, steps_allowed
from ...envs.dubh_solus.record import SPIRIT, mover, of_kind, star_held
from ...envs.game import Game
from ...envs.layout import Field, Layout
from .critic import MATERIAL, NUM_DENSE, Critic, clear_sums, compiled_type, critics_value, evaluate, write_dense
from .lookahead import fill_beam, implements, leaf_value
from .move_ordering import BLOCK, NUM_PATTERNS, ORDERING, SCORES, find_reach, likeliest_moves, pattern

_LAST_TURNS, _WIDEST_LEAD, _MOST_BLOCKS, _MOST_SPIRITS = 8, 6, 12, 9
ROWS = Layout(
    pieces=Field((2, 4, 2, TRIANGLES), 1, "a piece of each side and kind stands here; a block of them does"),
    patterns=Field((NUM_PATTERNS,), 1, "of each star triangle"),
    steps=Field((2, 4, FREE), 1, "how far each side's kinds may go"),
    ending=Field((_LAST_TURNS + 1, 2 * _WIDEST_LEAD + 1), 1, "the turns left, with the lead"),
    blocks=Field((_MOST_BLOCKS + 1, _MOST_BLOCKS + 1), 1, "both sides' blocks on the star"),
    spirits=Field((_MOST_SPIRITS + 1, _MOST_SPIRITS + 1), 1, "both sides' spirits outside those"),
)
_R, NUM_PLANES, NUM_SLOTS = ROWS.starts, 16, STAR_SIZE + 8 + 3
NUM_ROWS, NO_ROW = ROWS.size, _R.patterns + BLOCK  # The second is never learned, and stays zero.
INPUTS = np.dtype(
    [
        ("planes", np.int64, NUM_PLANES),  # The sets of triangles of `pieces`.
        ("seat", np.int64),
        ("dense", np.float32, NUM_DENSE),
        ("slots", np.int16, NUM_SLOTS),  # A row each.
    ]
)
_WIDTH, _NARROW = 128, 32
_MOST_CHANGES = NUM_DENSE + 2 * NUM_SLOTS + NUM_PLANES * TRIANGLES + 4
_CHANGES = [("changed_rows", np.int32, _MOST_CHANGES), ("changes", np.float32, _MOST_CHANGES)]
# By the side to move, `wide` holds the first layer's sums for the inputs in `summed`.
_RECORD = compiled_type(NUM_ROWS, _WIDTH, _NARROW, INPUTS, [("summed", INPUTS, 2), *_CHANGES, *ORDERING.descr])


class PatternCritic(Critic):
    record, row_scale = _RECORD, 0.2

    def __init__(self) -> None:
        super().__init__()
        self.rows = nn.Parameter(torch.zeros(NUM_ROWS, _WIDTH))
        self.scores = nn.Parameter(torch.zeros(SCORES.size))  # For ordering moves.

    def sum_rows(self, inputs: Array) -> Tensor:
        return _SumOfRows.apply(self.rows, inputs)

    def encode(self, game: Game, observations: Array, hidden: Array) -> Array:
        """Return the inputs of each game's turn."""
        inputs = np.zeros(len(observations), INPUTS)
        _write_each(np.zeros(1, ORDERING["reach"]), game.rebuild(observations, hidden), inputs)
        return inputs

    def state_values(self, inputs: Array) -> Tensor:
        """Return the values for Bright."""
        return (values := self(inputs)) * torch.from_numpy(1 - 2 * inputs["seat"]).to(values)

    def compiled(self) -> Array:
        critic = super().compiled()
        critic["scores"] = self.scores.detach().cpu().numpy()
        return critic


implements(leaf_value, _RECORD)(critics_value)
implements(fill_beam, _RECORD)(likeliest_moves)


class _SumOfRows(torch.autograd.Function):
    """Sums rows as `embedding_bag` does, but straight from the packed inputs, with no array of indices."""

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


@kernel_without_allocation
def _add_rows(inputs: Array, table: Array, sums: Array, is_backward: bool) -> None:
    for index in range(len(inputs)):
        position, total = inputs[index], sums[index]
        for slot in range(NUM_SLOTS):
            if position.slots[slot] != NO_ROW:
                _add_row(table[position.slots[slot]], total, is_backward)
        for plane in range(NUM_PLANES):
            for triangle in members_of(position.planes[plane]):
                _add_row(table[_R.pieces + plane * TRIANGLES + AS_SEEN[position.seat, triangle]], total, is_backward)


@inlined_rule
def _add_row(row: Array, total: Array, is_backward: bool) -> None:
    source, target = (total, row) if is_backward else (row, total)
    for unit in range(_WIDTH):
        target[unit] += source[unit]


@kernel_without_allocation
def _write_each(room: Array, games: Array, inputs: Array) -> None:
    for index in range(len(games)):
        _write_inputs(room[0], games[index], inputs[index])


@rule
def _write_inputs(found: Record, game: Record, inputs: Record) -> None:
    seat, slots = mover(game), inputs.slots
    find_reach(game, found)
    write_dense(game, found.by_any, found.by_spare, inputs.dense)
    inputs.seat = seat
    for triangle in range(STAR_SIZE):
        slots[triangle] = _R.patterns + pattern(game, found, seat, triangle)
    for group in range(8):
        side, kind = seat ^ group // 4, group % 4
        inputs.planes[2 * group], inputs.planes[2 * group + 1] = game.pieces[side, kind], game.blocks[side, kind]
        slots[STAR_SIZE + group] = _R.steps + group * FREE + steps_allowed(game, side, kind) - 1
    lead = max(-_WIDEST_LEAD, min(star_held(game, seat) - star_held(game, 1 - seat), _WIDEST_LEAD))
    left = min(2 * game.turn_limit - game.turn - 1, _LAST_TURNS)
    slots[NUM_SLOTS - 3] = _R.ending + left * (2 * _WIDEST_LEAD + 1) + _WIDEST_LEAD + lead
    blocks = spirits = 0
    for side in (seat, 1 - seat):
        blocks = blocks * (_MOST_BLOCKS + 1) + min(size(game.blocked[side] & STAR), _MOST_BLOCKS)
        free = of_kind(game, side, SPIRIT) - 2 * size(game.blocks[side, SPIRIT] & STAR)
        spirits = spirits * (_MOST_SPIRITS + 1) + min(free, _MOST_SPIRITS)
    slots[NUM_SLOTS - 2], slots[NUM_SLOTS - 1] = _R.blocks + blocks, _R.spirits + spirits


@implements(clear_sums, _RECORD)
def _clear_sums(critic: Record) -> None:
    for seat in range(2):
        summed = critic.summed[seat]
        clear(summed.planes)
        clear(summed.dense)
        for slot in range(NUM_SLOTS):
            summed.slots[slot] = NO_ROW
        for unit in range(_WIDTH):
            critic.wide[seat, unit] = critic.first_bias[unit]


@rule
def _list_changes(inputs: Record, summed: Record, rows: Array, changes: Array) -> int:
    """List the rows of the first layer by which these inputs differ from those `summed`, and by how much."""
    count = 0
    for feature in range(NUM_DENSE):
        rows[count], changes[count] = NUM_ROWS + feature, inputs.dense[feature] - summed.dense[feature]
        count += changes[count] != 0
    for slot in range(NUM_SLOTS):
        rows[count], changes[count], rows[count + 1], changes[count + 1] = summed.slots[slot], -1, inputs.slots[slot], 1
        count += 2 * (summed.slots[slot] != inputs.slots[slot])
    for plane in range(NUM_PLANES):
        for triangle in members_of(inputs.planes[plane] ^ summed.planes[plane]):
            rows[count] = _R.pieces + plane * TRIANGLES + AS_SEEN[inputs.seat, triangle]
            changes[count] = 2 * contains(inputs.planes[plane], triangle) - 1
            count += 1
    for unused in range(count, count + 3):  # They are read in fours.
        rows[unused], changes[unused] = NO_ROW, 0
    return count


@implements(evaluate, _RECORD)
def _evaluate(critic: Record, game: Record, inputs: Record) -> float:
    _write_inputs(critic.reach, game, inputs)
    if game.over:
        return 0.0
    rows, changes, wide, narrow = critic.changed_rows, critic.changes, critic.wide[inputs.seat], critic.narrow
    first, second, zero = critic.first, critic.second, np.float32(0)
    # Taking several rows at a time spares most of the stores.
    for at in range(0, _list_changes(inputs, critic.summed[inputs.seat], rows, changes), 4):
        a, b, c, d = changes[at], changes[at + 1], changes[at + 2], changes[at + 3]
        p, q, r, s = (first[rows[at]], first[rows[at + 1]], first[rows[at + 2]], first[rows[at + 3]])
        for unit in range(_WIDTH):
            wide[unit] += a * p[unit] + b * q[unit] + c * r[unit] + d * s[unit]
    critic.summed[inputs.seat] = inputs
    for unit in range(_NARROW):
        narrow[unit] = critic.second_bias[unit]
    for at in range(0, _WIDTH, 4):
        a, b, c, d = max(wide[at], zero), max(wide[at + 1], zero), max(wide[at + 2], zero), max(wide[at + 3], zero)
        p, q, r, s = second[at], second[at + 1], second[at + 2], second[at + 3]
        for unit in range(_NARROW):
            narrow[unit] += a * p[unit] + b * q[unit] + c * r[unit] + d * s[unit]
    total = critic.last_bias + inputs.dense[MATERIAL]
    for unit in range(_NARROW):
        total += max(narrow[unit], zero) * critic.last[unit]
    return np.tanh(total)
