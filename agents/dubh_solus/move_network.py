"""The network `moves`: a policy over whole moves, on feature set 1 and a few more, with the critic that teaches it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...core.intrinsics import members_of
from ...core.jit import Array, Record, kernel, rule
from ...core.rng import branch, uniform
from ...envs.dubh_solus.board import AS_SEEN, STAR, TRIANGLES
from ...envs.dubh_solus.cards import HAND_SIZE
from ...envs.dubh_solus.features.by_triangle import FEATURES, GLOBAL_FEATURES, TRIANGLE_FEATURES
from ...envs.dubh_solus.features.prospects import posts, singles, spare
from ...envs.dubh_solus.movement import barriers, landings, open_ground, reach, steps_for
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ANSWERING, PASS, PICKING, mover
from ...envs.dubh_solus.view import OBSERVATION
from ...envs.game import Game
from ...envs.layout import Field, Layout
from ..network_base import Network, NetworkSettings
from .critic import CountCritic
from .moves import MAX_MOVES, SCORED_MOVE, keep_best, list_moves, no_moves, positions
from .search import NO_QUESTION, best_questions

# For judging what a piece gives up by leaving and gains by arriving.
MOVE_FEATURES = Layout(
    spare=Field((4,), 1, "an own piece of each kind can leave here at no cost on the star"),
    blocks=Field((2, 4), 1, "each side has a block of each kind here"),
    spare_reach=Field((4,), 1, "a spare piece of each kind can land here"),
    double_reach=Field((4,), 1, "two own pieces of each kind can"),
    attacks=Field((4,), 1, "from here an own piece of each kind could capture on the star"),
    supports=Field((4,), 1, "it could make a block on the star"),
    approaches=Field((4,), 1, "it could take an empty star triangle"),
    opposing_spare_reach=Field((4,), 1, "the probability that a spare opposing piece of each kind can get here"),
    opposing_spare=Field((), 1, "a spare opposing piece stands here"),
    attacker=Field((), 1, "the probability that an opposing piece here can capture on the star"),
    opposing_block=Field((), 1, "the probability that the opponent can make a block here"),
)
_F, _BELIEF, _COUNTS = MOVE_FEATURES.starts, GLOBAL_FEATURES.starts.belief, HAND_SIZE + 1
_COLUMNS = MOVE_FEATURES.size
# A move's logit is the sum of two scores: one for leaving its origin, and one for arriving on its target.
LEAVE, ARRIVE, ARRIVE_CONVERTED, SCORES = 0, 4, 6, 10  # To each of the first three the kind is added.
_CONTEXT = 128
_SHARPNESS = 4  # A soft policy learns better, and a sharp one plays better.
_ROWS_AT_ONCE = 128  # More would spill from the processor's cache.


class MoveNetwork(Network):
    is_actor_critic = False
    unsupported = ("belief_head", "blank", "gru_size")

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        width, depth = settings.width, settings.depth
        self.embed = nn.Linear(TRIANGLE_FEATURES.size + MOVE_FEATURES.size, width, bias=False)
        self.place = nn.Parameter(torch.zeros(TRIANGLES, width))
        self.context, self.shift = nn.Linear(GLOBAL_FEATURES.size, _CONTEXT), nn.Linear(_CONTEXT, width)
        self.own = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(depth - 1))
        self.overall = nn.ModuleList(nn.Linear(width + _CONTEXT, width) for _ in range(depth - 1))
        self.worth = nn.Parameter(torch.empty(width, SCORES))
        self.worth_here = nn.Linear(_CONTEXT, width * SCORES, bias=False)
        for weights, gain in ((self.embed.weight, 1.0), (self.worth, 0.01), (self.worth_here.weight, 0.01)):
            nn.init.orthogonal_(weights, gain)
        self.critic = CountCritic()

    def forward(self, planes: Tensor, overall: Tensor) -> Tensor:
        """Return the scores, by [row, triangle, score]."""
        context = self.context(overall).relu_()
        triangles = (self.embed(planes) + self.shift(context)[:, None]).add_(self.place).relu_()
        for own, whole in zip(self.own, self.overall, strict=True):
            board = whole(torch.cat([triangles.mean(1), context], 1))
            triangles = triangles + (own(triangles) + board[:, None]).relu_()
        # The hands, the score and the clock decide what each of a triangle's features is worth.
        return torch.bmm(triangles, self.worth + 0.1 * self.worth_here(context).unflatten(1, (-1, SCORES)))

    def logits(self, game: Game, observations: Array) -> Tensor:
        """Return each triangle's scores at the turn's start, flattened. So a pick and its landing agree."""
        unpicked, device = observations.copy(), self.place.device
        for field in ("picked_kind", "picked_triangle", "question", "phase"):
            unpicked[:, OBSERVATION[field]] = 0
        unpicked[:, OBSERVATION.starts.phase + PICKING] = 1
        shared = game.features(unpicked)
        overall = np.ascontiguousarray(FEATURES.read(shared, "globals"))
        planes = np.concatenate([FEATURES.read(shared, "triangles"), _move_features(positions(unpicked), overall)], 2)
        return self(torch.from_numpy(planes).to(device), torch.from_numpy(overall).to(device)).flatten(1)

    def action_weights(self, game: Game, observations: Array, masks: Array) -> Array:
        """Weigh the moves by their scores. Questions and free answers are as `search` makes them."""
        weights, scores = np.zeros(masks.shape), self.scores(game, observations).numpy() * _SHARPNESS
        _sum_by_action(positions(observations), masks, scores, np.zeros(MAX_MOVES, SCORED_MOVE), weights)
        asking = (questions := best_questions(observations, masks)) != NO_QUESTION
        weights[asking] = np.eye(masks.shape[1])[questions[asking]]
        return weights * masks

    @torch.no_grad()
    def scores(self, game: Game, observations: Array) -> Tensor:
        """Return the `logits` on the CPU, without gradients."""
        parts = (observations[first : first + _ROWS_AT_ONCE] for first in range(0, len(observations), _ROWS_AT_ONCE))
        return torch.cat([self.logits(game, part) for part in parts]).cpu()


class TriangleScores(NamedTuple):
    """The `MoveScores` that are a `MoveNetwork`'s logits."""

    scores: Tensor

    def best(self, games: Array, masks: Array, count: int, noise: float, keys: Array) -> Array:
        found, scores = no_moves(len(games), count), self.scores.detach().cpu().numpy()
        _keep_best(games, masks, scores, noise, keys, np.zeros(MAX_MOVES, SCORED_MOVE), found)
        return found


@rule
def _list_scored(games: Array, row: int, masks: Array, scores: Array, moves: Array) -> int:
    """List one row's moves, with each move's logit as its value."""
    count, as_seen = list_moves(games[row], masks[row], moves), AS_SEEN[games[row].player]
    for option in moves[:count]:
        leaving = as_seen[option.origin] * SCORES + LEAVE + option.kind
        arriving = as_seen[option.target] * SCORES + (ARRIVE_CONVERTED if option.convert else ARRIVE) + option.kind
        option.value = scores[row, leaving] + scores[row, arriving]
        option.places[0], option.places[1] = row * scores.shape[1] + leaving, row * scores.shape[1] + arriving
    return count


@kernel
def _keep_best(
    games: Array, masks: Array, scores: Array, noise: float, keys: Array, moves: Array, found: Array
) -> None:
    for row in range(len(games)):
        count = _list_scored(games, row, masks, scores, moves)
        for index in range(count if noise else 0):
            moves[index].value -= noise * np.log(-np.log(uniform(branch(keys[row], index)) + 1e-300))
        for index in range(keep_best(moves, count, found.shape[1] - 1)):
            found[row, index] = moves[index]


@kernel
def _sum_by_action(games: Array, masks: Array, scores: Array, moves: Array, weights: Array) -> None:
    for row in range(len(games)):
        if games[row].phase == ANSWERING:
            weights[row, ANSWER_NO] = weights[row, ANSWER_YES] = 1
            continue
        count, top = _list_scored(games, row, masks, scores, moves), -np.inf
        weights[row, PASS] = count == 0
        for index in range(count):
            top = max(top, moves[index].value)
        for index in range(count):
            weights[row, moves[index].action] += np.exp(moves[index].value - top)


@kernel
def _move_features(games: Array, overall: Array) -> Array:
    """Return the side to move's `MOVE_FEATURES` by [game, triangle]. Its `GLOBAL_FEATURES` give the belief."""
    planes = np.zeros((len(games), TRIANGLES, _COLUMNS), np.float32)
    for row in range(len(games)):
        for kind in range(4):
            _write_own(games[row], mover(games[row]), kind, planes[row])
            _write_opposing(games[row], mover(games[row]), kind, overall[row], planes[row])
    return planes


@rule
def _paint(planes: Array, seat: int, feature: int, triangles: int, value: float = 1.0) -> None:
    """Add `value` to one feature of each of these triangles. `planes` is [triangle as this seat sees it, feature]."""
    for triangle in members_of(triangles):
        planes[AS_SEEN[seat, triangle], feature] += value


@rule
def _write_own(game: Record, seat: int, kind: int, planes: Array) -> None:
    free = spare(game, seat, kind)
    once = twice = by_spare = 0
    for origin in members_of(game.pieces[seat, kind]):
        targets = landings(game, seat, kind, origin)
        twice |= targets if game.count[seat, kind, origin] > 1 else targets & once
        once |= targets
        by_spare |= targets * (free >> origin & 1)
    _paint(planes, seat, _F.spare + kind, free)
    _paint(planes, seat, _F.blocks + kind, game.blocks[seat, kind])
    _paint(planes, seat, _F.spare_reach + kind, by_spare)
    _paint(planes, seat, _F.double_reach + kind, twice)
    attacks, supports, approaches = posts(game, seat, kind)
    _paint(planes, seat, _F.attacks + kind, attacks)
    _paint(planes, seat, _F.supports + kind, supports)
    _paint(planes, seat, _F.approaches + kind, approaches)


@rule
def _write_opposing(game: Record, seat: int, kind: int, overall: Array, planes: Array) -> None:
    side = 1 - seat
    free, barred = spare(game, side, kind), barriers(game, side, kind)
    prey = game.held[seat] & open_ground(game, side, kind) & STAR
    _paint(planes, seat, _F.blocks + 4 + kind, game.blocks[side, kind])
    _paint(planes, seat, _F.opposing_spare, free)
    for cards in range(_COUNTS):
        prob, steps = np.float64(overall[_BELIEF + kind * _COUNTS + cards]), steps_for(game, kind, cards)
        if prob:
            reached = reach(kind, free, barred, steps)
            _paint(planes, seat, _F.opposing_spare_reach + kind, reached, prob)
            _paint(planes, seat, _F.opposing_block, reached & singles(game, side, kind) & ~free, prob)
            _paint(planes, seat, _F.attacker, reach(kind, prey, barred, steps) & game.pieces[side, kind], prob)
