"""The default actor-critic for feature set 3. It scores whole moves under its own belief, and it talks."""

import torch
from torch import Tensor, nn

from ....envs.dubh_solus.action_features import MAX_ACTIONS
from ....envs.dubh_solus.board import HEPTAGON_SIZE, STAR_SIZE, TRIANGLES
from ....envs.dubh_solus.features_v2 import GLOBAL_FEATURES
from ....envs.dubh_solus.features_v3 import FEATURES, MAX_PICKS
from ....envs.dubh_solus.move_planes import KINDS_OF_RANGES, MOVE_PLANES, RANGES
from ....envs.dubh_solus.movement import FREE
from ....envs.dubh_solus.record import FARMER, LAND, LANDING, NUM_ACTIONS
from ....envs.game import Game
from ...network_base import Network, NetworkSettings, Outputs, hidden_layer, output_layer
from ...neural import hand_log_probs
from ..action_network import ScaledLinear
from .belief import ALLOWS, OF_THE_TURN, BeliefHead, prior_of
from .critic import PatternCritic
from .scored_moves import ScoredMoves
from .talk_head import TalkHead

SHARPNESS = 4  # It plays this much more sharply than it is trained, where it must keep exploring.
_UNLIKELY = 60  # A move this far below the best in logits is as good as never played, and `exp` is slow further down.
_CONTEXT, _RANK = 128, 4
_IS_LANDING = FEATURES.starts.globals + GLOBAL_FEATURES.starts.phase + LANDING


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
        self.register_buffer("columns", torch.from_numpy(OF_THE_TURN), persistent=False)
        self.register_buffer("allows", torch.from_numpy(ALLOWS[:, KINDS_OF_RANGES]).float(), persistent=False)
        means = (torch.full((1, count), 1 / count) for count in (STAR_SIZE, TRIANGLES - STAR_SIZE))
        self.register_buffer("pooling", torch.block_diag(*means), persistent=False)  # Over the star, and the rest.
        self.belief_head, self.talk_head = BeliefHead() if settings.belief_head else None, TalkHead()
        self.context = ScaledLinear(hidden_layer(len(OF_THE_TURN) + 4 * (FREE + 1), wide), 0.3)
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
        """Also returns the value of each position."""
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
    """Those of picks and landings. A pick's is the log of the total probability of its moves."""
    scores = (SHARPNESS * moves.scores).masked_fill(~moves.legal, -1e4)
    best = scores.detach().amax(dim=1, keepdim=True)
    landings = (scores - best).clamp_min(-_UNLIKELY)
    totals = best[:, 0] + landings.exp().sum(dim=1).log()
    picks = scores.new_full((len(is_landing), LAND), -1e4).index_put((moves.positions, moves.picks), totals)
    landings = landings * is_landing[moves.positions, None]
    of_picked = scores.new_zeros(len(is_landing), MAX_ACTIONS).index_add(0, moves.positions, landings)
    return torch.cat([picks.log_softmax(dim=1), of_picked], 1)
