"""Expert iteration, with a one-ply search by a critic that sees both hands as the expert.

Anthony, Tian and Barber (2017), "Thinking Fast and Slow with Deep Learning and Tree Search", arXiv:1705.08439.
The critic is first pretrained by TD(lambda) on quick games. Its ratings of moves are then distilled into the policy,
while it goes on learning from the policy's games.
"""

import numpy as np
import torch
from torch import Tensor

from ....agents.dubh_solus.learned.network import MoveNetwork
from ....agents.networks import MOVES
from ....core.errors import InputError
from ....core.jit import Array
from ...learner import MeanMetrics
from ...settings import RunSettings
from .move_ratings import UNRATED, RatedMoves, rate_moves
from .stages import ExpertLearner
from .turn_games import TurnGames
from .value_pretraining import Trajectories, play_pretraining_games


class ExpertIteration(ExpertLearner):
    network: MoveNetwork

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.critic = self.network.critic
        critic = list(self.critic.parameters())
        policy = [each for name, each in self.network.named_parameters() if not name.startswith("critic.")]
        self.optimiser = torch.optim.Adam([{"params": policy}, {"params": critic}], betas=(0.9, 0.99), fused=True)
        self.checkpointed["games"] = self.turns = TurnGames(self.pool, config)

    @classmethod
    def check_network(cls, config: RunSettings) -> None:
        if config.network.name != MOVES:
            raise InputError(f"algorithm: {config.algorithm} needs network.name: {MOVES}")

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        expert, (policy_group, critic_group) = self.expert, self.optimiser.param_groups
        critic_group["lr"] = expert.critic_learning_rate.at(progress)
        if self.is_pretraining(progress):
            trajectories = play_pretraining_games(
                self.game, self.critic.compiled(), expert.exploration, self._keys(random)
            )
            steps = self.pretraining_steps(trajectories.best.size)
            return steps, {"value_loss": self._improve_critic(trajectories, random)}
        rate = self.policy_learning_rate(progress)
        policy_group["lr"], before = rate, self.turns.actions_played
        trajectories, metrics = self._distil(random)
        metrics |= {"learning_rate": rate, "value_loss": self._improve_critic(trajectories, random)}
        return self.turns.actions_played - before, metrics

    def _keys(self, random: np.random.Generator) -> Array:
        return random.integers(2**64, size=self.config.learner.num_envs, dtype=np.uint64)

    def _distil(self, random: np.random.Generator) -> tuple[Trajectories, dict[str, float]]:
        """The policy learns at every turn, an opponent's too, from the moves that its own scores propose."""
        expert, critic, figures, turns = self.expert, self.critic.compiled(), MeanMetrics(), []
        for _ in range(self.config.learner.rollout_steps):
            games, step = self.turns.begin(random), self.turns.step
            scores = self.network.logits(self.game, step.observation)
            proposals = scores.detach().cpu().numpy()
            ratings = rate_moves(games, step.action_mask, proposals, critic, expert.moves, self._keys(random))
            figures.add(self._improve_policy(scores, ratings))
            chosen = (ratings.values + expert.exploration * random.gumbel(size=ratings.values.shape)).argmax(axis=1)
            forced = expert.respond & ~self.turns.deciding
            ended = self.turns.finish(ratings.actions[np.arange(len(games)), chosen], random)
            turns.append((ratings.critic_inputs, ratings.values.max(axis=1), ended, forced))
        trajectories = Trajectories(*map(np.stack, zip(*turns, strict=True)))
        return trajectories, figures.means()

    def _improve_policy(self, scores: Tensor, ratings: RatedMoves) -> dict[str, Tensor]:
        places = torch.from_numpy(ratings.places).to(scores.device)
        logits = scores.gather(1, places.flatten(1)).view(places.shape).sum(dim=2)
        loss, figures = regret_loss(logits, ratings.values, self.expert.temperature)
        self.gradient_step(loss)
        return figures

    def _improve_critic(self, trajectories: Trajectories, random: np.random.Generator) -> float:
        settings, device, inputs = self.config.learner, self.acting.device, trajectories.critic_inputs.ravel()
        dense, sparse = (torch.from_numpy(inputs[name].copy()).to(device) for name in ("dense", "sparse"))
        values = self.critic.values(inputs).reshape(trajectories.best.shape)
        targets = torch.from_numpy(lambda_returns(values, trajectories, settings.gae_lambda).ravel()).to(device)
        losses, minibatches = [], max(len(inputs) // settings.minibatch_size, 1)
        for _ in range(settings.epochs):
            for rows in torch.from_numpy(random.permutation(len(inputs))).to(device).tensor_split(minibatches):
                guesses = self.critic(dense.index_select(0, rows), sparse.index_select(0, rows))
                loss = (guesses - targets[rows]).square().mean()
                self.gradient_step(loss)
                losses.append(loss.item())
        return float(np.mean(losses))


def regret_loss(logits: Tensor, ratings: Array, temperature: float) -> tuple[Tensor, dict[str, Tensor]]:
    """The expected regret among the rated moves, less their entropy, and the figures to log.

    Copying the best move instead would favour one that is best under most hands and ruinous under the rest.
    """
    values = torch.from_numpy(ratings).to(logits.device)
    rated = values > UNRATED
    log_probs = logits.masked_fill(~rated, UNRATED).log_softmax(dim=1)
    regret = (values.max(dim=1, keepdim=True).values - values) * rated
    loss = (log_probs.exp() * (regret / temperature + log_probs)).sum(dim=1).mean()
    return loss, {"policy_loss": loss, "regret": regret.gather(1, log_probs.argmax(dim=1, keepdim=True)).mean()}


def lambda_returns(values: Array, trajectories: Trajectories, td_lambda: float) -> Array:
    """Targets for the critic's `values`, both by turn and game, and for the side to move.

    Each is the value of the best move, corrected by how wrong the critic then proves about the move played.
    """
    returns, error_ahead = np.where(trajectories.best > UNRATED, trajectories.best, values), np.zeros_like(values[0])
    returns[:-1] = np.where((trajectories.forced & ~trajectories.ended)[:-1], -values[1:], returns[:-1])
    for turn in reversed(range(len(values))):
        returns[turn] -= td_lambda * error_ahead * ~trajectories.ended[turn]
        error_ahead = returns[turn] - values[turn]
    return returns.clip(-1, 1)
