"""Critics: the value of a position with both hands known. Torch trains one, and a compiled copy serves the search.

Each reads dense features, mostly counts of triangles, and sums rows of a table for sparse ones. In every pair the side
to move comes first. The rows of `CountCritic` say what stands where, and both hands.
"""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ...core.intrinsics import members_of, size
from ...core.jit import Array, Record, aligned_record, rule
from ...envs.dubh_solus.board import AS_SEEN, HEPTAGON, STAR, TRIANGLES
from ...envs.dubh_solus.features.prospects import hunted, reach_of, reach_of_kinds, singles, spare, urgency
from ...envs.dubh_solus.movement import FREE, open_ground, steps_allowed
from ...envs.dubh_solus.record import COUNT, FARMER, PIECES_PER_SIDE, SAILOR, mover, of_kind, plays_as_bright, star_held
from ...envs.layout import Field, Layout
from .lookahead import HEURISTIC_WEIGHTS, fill_beam, implements, leaf_value, promising_moves
from .search import SearchSettings

_BY_KIND = Layout(
    singles=Field((), 7, "star triangles where one stands outside a block"),
    blocks=Field((), 7, "its blocks on the star"),
    spare=Field((), 7, "pieces that the star's blocks and singles do not need"),
    exposed=Field((2,), 7, "singles that can be captured, on the star and off it"),
    undefended=Field((), 1, "no spare spirit or genius covers one of those on the star"),
    can_block=Field((2,), 1, "a spare piece can make a block on the star; on the heptagon"),
    can_gain=Field((2,), 1, "a spare piece can take an empty star triangle; a safe one"),
    can_capture=Field((2,), 1, "a spare piece can capture on the star; and not be captured in turn"),
    mobility=Field((), 7, "star triangles that spare pieces can land on"),
    waiting=Field((), 7, "pieces in the waiting line"),
)
_BY_SIDE = Layout(
    kinds=Field((4, _BY_KIND.size), 7, "`_BY_KIND`"),
    held=Field((2,), 7, "triangles held on the star; on the heptagon"),
    blocked=Field((2,), 7, "blocks on the star; on the heptagon"),
    exposed=Field((2,), 7, "star triangles that can be captured; whether there is one"),
    can_return=Field((), 1, "a waiting piece can be brought back"),
    urgency=Field((2,), 7, "how near the first waiting piece is to being lost; the sum over all"),
    can_gain=Field((), 1, "some spare piece can take an empty star triangle"),
    bright=Field((), 1, "it plays by Bright's rules"),
    turned=Field((), 7, "triangles where it has a turned piece"),
)
DENSE = Layout(
    sides=Field((2, _BY_SIDE.size), 7, "`_BY_SIDE`"),
    material=Field((), 4, "the lead in star triangles, blocks and pieces", low=-4),
    lead=Field((2,), 7, "the lead in star triangles, and the same weighted by the end's nearness", low=-7),
    time=Field((4,), 1, "turns left, on several scales"),
    moves_last=Field((), 1, "the side to move has the last turn"),
)
_K, _S, _D = _BY_KIND.starts, _BY_SIDE.starts, DENSE.starts
_KIND_SIZE, _SIDE_SIZE = _BY_KIND.size, _BY_SIDE.size
NUM_DENSE, MATERIAL = DENSE.size, DENSE.starts.material
_FULL_GAME = 120  # Turns of both sides. Any more to come look the same as that.
_MARGIN_SHARE, _WIDE_MARGIN = 0.4, 8


def compiled_type(rows: int, width: int, narrow: int, inputs: np.dtype[Any], own: list[Any]) -> np.dtype[Any]:
    """Return the dtype of a compiled critic. The weights come first, so that each row of them is whole cache lines."""
    layers = {"first": (rows + NUM_DENSE, width), "first_bias": width, "second": (width, narrow), "second_bias": narrow}
    layers |= {"last": narrow, "wide": (2, width), "narrow": narrow}  # The last two are working room.
    numbers = [("last_bias", np.float64), ("lead_weight", np.float64)]  # Only a search sets the second.
    return np.dtype(
        [*((name, np.float32, shape) for name, shape in layers.items()), *numbers, ("inputs", inputs), *own]
    )


class Critic(nn.Module):
    """A value network. For its `record` a subclass implements `evaluate`, `clear_sums` and the rules of `lookahead`."""

    record: ClassVar[np.dtype[Any]]
    row_scale: ClassVar[float]  # Rows are many and rare, so they are made to learn more slowly than dense weights.
    rows: Any

    def __init__(self) -> None:
        super().__init__()
        width, narrow = self.record["second"].shape
        self.first, self.second, self.last = nn.Linear(NUM_DENSE, width), nn.Linear(width, narrow), nn.Linear(narrow, 1)
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, inputs: Array) -> Tensor:
        """Return the value for the side to move, from -1 to 1, of an array of the inputs that `evaluate` wrote."""
        dense = torch.from_numpy(inputs["dense"].copy()).to(self.rows.device)
        wide = self.first(dense).add_(self.sum_rows(inputs), alpha=self.row_scale).relu_()
        # With the material added, an untrained critic plays sensibly from the first game.
        return (self.last(self.second(wide).relu_())[:, 0] + dense[:, MATERIAL]).tanh()

    def sum_rows(self, inputs: Array) -> Tensor:
        raise NotImplementedError

    def compiled(self) -> Array:
        """Return the weights as an array of one `record`."""
        critic = aligned_record(self.record)
        weights = {name: each.cpu().numpy() for name, each in self.state_dict().items()}
        np.multiply(self.rows.detach().cpu().numpy(), self.row_scale, out=critic["first"][0, : len(self.rows)])
        critic["first"][0, -NUM_DENSE:] = weights["first.weight"].T
        critic["second"], critic["last"] = weights["second.weight"].T, weights["last.weight"]
        for layer in ("first", "second", "last"):
            critic[f"{layer}_bias"] = weights[f"{layer}.bias"]
        return critic


def evaluate(critic: Record, game: Record, inputs: Record) -> float:
    """Write the `inputs` of a position at the start of a turn, and return what `forward` would, or 0 if it is over."""
    raise NotImplementedError


def clear_sums(critic: Record) -> None:
    """Forget the positions valued before, whose rounding would otherwise carry over into a new search."""
    raise NotImplementedError


def critics_value(critic: Record, game: Record, side: int) -> float:
    """Return a position's value for `side`. This is the `leaf_value` of every critic."""
    sign = 1 if side == mover(game) else -1
    value = evaluate(critic, game, critic.inputs) * sign
    if game.over:
        value = _final_value(game, side)
    if critic.lead_weight:
        # Near -1 the critic rates all moves alike, but a weaker opponent may still throw such a game away.
        value += critic.lead_weight * (np.arctanh(0.999 * value) + sign * critic.inputs.dense[MATERIAL])
    return value


@rule
def _final_value(game: Record, side: int) -> float:
    """Value a finished game. The margin counts too, so that there is something to learn from a lopsided one."""
    margin = (star_held(game, side) - star_held(game, 1 - side)) / _WIDE_MARGIN
    if game.ending != COUNT or abs(margin) > 1:
        margin = game.outcome[side]
    return (1 - _MARGIN_SHARE) * game.outcome[side] + _MARGIN_SHARE * margin


@rule
def write_dense(game: Record, by_any: Any, by_spare: Any, out: Array) -> None:
    """Write `DENSE`, given what any piece can reach and what a spare one can, both by side and kind."""
    side = mover(game)
    material = _write_side(game, side, by_spare[side], by_any[1 - side], out, 0)
    material -= _write_side(game, 1 - side, by_spare[1 - side], by_any[side], out, _SIDE_SIZE)
    lead = star_held(game, side) - star_held(game, 1 - side)
    left = min(2 * game.turn_limit - game.turn, _FULL_GAME)
    out[_D.material], out[_D.lead], out[_D.lead + 1] = material / 10, lead / 4, lead / (left + 1) ** 0.5
    out[_D.time], out[_D.time + 1] = left / _FULL_GAME, 1 / left
    out[_D.time + 2], out[_D.time + 3] = max(1 - left / 30, 0.0), max(1 - left / 8, 0.0)
    out[_D.moves_last] = side


@rule
def _write_side(game: Record, side: int, by_spare: Any, opposing: Any, out: Array, start: int) -> float:
    """Write `_BY_SIDE`, and return the side's material."""
    held, blocked, prey = game.held[side], game.blocked[side], game.held[1 - side]
    capturable = gainable = entering = spare_reach = pieces = 0
    for kind in range(4):
        capturable |= opposing[kind] & open_ground(game, 1 - side, kind) & held
    for kind in range(4):
        at, origins, danger = start + kind * _KIND_SIZE, spare(game, side, kind), hunted(opposing, kind)
        targets = by_spare[kind] & open_ground(game, side, kind)
        lone, empty = singles(game, side, kind), STAR & ~held & ~prey
        count = of_kind(game, side, kind)
        blocks = size(game.blocks[side, kind] & STAR)
        out[at + _K.singles], out[at + _K.blocks] = size(lone & STAR) / 2, blocks / 2
        out[at + _K.spare] = (count - 2 * blocks - size(lone & STAR)) / 4
        out[at + _K.exposed] = size(lone & capturable & STAR) / 2
        out[at + _K.exposed + 1] = size(lone & capturable & ~STAR) / 2
        pairable = targets & lone & ~origins
        out[at + _K.can_block], out[at + _K.can_block + 1] = pairable & STAR != 0, pairable & HEPTAGON != 0
        out[at + _K.can_gain], out[at + _K.can_gain + 1] = targets & empty != 0, targets & empty & ~danger != 0
        out[at + _K.can_capture] = targets & prey & STAR != 0
        out[at + _K.can_capture + 1] = targets & prey & STAR & ~danger != 0
        out[at + _K.mobility], out[at + _K.waiting] = size(targets & STAR & ~blocked) / 8, 0
        spare_reach |= targets if kind < FARMER else 0
        gainable |= targets & empty
        entering |= targets * (origins & ~HEPTAGON != 0)
        pieces += count
    for kind in range(4):
        undefended = singles(game, side, kind) & capturable & STAR & ~spare_reach
        out[start + kind * _KIND_SIZE + _K.undefended] = undefended != 0
    urgencies = 0.0
    for place in range(game.waiting[side]):
        out[start + game.line[side, place] * _KIND_SIZE + _K.waiting] += 0.5
        urgencies += urgency(game, side, place)
    out[start + _S.held], out[start + _S.held + 1] = size(held & STAR) / 8, size(held & HEPTAGON) / 4
    out[start + _S.blocked], out[start + _S.blocked + 1] = size(blocked & STAR) / 4, size(blocked & HEPTAGON) / 2
    out[start + _S.exposed], out[start + _S.exposed + 1] = size(capturable & STAR) / 2, capturable & STAR != 0
    out[start + _S.can_return] = game.waiting[side] > 0 and entering & HEPTAGON & ~prey != 0
    out[start + _S.urgency] = urgency(game, side, 0)
    out[start + _S.urgency + 1], out[start + _S.can_gain] = urgencies / 2, gainable != 0
    out[start + _S.bright] = plays_as_bright(game, side)
    out[start + _S.turned] = size((game.turned_at[FARMER] | game.turned_at[SAILOR]) & held)
    return 0.7 * size(held & STAR) + 0.3 * size(blocked & STAR) + 0.2 * pieces


_SPARSE = Layout(
    pieces=Field((2, 4, 2, TRIANGLES), 1, "one piece of each side and kind stands here; more do"),
    steps=Field((2, 4, FREE), 1, "how far each side's kinds may go"),
)
_NO_ROW, _STEPS_START = _SPARSE.size, _SPARSE.starts.steps
_MOST_SPARSE = 2 * PIECES_PER_SIDE + 8 + 4  # With room to be read in pairs. `_NO_ROW` fills the rest.
_INPUTS = np.dtype([("num_sparse", np.int64), ("dense", np.float32, NUM_DENSE), ("sparse", np.int16, _MOST_SPARSE)])
_WIDTH, _NARROW = 48, 16


class CountCritic(Critic):
    """The critic of `MoveNetwork`. It tries the moves that `search` would."""

    record, row_scale = compiled_type(_NO_ROW + 1, _WIDTH, _NARROW, _INPUTS, HEURISTIC_WEIGHTS.descr), 0.25
    rows = property(lambda self: self.by_mark)  # That is their name in checkpoints.

    def __init__(self) -> None:
        super().__init__()
        self.by_mark = nn.Parameter(torch.zeros(_NO_ROW, _WIDTH))

    def sum_rows(self, inputs: Array) -> Tensor:
        sparse = torch.from_numpy(inputs["sparse"].astype(np.int64)).to(self.rows.device)
        return self.rows.new_zeros(len(sparse), _NO_ROW + 1).scatter_(1, sparse, 1.0)[:, :_NO_ROW] @ self.rows

    def compiled(self) -> Array:
        critic = super().compiled()
        critic[list(HEURISTIC_WEIGHTS.names or ())] = SearchSettings().weights()
        return critic


implements(leaf_value, CountCritic.record)(critics_value)
implements(fill_beam, CountCritic.record)(promising_moves)
implements(clear_sums, CountCritic.record)(lambda critic: None)


@rule
def _write_inputs(game: Record, inputs: Record) -> None:
    by_any = reach_of_kinds(game, 0), reach_of_kinds(game, 1)
    write_dense(game, by_any, (_reach_of_spare(game, 0), _reach_of_spare(game, 1)), inputs.dense)
    seat, sparse, count = mover(game), inputs.sparse, 0
    for group in range(8):
        side, kind = seat ^ group // 4, group % 4
        for triangle in members_of(game.pieces[side, kind]):
            is_block = game.blocks[side, kind] >> triangle & 1
            sparse[count] = (2 * group + is_block) * TRIANGLES + AS_SEEN[seat, triangle]
            count += 1
        sparse[count] = _STEPS_START + group * FREE + steps_allowed(game, side, kind) - 1
        count += 1
    inputs.num_sparse = count
    for unused in range(count, _MOST_SPARSE):
        sparse[unused] = _NO_ROW


@rule
def _reach_of_spare(game: Record, side: int) -> tuple[int, int, int, int]:
    return (
        reach_of(game, side, 0, spare(game, side, 0)),
        reach_of(game, side, 1, spare(game, side, 1)),
        reach_of(game, side, 2, spare(game, side, 2)),
        reach_of(game, side, 3, spare(game, side, 3)),
    )


@implements(evaluate, CountCritic.record)
def _evaluate(critic: Record, game: Record, inputs: Record) -> float:
    _write_inputs(game, inputs)
    if game.over:
        return 0.0
    wide, narrow, dense, rows = critic.wide[0], critic.narrow, inputs.dense, critic.first[_NO_ROW + 1 :]
    for unit in range(_WIDTH):
        wide[unit] = critic.first_bias[unit]
    # Taking several rows at a time spares most of the stores.
    for at in range(0, NUM_DENSE, 4):
        a, b, c, d = dense[at], dense[at + 1], dense[at + 2], dense[at + 3]
        for unit in range(_WIDTH):
            wide[unit] += a * rows[at, unit] + b * rows[at + 1, unit] + c * rows[at + 2, unit] + d * rows[at + 3, unit]
    for at in range(0, inputs.num_sparse, 2):
        one, other = critic.first[inputs.sparse[at]], critic.first[inputs.sparse[at + 1]]
        for unit in range(_WIDTH):
            wide[unit] += one[unit] + other[unit]
    for unit in range(_NARROW):
        narrow[unit] = critic.second_bias[unit]
    for at in range(0, _WIDTH, 2):
        a, b = max(wide[at], np.float32(0)), max(wide[at + 1], np.float32(0))
        for unit in range(_NARROW):
            narrow[unit] += a * critic.second[at, unit] + b * critic.second[at + 1, unit]
    total = critic.last_bias + dense[MATERIAL]
    for unit in range(_NARROW):
        total += max(narrow[unit], np.float32(0)) * critic.last[unit]
    return np.tanh(total)
