"""Expert iteration in which the expert is a one-ply search by a critic that sees both hands.

The critic is pretrained by TD(lambda), together with the order in which it tries moves. Then the policy plays, and
lowers the regret of its moves by the critic, while it learns a belief from the true hands and its talk by policy
gradient. The critic goes on learning from those games.
"""

import numpy as np
import torch
from torch import Tensor

from ....agents.dubh_solus.learned_2.belief import prior_of
from ....agents.dubh_solus.learned_2.network import SHARPNESS, BeliefNetwork
from ....agents.networks import network_type
from ....agents.neural import hand_log_probs
from ....core.errors import InputError
from ....core.jit import Array
from ...game_mix import blank_games
from ...learner import MeanMetrics
from ...settings import RunSettings
from ..expert_iteration.learner import lambda_returns, regret_loss
from ..expert_iteration.move_ratings import UNRATED
from ..expert_iteration.stages import ExpertLearner
from ..expert_iteration.value_pretraining import Trajectories
from .move_ratings import rate_moves
from .talk_learning import TalkRecord
from .talking_games import TalkingGames
from .value_pretraining import TURNS, RatedTurns, play_pretraining_games

_ORDERING_RATE = 6  # The learning rate of the order of moves, over the critic's.
_ORDERING_TEMPERATURE = 0.02  # Its target is the softmax of the moves' values at this.
_TALK_MINIBATCHES = 4


class ExpertIteration2(ExpertLearner):
    supports_workers = supports_game_mix = True
    network: BeliefNetwork

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.critic, talk = self.network.critic, list(self.network.talk_head.parameters())
        valuing = [each for each in self.critic.parameters() if each is not self.critic.scores]
        others = {*talk, *self.critic.parameters()}
        self.optimiser = _adam([each for each in self.network.parameters() if each not in others])
        self.talk_optimiser, self.critic_optimiser = _adam(talk), _adam(valuing, [self.critic.scores])
        self.turns = TalkingGames(self.pool, config)
        self.pretraining_games = blank_games(config.mixed_games(), len(self.turns.batch))
        self.checkpointed |= {"games": self.turns, "talk": self.talk_optimiser, "critic": self.critic_optimiser}

    @classmethod
    def check_config(cls, config: RunSettings) -> None:
        if config.network.material_prior:
            raise InputError(f"algorithm: {config.algorithm} takes its values from its critic: set material_prior to 0")
        super().check_config(config)

    @classmethod
    def check_network(cls, config: RunSettings) -> None:
        if network_type(config.make_game(), config.network) is not BeliefNetwork:
            raise InputError(f"algorithm: {config.algorithm} needs Dubh Solus's default network for feature_set: 3")

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        expert, shared, (valuing, ordering) = self.expert, self.config.learner, self.critic_optimiser.param_groups
        valuing["lr"] = expert.critic_learning_rate.at(progress)
        ordering["lr"] = _ORDERING_RATE * valuing["lr"]
        if self.is_pretraining(progress):
            return self.pretraining_steps(TURNS * shared.num_envs), self._pretrain(random)
        rate = self.policy_learning_rate(progress)
        self.optimiser.param_groups[0]["lr"] = self.talk_optimiser.param_groups[0]["lr"] = rate
        before, metrics = self.turns.actions_played, self._distil(random)
        return sum(self.worker_group.counts(self.turns.actions_played - before)), metrics | {"learning_rate": rate}

    def _keys(self, random: np.random.Generator) -> Array:
        return random.integers(2**64, size=len(self.turns.batch), dtype=np.uint64)

    def _pretrain(self, random: np.random.Generator) -> dict[str, float]:
        model, keys = self.critic.compiled(), self._keys(random)
        turns = play_pretraining_games(self.pretraining_games, model, self.expert.exploration, keys)
        played = Trajectories(turns.critic_inputs, turns.values.max(axis=2), turns.ended, np.zeros_like(turns.ended))
        return self._improve_critic(played, turns.own_values, random, turns)

    def _distil(self, random: np.random.Generator) -> dict[str, float]:
        """The policy learns at every turn, an opponent's too."""
        expert, model, figures, turns = self.expert, self.critic.compiled(), MeanMetrics(), []
        talker, everyone = TalkRecord(self.acting, self.network, random), np.arange(len(self.turns.batch))
        for talker.turn in range(self.config.learner.rollout_steps):
            opposing_picks, games = self.turns.talk(talker, random), self.turns.with_hands()
            features = self.acting.inputs(self.turns.observations(everyone))
            hand_logits, belief = self.network.believe(features)
            moves, values = self.network.score_moves(features, belief)
            ratings, own_values = rate_moves(
                games, moves.as_arrays(len(games)), model, expert.moves, self._keys(random)
            )
            # A position that must pass may be the only one, and its places must still point at a score.
            scores = torch.nn.functional.pad(moves.scores.flatten(), (0, 1))
            logits = scores[torch.from_numpy(ratings.places[:, :, 0]).to(scores.device)]
            loss, parts = regret_loss(logits, ratings.values, expert.temperature)
            loss = loss + self._auxiliary_loss(features, hand_logits, values, games, own_values, parts)
            self.gradient_step(loss)
            figures.add(parts)

            sharp = np.where(ratings.values > UNRATED, SHARPNESS * logits.detach().cpu().numpy(), UNRATED)
            chosen, best = (sharp + random.gumbel(size=sharp.shape)).argmax(axis=1), ratings.values.max(axis=1)
            is_own, regrets = self.turns.deciding, best - ratings.values[everyone, chosen]
            ended = self.turns.finish(ratings.actions[everyone, chosen], random, opposing_picks)
            turns.append((ratings.critic_inputs, best, ended, expert.respond & ~is_own, own_values, regrets))
        *played, own_values, regrets = map(np.stack, zip(*turns, strict=True))
        trajectories = Trajectories(*played)
        for loss, entropy in talker.losses(regrets, trajectories.ended, _TALK_MINIBATCHES):
            self.gradient_step(loss, self.talk_optimiser)
            figures.add({"talk_entropy": entropy})
        return figures.means() | self._improve_critic(trajectories, own_values, random)

    def _auxiliary_loss(
        self,
        features: Tensor,
        hand_logits: Tensor | None,
        values: Tensor,
        games: Array,
        critics_values: Array,
        parts: dict[str, Tensor],
    ) -> Tensor:
        """That of the belief, and of the value that PPO would go on from. Their figures are added to `parts`."""
        shared = self.config.learner
        loss = shared.value_weight * (values - torch.from_numpy(critics_values).to(values)).square().mean()
        if hand_logits is None:
            return loss
        hands = torch.from_numpy(games["hand"][np.arange(len(games)), 1 - games["player"]]).to(values.device)
        parts["hand_log_loss"] = torch.nn.functional.nll_loss(hand_log_probs(hand_logits, prior_of(features)), hands)
        return loss + shared.belief_weight * parts["hand_log_loss"]

    def _improve_critic(
        self, played: Trajectories, values: Array, random: np.random.Generator, rated: RatedTurns | None = None
    ) -> dict[str, float]:
        shared, figures, inputs = self.config.learner, MeanMetrics(), played.critic_inputs.ravel()
        targets = torch.from_numpy(lambda_returns(values, played, shared.gae_lambda).ravel()).to(self.acting.device)
        # Equal on all workers, since they take each step together.
        fewest = len(values) * (shared.num_envs // self.worker_group.size)
        minibatches = min(max(len(values) * shared.num_envs // shared.minibatch_size, 1), fewest)
        as_bytes = inputs.view(f"V{inputs.itemsize}")  # NumPy would copy records field by field.
        for _ in range(shared.epochs):
            for rows in np.array_split(random.permutation(len(inputs)), minibatches):
                parts = {"value_loss": (self.critic(as_bytes[rows].view(inputs.dtype)) - targets[rows]).square().mean()}
                if rated:
                    parts["ordering_loss"] = self._ordering_loss(rated, rows)
                self.gradient_step(torch.stack(list(parts.values())).sum(), self.critic_optimiser)
                figures.add(parts)
        return figures.means()

    def _ordering_loss(self, rated: RatedTurns, rows: Array) -> Tensor:
        values, places = (
            torch.from_numpy(each.reshape(-1, *each.shape[2:])[rows]).to(self.acting.device)
            for each in (rated.values, rated.places)
        )
        logits, is_rated = (
            self.critic.scores.index_select(0, places.flatten()).view(places.shape).sum(2),
            values > UNRATED,
        )
        targets = (values / _ORDERING_TEMPERATURE).softmax(dim=1) * is_rated
        return -(targets * logits.masked_fill(~is_rated, UNRATED).log_softmax(dim=1)).sum(dim=1).mean()


def _adam(*groups: list[torch.nn.Parameter]) -> torch.optim.Adam:
    return torch.optim.Adam([{"params": each} for each in groups], betas=(0.9, 0.99), fused=True)
