"""The scores of whole moves, from what a `BeliefNetwork` says of their two ends, and the logits of their actions."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...core.intrinsics import finder, members_of
from ...core.jit import Array, Record, inlined_rule, kernel, kernel_without_allocation
from ...core.rng import branch, quick_gumbel
from ...envs.dubh_solus.board import AS_SEEN, TRIANGLES
from ...envs.dubh_solus.features.by_action import MAX_ACTIONS
from ...envs.dubh_solus.features.by_move import FEATURES, MAX_PICKS
from ...envs.dubh_solus.record import FARMER, LAND, LANDING, NUM_ACTIONS
from .layers import apply, on_cpu
from .moves import insert_move, no_moves

SHARPNESS = 4  # It plays this much more sharply than it is trained, where it must keep exploring.
RANK = 4  # The length of an end's vector. A triangle has one for each kind to leave, to arrive and to convert.
_ARRIVING, _CONVERTING, _VECTORS = 4, 8 - FARMER, 10  # Where a kind's vectors are counted from, and their number.
_ILLEGAL = -1e4
# A landing this far below the best in logits is as good as never played; this far, it is lost in rounding their sum.
_UNLIKELY, _NEGLIGIBLE = 60, 20
_PICKS, _LANDINGS = FEATURES.starts.picks, FEATURES.starts.landings
_landings_above = finder(MAX_ACTIONS)
# A legal pick: its row of the batch, that row's turn, its action id, and the set of its landings.
_PICK = np.dtype([(name, np.int64) for name in ("position", "turn", "action", "landings")])


class ScoredMoves(NamedTuple):
    """The `MoveScores` of a `BeliefNetwork`: a row for each legal pick, in the order of the positions."""

    picks: Array
    scores: Tensor  # By landing.

    def best(self, games: Array, masks: Array, count: int, noise: float, keys: Array) -> Array:
        found = no_moves(len(games), count)
        _keep_best(games, masks, self.picks, on_cpu(self.scores.detach()), noise, keys, found)
        return found

    def action_logits(self, is_landing: Array) -> tuple[Tensor, Tensor]:
        """Return the logits of picks and of landings. A pick's is the log of the total probability of its moves."""
        picks, landings = apply(_ActionLogits, self.scores, self.picks, is_landing)
        return picks.log_softmax(dim=1), landings


def score_moves(ends: Tensor, features: Array, turns: Array) -> ScoredMoves:
    """Score the legal moves in each row of feature set 3, by its entry of `turns` in `ends`."""
    picks = _legal_picks(features, turns)
    return ScoredMoves(picks, apply(_Scores, ends, picks))


@kernel
def _legal_picks(features: Array, turns: Array) -> Array:
    picks, count = np.empty(len(features) * MAX_PICKS, _PICK), 0
    for position in range(len(features)):
        row = features[position]
        for place in range(MAX_PICKS):
            if 0 < row[_PICKS + place] * NUM_ACTIONS < LAND + 0.5:
                pick = picks[count]
                pick.position, pick.turn = position, turns[position]
                pick.action = max(round(row[_PICKS + place] * NUM_ACTIONS) - 1, 0)
                pick.landings = _landings_above(row[_LANDINGS + place * MAX_ACTIONS :], np.float32(0))
                count += pick.landings != 0
    return picks[:count]


class _Scores(torch.autograd.Function):
    """A move's score is one number for leaving, one for arriving, and the product of the rest of the two vectors."""

    @staticmethod
    def forward(context: Any, ends: Tensor, picks: Array) -> Tensor:
        context.ends, context.picks = on_cpu(ends.detach()).ravel(), picks
        scores = np.zeros((len(picks), MAX_ACTIONS), context.ends.dtype)
        _write_scores(context.ends, picks, scores)
        return torch.from_numpy(scores).to(ends.device)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        of_ends = np.zeros_like(context.ends)
        _add_gradients(context.ends, context.picks, on_cpu(gradient), of_ends)
        return torch.from_numpy(of_ends).view(-1, TRIANGLES, _VECTORS * RANK).to(gradient.device), None


@inlined_rule
def _leaving(pick: Record) -> int:
    """Return where a move's first vector starts in the flattened ends."""
    return _start(pick.turn, pick.action % TRIANGLES, pick.action // TRIANGLES)


@inlined_rule
def _arriving(pick: Record, landing: int) -> int:
    target, first = (landing, _ARRIVING) if landing < TRIANGLES else (landing - TRIANGLES, _CONVERTING)
    return _start(pick.turn, target, first + pick.action // TRIANGLES)


@inlined_rule
def _start(turn: int, triangle: int, vector: int) -> int:
    return ((turn * TRIANGLES + triangle) * _VECTORS + vector) * RANK


@inlined_rule
def _vector(ends: Array, start: int) -> tuple[float, float, float, float]:
    return ends[np.uint64(start)], ends[np.uint64(start + 1)], ends[np.uint64(start + 2)], ends[np.uint64(start + 3)]


@inlined_rule
def _add(ends: Array, start: int, scale: float, vector: tuple[float, float, float, float]) -> None:
    """Add a score's gradient with respect to one end, given the other."""
    ends[np.uint64(start)] += scale
    for unit in range(1, RANK):
        ends[np.uint64(start + unit)] += scale * vector[unit]


@kernel_without_allocation
def _write_scores(ends: Array, picks: Array, scores: Array) -> None:
    for row in range(len(picks)):
        pick, out = picks[row], scores[row]
        leaving = _vector(ends, _leaving(pick))
        for landing in members_of(pick.landings):
            arriving = _vector(ends, _arriving(pick, landing))
            product = leaving[1] * arriving[1] + leaving[2] * arriving[2] + leaving[3] * arriving[3]
            out[np.uint64(landing)] = leaving[0] + arriving[0] + product


@kernel_without_allocation
def _add_gradients(ends: Array, picks: Array, of_scores: Array, of_ends: Array) -> None:
    for row in range(len(picks)):
        pick, origin = picks[row], _leaving(picks[row])
        leaving = _vector(ends, origin)
        for landing in members_of(pick.landings):
            of_score = of_scores[row, np.uint64(landing)]
            if of_score != 0:
                target = _arriving(pick, landing)
                _add(of_ends, origin, of_score, _vector(ends, target))
                _add(of_ends, target, of_score, leaving)


class _ActionLogits(torch.autograd.Function):
    """A landing's logit is its move's sharpened score, and a pick's is the log-sum-exp of those."""

    @staticmethod
    def forward(context: Any, scores: Tensor, picks: Array, is_landing: Array) -> tuple[Tensor, Tensor]:
        given, rows = on_cpu(scores.detach()), len(is_landing)
        context.saved = picks, is_landing, (probs := np.zeros_like(given))
        of_picks, of_landings = np.full((rows, LAND), _ILLEGAL, given.dtype), np.zeros((rows, MAX_ACTIONS), given.dtype)
        _write_logits(given, picks, is_landing, probs, of_picks, of_landings)
        return torch.from_numpy(of_picks).to(scores.device), torch.from_numpy(of_landings).to(scores.device)

    @staticmethod
    def backward(context: Any, of_picks: Tensor, of_landings: Tensor) -> tuple[Tensor, None, None]:
        picks, is_landing, probs = context.saved
        of_scores = _logits_gradient(picks, is_landing, probs, on_cpu(of_picks), on_cpu(of_landings))
        return torch.from_numpy(of_scores).to(of_picks.device), None, None


@kernel_without_allocation
def _write_logits(scores: Array, picks: Array, is_landing: Array, probs: Array, totals: Array, logits: Array) -> None:
    for row in range(len(picks)):
        pick, best, total = picks[row], np.float32(-np.inf), 0.0
        for landing in members_of(pick.landings):
            best = max(best, scores[row, np.uint64(landing)])
        for landing in members_of(pick.landings):
            logit = max(np.float32(SHARPNESS) * (scores[row, np.uint64(landing)] - best), np.float32(-_UNLIKELY))
            if is_landing[pick.position]:
                logits[pick.position, landing] = logit
            if logit > -_NEGLIGIBLE:
                probs[row, np.uint64(landing)] = prob = np.exp(logit)
                total += prob
        share = probs.dtype.type(1 / total)
        for landing in range(MAX_ACTIONS):
            probs[row, landing] *= share
        totals[pick.position, pick.action] = SHARPNESS * best + np.log(total)


@kernel
def _logits_gradient(picks: Array, is_landing: Array, probs: Array, of_picks: Array, of_landings: Array) -> Array:
    out = np.empty_like(probs)
    for row in range(len(picks)):
        position = picks[row].position
        of_pick, is_made = of_picks[position, picks[row].action], np.float32(is_landing[position])
        for landing in range(MAX_ACTIONS):
            of_logit = of_pick * probs[row, landing] + is_made * of_landings[position, landing]
            out[row, landing] = np.float32(SHARPNESS) * of_logit
    return out


@kernel
def _keep_best(
    games: Array, masks: Array, picks: Array, scores: Array, noise: float, keys: Array, found: Array
) -> None:
    width, count = found.shape[1] - 1, 0
    for row in range(len(picks)):
        position, pick = picks[row].position, picks[row].action
        game, beam, as_true = games[position], found[position], AS_SEEN[games[position].player]
        count = count if position == picks[row - 1].position else 0
        for landing in members_of(picks[row].landings):
            action = LAND + landing if game.phase == LANDING else pick
            if not masks[position, action]:  # A mask may offer less than the rules do.
                continue
            value = scores[row, landing] + noise * quick_gumbel(branch(keys[position], pick * MAX_ACTIONS + landing))
            if count < width or value > beam[count - 1].value:
                option, count = insert_move(beam, count, width, value), min(count + 1, width)
                option.kind, option.origin = pick // TRIANGLES, as_true[pick % TRIANGLES]
                option.target, option.convert = as_true[landing % TRIANGLES], landing >= TRIANGLES
                option.action, option.places[0] = action, row * MAX_ACTIONS + landing
