"""The default actor-critic for feature set 3. It scores whole moves under a belief that it learns, and it talks."""

from functools import lru_cache
from typing import NamedTuple, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from ...core.jit import Array
from ...envs.dubh_solus.board import STAR_SIZE, TRIANGLES
from ...envs.dubh_solus.cards import HANDS, NUM_HANDS
from ...envs.dubh_solus.features.by_move import FEATURES, KINDS_OF_RANGES, MOVE_PLANES
from ...envs.dubh_solus.movement import FREE
from ...envs.dubh_solus.record import ASK, NUM_ACTIONS, NUM_QUESTIONS
from ...envs.game import Game
from ..network_base import Network, NetworkSettings, Outputs, hidden_layer, output_layer
from ..neural import hand_log_probs
from . import turn_inputs
from .layers import ScaledLinear, feature_rows, on_cpu, shifted_layer
from .move_scores import RANK, ScoredMoves, score_moves
from .pattern_critic import PatternCritic
from .search import TRUE_ANSWERS
from .turn_inputs import BELIEF_COLUMNS, NUM_CONTEXT, PRIOR_COLUMNS, TALK_COLUMNS, TRUE_ANSWER

# [hand, column, k]: whether it lets that column's kind go as far as a range of k sixths asks. Nothing can for k = 0.
_ALLOWS = np.where(HANDS == 0, FREE, HANDS)[:, KINDS_OF_RANGES, None] > FREE - np.arange(FREE + 1)
_CONTEXT, _BELIEF_WIDTH, _TALK_WIDTH = 128, 128, 64
_TURNS_AT_ONCE = 128  # Without gradients, the layers then reuse memory that is in the cache.


def prior_of(features: Tensor) -> Tensor:
    return _columns(features, PRIOR_COLUMNS)


def _columns(features: Tensor, columns: Array, rows: Array | None = None) -> Tensor:
    rows = np.arange(len(features)) if rows is None else rows
    return torch.from_numpy(turn_inputs.select(feature_rows(features, FEATURES), rows, columns)).to(features.device)


class BeliefHead(nn.Module):
    """Predicts the opposing hand from the talk, where the opponent has moved, and what it has left undone."""

    def __init__(self) -> None:
        super().__init__()
        self.first = ScaledLinear(hidden_layer(len(BELIEF_COLUMNS), _BELIEF_WIDTH), 0.2)
        self.second = ScaledLinear(hidden_layer(_BELIEF_WIDTH, _BELIEF_WIDTH), 0.3)
        self.last = ScaledLinear(output_layer(nn.Linear(_BELIEF_WIDTH, NUM_HANDS)), 0.5)

    def forward(self, features: Tensor, rows: Array | None = None) -> Tensor:
        """Return logits to add to the log of the prior."""
        return self.last(self.second(self.first(_columns(features, BELIEF_COLUMNS, rows)).relu_()).relu_())


class TalkHead(nn.Module):
    """Chooses a question or none, and an answer."""

    true_answers: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("true_answers", torch.from_numpy(TRUE_ANSWERS).float(), persistent=False)
        self.hidden = ScaledLinear(hidden_layer(len(TALK_COLUMNS) + 2 * NUM_QUESTIONS, _TALK_WIDTH), 0.3)
        self.by_question = ScaledLinear(output_layer(nn.Linear(_TALK_WIDTH, NUM_QUESTIONS)), 0.3)
        self.leanings = output_layer(nn.Linear(_TALK_WIDTH, 5))

    def forward(self, features: Tensor, belief: Tensor, rows: Array | None = None) -> Tensor:
        """Return the logits of the ids from the first question on. That of a pass is 0, and stands for every move."""
        read = _columns(features, TALK_COLUMNS, rows)
        yes = torch.stack([_columns(features, PRIOR_COLUMNS, rows), belief], 1) @ self.true_answers
        doubt = 4 * yes * (1 - yes)  # [row, by the rules or by the belief, question]
        hidden = self.hidden(torch.cat([read, doubt.flatten(1)], 1)).relu_()
        # Leanings serve all questions at once: to ask at all, to ask what is in doubt, to say yes, and to be truthful.
        to_ask, to_doubts, to_yes, to_truth = self.leanings(hidden).split([1, 2, 1, 1], dim=1)
        questions = self.by_question(hidden) + to_ask + (to_doubts[:, :, None] * doubt).sum(dim=1)
        answer = 0.3 * (to_yes + to_truth * (2 * read[:, TRUE_ANSWER, None] - 1))
        return torch.cat([questions, nn.functional.pad(answer, (1, 1))], 1)


class _Turns(NamedTuple):
    """What a pass of the network gives, with a row for each turn."""

    ends: Tensor
    summary: Tensor  # The value, the belief, and any belief head's logits.
    picked: dict[int, int]  # By their keys, the rows of the turns whose landing is still to come.


class BeliefNetwork(Network):
    """An actor-critic with weights shared by triangles, whose belief turns their ranges into probabilities of threats.

    `critic` sees both hands, so `forward` never uses it. Expert iteration trains it, and a search plays by it.
    """

    unsupported, shares_turns = ("gru_size",), True
    allows: Tensor
    pooling: Tensor

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        width, wide = settings.width, _CONTEXT
        self.register_buffer("allows", torch.from_numpy(_ALLOWS).flatten(1).float(), persistent=False)
        means = (torch.full((1, count), 1 / count) for count in (STAR_SIZE, TRIANGLES - STAR_SIZE))
        self.register_buffer("pooling", torch.block_diag(*means), persistent=False)  # Over the star, and the rest.
        self.belief_head, self.talk_head = BeliefHead() if settings.belief_head else None, TalkHead()
        self.context = ScaledLinear(hidden_layer(NUM_CONTEXT, wide), 0.3)
        self.shift = ScaledLinear(output_layer(nn.Linear(wide, width)), 0.3)
        self.embed = nn.Linear(MOVE_PLANES.size, width, bias=False)
        self.place = nn.Parameter(torch.zeros(TRIANGLES, width))
        self.own = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(settings.depth - 1))
        self.overall = nn.ModuleList(ScaledLinear(hidden_layer(2 * width + wide, wide), 0.3) for _ in self.own)
        self.shifts = nn.ModuleList(ScaledLinear(output_layer(nn.Linear(wide, width)), 0.3) for _ in self.own)
        self.gate = ScaledLinear(output_layer(nn.Linear(wide, width)), 0.1)
        self.leaving, self.arriving, self.converting = (nn.Linear(width, kinds * RANK) for kinds in (4, 4, 2))
        for layer in (self.leaving, self.arriving, self.converting):
            nn.init.orthogonal_(layer.weight, 0.1)
        self.value = ScaledLinear(output_layer(nn.Linear(wide, 1)), 0.1)
        nn.init.orthogonal_(self.embed.weight)
        self.critic = PatternCritic().requires_grad_(False)
        self._recent: dict[int, _Turns] = {}  # The last call's, by the version of the weights.
        self._weights = [each for each in self.parameters() if each.requires_grad]
        self._sees_stops = not settings.blank

    def forward(self, features: Tensor) -> Outputs:
        is_landing, talkers = turn_inputs.find_phases(rows := feature_rows(features, FEATURES), self._sees_stops)
        turns, index = self._turns(features, rows, is_landing)
        picks, landings = score_moves(turns.ends, rows, index).action_logits(is_landing)
        summary, talk = turns.summary[index], picks.new_zeros(len(rows), NUM_ACTIONS - ASK)
        if len(talkers):
            talk[talkers] = self.talk_head(features, summary[talkers, 1 : 1 + NUM_HANDS].detach(), talkers)
        hand_logits = None if self.belief_head is None else summary[:, 1 + NUM_HANDS :]
        return Outputs(torch.cat([picks, landings, talk], 1), summary[:, 0], hand_logits)

    def action_weights(self, game: Game, observations: Array, masks: Array) -> Array:
        # In one game on a CPU most of the time is torch's overhead, which this mode lowers.
        with torch.inference_mode() if self.place.is_cpu else torch.no_grad():
            return super().action_weights(game, observations, masks)

    def train(self, mode: bool = True) -> Self:
        self._recent.clear()
        return super().train(mode)

    def believe(self, features: Tensor, rows: Array | None = None) -> tuple[Tensor | None, Tensor]:
        """Return the belief head's logits, and the probability of each hand. Only the true hands train it."""
        prior = _columns(features, PRIOR_COLUMNS, rows)
        if self.belief_head is None:
            return None, prior
        logits = self.belief_head(features, rows)
        return logits, hand_log_probs(logits.detach(), prior).softmax(dim=1)

    def score_moves(self, features: Tensor, belief: Tensor) -> tuple[ScoredMoves, Tensor]:
        """Return the scores of the legal moves, and the value of each position."""
        ends, value = self._ends(features, rows := np.arange(len(features)), belief)
        return score_moves(ends, feature_rows(features, FEATURES), rows), value[:, 0]

    def _turns(self, features: Tensor, rows: Array, is_landing: Array) -> tuple[_Turns, Array]:
        """Make one pass for each turn, and say which is each row's. A landing has the same inputs as its pick.

        In play it comes one call later, so without gradients the passes of a call are kept for the next.
        """
        keys, is_playing = turn_inputs.turn_keys(rows), not (torch.is_grad_enabled() or self.place.is_inference())
        version = sum(each._version for each in self._weights) if is_playing else -1
        known = self._recent.pop(version, None)
        self._recent.clear()
        new, index = turn_inputs.match_turns(keys, is_landing.tolist(), known.picked if known else {})
        if known and not len(new):
            return known, index
        hand_logits, belief = self.believe(features, new)
        ends, value = self._ends(features, new, belief)
        summary = torch.cat([value, belief] if hand_logits is None else [value, belief, hand_logits], 1)
        turns = _Turns(ends, summary, {keys[row]: int(index[row]) for row in np.flatnonzero(~is_landing).tolist()})
        if is_playing:
            self._recent[version] = turns
        if known and index.max() >= len(new):
            turns = _Turns(torch.cat([ends, known.ends]), torch.cat([summary, known.summary]), {})
        return turns, index

    def _ends(self, features: Tensor, rows: Array, belief: Tensor) -> tuple[Tensor, Tensor]:
        """Return, for these rows, what each triangle adds to a move from or to it, and the value."""
        if len(rows) > _TURNS_AT_ONCE and not torch.is_grad_enabled():
            parts = [slice(start, start + _TURNS_AT_ONCE) for start in range(0, len(rows), _TURNS_AT_ONCE)]
            ends, values = zip(*(self._ends(features, rows[part], belief[part]) for part in parts), strict=True)
            return torch.cat(ends), torch.cat(values)
        inputs = turn_inputs.read_turns(feature_rows(features, FEATURES), rows, on_cpu(belief @ self.allows))
        context, planes = (torch.from_numpy(each).to(features.device) for each in inputs)
        (turns, places), context = _triangles_of(len(rows)), self.context(context).relu_()
        triangles = shifted_layer(planes, self.embed.weight, self.shift(context), turns, self.place, places)
        shape = len(rows), TRIANGLES, triangles.shape[1]
        for own, overall, shift in zip(self.own, self.overall, self.shifts, strict=True):
            pooled = (self.pooling @ triangles.view(shape)).flatten(1)
            context = context + overall(torch.cat([pooled, context], 1)).relu_()
            triangles = shifted_layer(triangles, cast(Tensor, own.weight), shift(context), turns, None, places)
        # The hands, the score and the clock decide what each of a triangle's features is worth.
        triangles, gate = triangles.view(shape), self.gate(context).add_(1).unsqueeze(1)
        triangles = triangles * gate if torch.is_grad_enabled() else triangles.mul_(gate)
        heads = self.leaving, self.arriving, self.converting
        weight, bias = torch.cat([head.weight for head in heads]), torch.cat([head.bias for head in heads])
        return nn.functional.linear(triangles, weight, bias), self.value(context)


@lru_cache(maxsize=4)
def _triangles_of(turns: int) -> tuple[Array, Array]:
    """Return the turn and the number of every triangle of so many turns."""
    return np.arange(turns).repeat(TRIANGLES), np.tile(np.arange(TRIANGLES), turns)
