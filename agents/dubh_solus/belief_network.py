"""The default actor-critic for feature set 3. It scores whole moves under a belief that it learns, and it talks."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...core.jit import Array, kernel
from ...core.rng import branch, quick_gumbel
from ...envs.dubh_solus.board import AS_SEEN, HEPTAGON_SIZE, STAR_SIZE, TRIANGLES
from ...envs.dubh_solus.cards import HANDS, NUM_HANDS
from ...envs.dubh_solus.features.by_action import GLOBAL_FEATURES, MAX_ACTIONS
from ...envs.dubh_solus.features.by_move import (
    EVIDENCE_FEATURES,
    FEATURES,
    KINDS_OF_RANGES,
    MAX_PICKS,
    MOVE_PLANES,
    RANGES,
)
from ...envs.dubh_solus.movement import FREE
from ...envs.dubh_solus.record import FARMER, LAND, LANDING, NUM_ACTIONS, NUM_QUESTIONS
from ...envs.game import Game
from ..network_base import Network, NetworkSettings, Outputs, hidden_layer, masked_log_softmax, output_layer
from ..neural import hand_log_probs
from .action_network import ScaledLinear
from .moves import insert_move, no_moves
from .pattern_critic import PatternCritic
from .search import TRUE_ANSWERS

# The cards and answers, and the position apart from the step within a turn. So a pick and its landing agree.
_WITHIN_A_TURN = ("phase", "to_act", "picked_kind", "picked", "question", "true_answer")
_OF_THE_TURN = np.r_[tuple(span for name, span in GLOBAL_FEATURES.items() if name not in _WITHIN_A_TURN)]
_OF_THE_TURN += FEATURES.starts.globals
_PLANES = np.r_[MOVE_PLANES["opposing"], MOVE_PLANES["last_move"]]
_BELIEF_COLUMNS = np.r_[
    _OF_THE_TURN, FEATURES["evidence"], (np.arange(TRIANGLES)[:, None] * MOVE_PLANES.size + _PLANES).ravel()
]
# [hand, kind, k]: whether it lets that kind go as far as a range of k sixths asks. Nothing can for k = 0.
_ALLOWS = np.where(HANDS == 0, FREE, HANDS)[:, :, None] > FREE - np.arange(FREE + 1)
_READ = ("seat", "phase", "hand", "question", "true_answer", "answers", "asked", "stops_left", "time", "options")
_TALK_COLUMNS = np.r_[
    np.r_[tuple(GLOBAL_FEATURES[name] for name in _READ)] + FEATURES.starts.globals,
    np.r_[EVIDENCE_FEATURES["turns"]] + FEATURES.starts.evidence,
]
_TRUE_ANSWER = FEATURES.starts.globals + GLOBAL_FEATURES.starts.true_answer
SHARPNESS = 4  # It plays this much more sharply than it is trained, where it must keep exploring.
_UNLIKELY = 60  # A move this far below the best in logits is as good as never played, and `exp` is slow further down.
_CONTEXT, _RANK, _BELIEF_WIDTH, _TALK_WIDTH = 128, 4, 128, 64
_IS_LANDING = FEATURES.starts.globals + GLOBAL_FEATURES.starts.phase + LANDING


def prior_of(features: Tensor) -> Tensor:
    return features[:, FEATURES["evidence"]][:, EVIDENCE_FEATURES["prior"]]


class BeliefHead(nn.Module):
    """Predicts the opposing hand from the talk, where the opponent has moved, and what it has left undone."""

    columns: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("columns", torch.from_numpy(_BELIEF_COLUMNS), persistent=False)
        self.first = ScaledLinear(hidden_layer(len(_BELIEF_COLUMNS), _BELIEF_WIDTH), 0.2)
        self.second = ScaledLinear(hidden_layer(_BELIEF_WIDTH, _BELIEF_WIDTH), 0.3)
        self.last = ScaledLinear(output_layer(nn.Linear(_BELIEF_WIDTH, NUM_HANDS)), 0.5)

    def forward(self, features: Tensor) -> Tensor:
        """Logits to add to the log of the prior."""
        return self.last(self.second(self.first(features.index_select(1, self.columns)).relu_()).relu_())


class TalkHead(nn.Module):
    """Chooses a question or none, and an answer."""

    columns: Tensor
    true_answers: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("columns", torch.from_numpy(_TALK_COLUMNS), persistent=False)
        self.register_buffer("true_answers", torch.from_numpy(TRUE_ANSWERS).float(), persistent=False)
        self.hidden = ScaledLinear(hidden_layer(len(_TALK_COLUMNS) + 2 * NUM_QUESTIONS, _TALK_WIDTH), 0.3)
        self.by_question = ScaledLinear(output_layer(nn.Linear(_TALK_WIDTH, NUM_QUESTIONS)), 0.3)
        self.leanings = output_layer(nn.Linear(_TALK_WIDTH, 5))

    def forward(self, features: Tensor, belief: Tensor) -> Tensor:
        """The logits of the ids from the first question on. That of a pass is 0, and stands for every move."""
        yes = torch.stack([prior_of(features), belief], 1) @ self.true_answers
        doubt = 4 * yes * (1 - yes)  # [row, by the rules or by the belief, question]
        hidden = self.hidden(torch.cat([features.index_select(1, self.columns), doubt.flatten(1)], 1)).relu_()
        # Leanings serve all questions at once: to ask at all, to ask what is in doubt, to say yes, and to be truthful.
        to_ask, to_doubts, to_yes, to_truth = self.leanings(hidden).split([1, 2, 1, 1], dim=1)
        questions = self.by_question(hidden) + to_ask + (to_doubts[:, :, None] * doubt).sum(dim=1)
        answer = 0.3 * (to_yes + to_truth * (2 * features[:, _TRUE_ANSWER, None] - 1))
        return torch.cat([questions, nn.functional.pad(answer, (1, 1))], 1)

    def log_probs(self, features: Tensor, belief: Tensor, offered: Array) -> Tensor:
        """Log-probabilities among the ids that are `offered`, which are counted as the logits are."""
        return masked_log_softmax(self(features, belief), torch.from_numpy(offered).to(belief.device))


class ScoredMoves(NamedTuple):
    """The `MoveScores` of a `BeliefNetwork`: a row for each legal pick, in the order of the positions."""

    positions: Tensor
    picks: Tensor  # Action ids.
    scores: Tensor  # By landing.
    legal: Tensor

    def best(self, games: Array, masks: Array, count: int, noise: float, keys: Array) -> Array:
        found, arrays = no_moves(len(games), count), (np.ascontiguousarray(each.detach().cpu()) for each in self)
        _keep_best(games, masks, tuple(arrays), noise, keys, found)
        return found


@kernel
def _keep_best(games: Array, masks: Array, scored: Any, noise: float, keys: Array, found: Array) -> None:
    (positions, picks, scores, legal), width, count = scored, found.shape[1] - 1, 0
    for row, position in enumerate(positions):
        game, beam, pick, as_true = games[position], found[position], picks[row], AS_SEEN[games[position].player]
        count = count if position == positions[row - 1] else 0
        for landing in range(MAX_ACTIONS):
            action = LAND + landing if game.phase == LANDING else pick
            if not (legal[row, landing] and masks[position, action]):  # A mask may offer less than the rules do.
                continue
            value = scores[row, landing] + noise * quick_gumbel(branch(keys[position], pick * MAX_ACTIONS + landing))
            if count < width or value > beam[count - 1].value:
                option, count = insert_move(beam, count, width, value), min(count + 1, width)
                option.kind, option.origin = pick // TRIANGLES, as_true[pick % TRIANGLES]
                option.target, option.convert = as_true[landing % TRIANGLES], landing >= TRIANGLES
                option.action, option.places[0] = action, row * MAX_ACTIONS + landing


class BeliefNetwork(Network):
    """Triangles share their weights. The belief turns their ranges into the probabilities of threats.

    `critic` sees both hands, so `forward` never uses it. Expert iteration trains it, and a search plays by it.
    """

    unsupported = ("gru_size",)
    columns: Tensor
    allows: Tensor
    pooling: Tensor

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        width, wide = settings.width, _CONTEXT
        self.register_buffer("columns", torch.from_numpy(_OF_THE_TURN), persistent=False)
        self.register_buffer("allows", torch.from_numpy(_ALLOWS[:, KINDS_OF_RANGES]).float(), persistent=False)
        means = (torch.full((1, count), 1 / count) for count in (STAR_SIZE, TRIANGLES - STAR_SIZE))
        self.register_buffer("pooling", torch.block_diag(*means), persistent=False)  # Over the star, and the rest.
        self.belief_head, self.talk_head = BeliefHead() if settings.belief_head else None, TalkHead()
        self.context = ScaledLinear(hidden_layer(len(_OF_THE_TURN) + 4 * (FREE + 1), wide), 0.3)
        self.shift = ScaledLinear(output_layer(nn.Linear(wide, width)), 0.3)
        self.embed = nn.Linear(MOVE_PLANES.size, width, bias=False)
        self.place = nn.Parameter(torch.zeros(TRIANGLES, width))
        self.own = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(settings.depth - 1))
        self.overall = nn.ModuleList(ScaledLinear(hidden_layer(2 * width + wide, wide), 0.3) for _ in self.own)
        self.shifts = nn.ModuleList(ScaledLinear(output_layer(nn.Linear(wide, width)), 0.3) for _ in self.own)
        self.gate = ScaledLinear(output_layer(nn.Linear(wide, width)), 0.1)
        self.leaving, self.arriving, self.converting = (nn.Linear(width, kinds * _RANK) for kinds in (4, 4, 2))
        for layer in (self.leaving, self.arriving, self.converting):
            nn.init.orthogonal_(layer.weight, 0.1)
        self.value = ScaledLinear(output_layer(nn.Linear(wide, 1)), 0.1)
        nn.init.orthogonal_(self.embed.weight)
        self.critic = PatternCritic()

    def forward(self, features: Tensor) -> Outputs:
        hand_logits, belief = self.believe(features)
        moves, value = self.score_moves(features, belief)
        logits = torch.cat([_action_logits(moves, features[:, _IS_LANDING] > 0), self.talk_head(features, belief)], 1)
        return Outputs(logits, value, hand_logits)

    def believe(self, features: Tensor) -> tuple[Tensor | None, Tensor]:
        """The belief head's logits, and the probability of each hand. Only the true hands train it."""
        if self.belief_head is None:
            return None, prior_of(features)
        logits = self.belief_head(features)
        return logits, hand_log_probs(logits.detach(), prior_of(features)).softmax(dim=1)

    def score_moves(self, features: Tensor, belief: Tensor) -> tuple[ScoredMoves, Tensor]:
        """Return the scores of the legal moves, and the value of each position."""
        planes = features[:, FEATURES["triangles"]].unflatten(1, (TRIANGLES, -1))
        by_range = (belief @ self.allows.flatten(1)).unflatten(1, (-1, FREE + 1))
        threats = by_range.transpose(1, 2).gather(1, (planes[:, :, RANGES] * FREE + 0.5).long())
        context = self.context(
            torch.cat([features.index_select(1, self.columns), by_range[:, :4].flatten(1)], 1)
        ).relu_()
        triangles = self.embed(torch.cat([planes[:, :, : RANGES.start], threats], 2))
        triangles = triangles.add_(self.shift(context)[:, None]).add_(self.place).relu_()
        for own, overall, shift in zip(self.own, self.overall, self.shifts, strict=True):
            context = context + overall(torch.cat([(self.pooling @ triangles).flatten(1), context], 1)).relu_()
            triangles = triangles + own(triangles).add_(shift(context)[:, None]).relu_()
        # The hands, the score and the clock decide what each of a triangle's features is worth.
        triangles = triangles * (1 + self.gate(context))[:, None]
        return self._moves(features, triangles), self.value(context)[:, 0]

    def _moves(self, features: Tensor, triangles: Tensor) -> ScoredMoves:
        """A move's score is one for leaving, one for arriving, and a product of the two ends' short vectors."""
        positions, places = features[:, FEATURES["picks"]].nonzero(as_tuple=True)
        picks = (features[:, FEATURES["picks"]][positions, places] * NUM_ACTIONS).round_().long() - 1
        legal = features[:, FEATURES["landings"]].unflatten(1, (MAX_PICKS, -1))[positions, places] > 0
        kinds, rows = picks // TRIANGLES, torch.arange(len(picks), device=picks.device)
        origins = triangles.flatten(0, 1).index_select(0, positions * TRIANGLES + picks % TRIANGLES)
        leaving = self.leaving(origins).view(-1, _RANK).index_select(0, 4 * rows + kinds)
        converting = nn.functional.pad(self.converting(triangles[:, :HEPTAGON_SIZE]), (FARMER * _RANK, 0))
        arriving = torch.cat([self.arriving(triangles), converting], 1).transpose(1, 2)
        arriving = arriving.reshape(-1, _RANK, MAX_ACTIONS).index_select(0, 4 * positions + kinds)
        factors = nn.functional.pad(leaving[:, 1:], (1, 0), value=1.0)
        scores = leaving[:, :1] + (factors[:, :, None] * arriving).sum(dim=1)
        return ScoredMoves(positions, picks, scores, legal)


def _action_logits(moves: ScoredMoves, is_landing: Tensor) -> Tensor:
    """The logits of picks and landings. A pick's is the log of the total probability of its moves."""
    scores = (SHARPNESS * moves.scores).masked_fill(~moves.legal, -1e4)
    best = scores.detach().amax(dim=1, keepdim=True)
    landings = (scores - best).clamp_min(-_UNLIKELY)
    totals = best[:, 0] + landings.exp().sum(dim=1).log()
    picks = scores.new_full((len(is_landing), LAND), -1e4).index_put((moves.positions, moves.picks), totals)
    landings = landings * is_landing[moves.positions, None]
    of_picked = scores.new_zeros(len(is_landing), MAX_ACTIONS).index_add(0, moves.positions, landings)
    return torch.cat([picks.log_softmax(dim=1), of_picked], 1)
