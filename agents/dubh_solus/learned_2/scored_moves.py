"""The network's scores of whole moves, and the best of them as a beam."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from ....core.jit import Array, Record, rule
from ....core.rng import branch, quick_gumbel
from ....envs.dubh_solus.action_features import MAX_ACTIONS
from ....envs.dubh_solus.board import AS_SEEN, TRIANGLES
from ..moves import insert_move

# The first row of each position and one past the last, then the picks, the scores, and which moves are legal.
MoveArrays = tuple[Array, Array, Array, Array]


class ScoredMoves(NamedTuple):
    """A row for each legal pick, in the order of the positions."""

    positions: Tensor
    picks: Tensor  # Action ids.
    scores: Tensor  # By landing.
    legal: Tensor

    def as_arrays(self, count: int) -> MoveArrays:
        """For kernels, given the number of positions."""
        positions, picks, scores, legal = (np.ascontiguousarray(each.detach().cpu().numpy()) for each in self)
        return np.searchsorted(positions, np.arange(count + 1)), picks, scores, legal


@rule
def best_scored(game: Record, position: int, moves: MoveArrays, noise: float, key: np.uint64, beam: Array) -> int:
    """Fill `beam`, best first, and return the number of moves. Each one's `action` is its place among the scores.

    With Gumbel noise added, the best few are a sample without replacement.
    """
    starts, picks, scores, legal = moves
    seat, count = game.player, 0
    for row in range(starts[position], starts[position + 1]):
        kind, origin = picks[row] // TRIANGLES, AS_SEEN[seat, picks[row] % TRIANGLES]
        for landing in range(MAX_ACTIONS):
            if not legal[row, landing]:
                continue
            value = scores[row, landing] + noise * quick_gumbel(branch(key, picks[row] * MAX_ACTIONS + landing))
            if count < len(beam) or value > beam[count - 1].value:
                option = insert_move(beam, count, len(beam), value)
                option.kind, option.origin, option.target = kind, origin, AS_SEEN[seat, landing % TRIANGLES]
                option.convert, option.action = landing >= TRIANGLES, row * MAX_ACTIONS + landing
                count = min(count + 1, len(beam))
    return count
