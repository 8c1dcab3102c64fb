"""Expert iteration: one loop, and the two networks that it trains.

Anthony, Tian and Barber (2017), "Thinking Fast and Slow with Deep Learning and Tree Search", arXiv:1705.08439.
The critic is first pretrained by TD(lambda), on games that need no policy. Its ratings of moves are then distilled
into the policy, while it goes on learning from the policy's games.
"""

import warnings
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ....agents.dubh_solus.belief_network import BeliefNetwork, prior_of
from ....agents.dubh_solus.move_network import MoveNetwork, TriangleScores
from ....agents.dubh_solus.move_scores import SHARPNESS
from ....agents.dubh_solus.moves import MoveScores
from ....agents.network_base import Network
from ....agents.networks import network_type
from ....agents.neural import hand_log_probs
from ....core.errors import InputError
from ....core.jit import Array
from ....core.settings import AnyCase, Real, Settings, between
from ....envs.dubh_solus.board import STAR_SIZE
from ....envs.dubh_solus.game import DubhSolus
from ...games import blank_games
from ...learner import Learner, MeanMetrics
from ...settings import LearningRate, RunSettings, Schedule, Scheduled, Weight
from ...soap import Soap
from .expert import PRETRAINING_TURNS, UNRATED, Turns, play_itself, rate_moves, temperature_share
from .games import TalkingGames, TurnGames
from .talk import TalkRecord

_STEPS_A_TURN = 2
_SPREAD = 1.5  # Moves are proposed at this much more than the policy's own temperature.
_ORDERING_RATE = 6  # The learning rate of the order of moves, over the critic's.
_ORDERING_TEMPERATURE = 0.02  # Its target is the softmax of the moves' values at this.
_TALK_MINIBATCHES = 4


class ExpertSettings(Settings):
    drill_share: Annotated[Real, Field(ge=0, lt=1)] = 0.8  # The share of the run spent on value pretraining.
    respond: bool = False  # Expect the opponents' actual moves, and not the best ones.
    moves: Annotated[int, between(2, 256)] = 16  # How many moves the critic rates at each turn.
    temperature: Annotated[Real, Field(gt=0)] = 0.015  # The weight of the policy's entropy.
    final_temperature: Annotated[Real, Field(gt=0)] | None = None  # It moves to this over distillation.
    lopsided_temperature: Annotated[Real, Field(ge=1e-3, le=1)] = 1.0  # The share of each that is left at a value of 1.
    imitation: Scheduled = Schedule(start=0, end=0)  # The weight of the cross-entropy with the ratings' softmax.
    exploration: Weight = 0.01  # The scale of the Gumbel noise on values, when a move is chosen.
    critic_learning_rate: LearningRate = Schedule(start=3e-3, end=3e-5)
    optimiser: Annotated[Literal["adam", "soap"], AnyCase] = "adam"


class Prediction(NamedTuple):
    """What the network makes of a turn."""

    moves: MoveScores
    values: Tensor | None = None  # They learn the critic's, for PPO to go on from.
    hand_log_probs: Tensor | None = None


class ExpertLearner(Learner):
    """The loop of expert iteration. A subclass sets its games and optimisers, and how it talks, predicts and moves."""

    section, settings_type = "expert", ExpertSettings
    network_class: ClassVar[type[Network]]
    network_setting: ClassVar[str]  # How a config asks for it.
    network: Any
    games: TurnGames
    optimisers: dict[str, torch.optim.Optimizer]  # By the part that they train. `optimiser` has the policy first.

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.expert: ExpertSettings = config.section("expert")
        self.critic, self.num_games = self.network.critic, self.worker_group.share_of(config.learner.num_envs)
        self.critic.requires_grad_()
        self._unstarted = blank_games(config.mixed_games(), self.num_games)

    @classmethod
    def check_config(cls, config: RunSettings) -> None:
        super().check_config(config)
        if config.learner.stagger_steps:
            raise InputError(f"algorithm: {config.algorithm} staggers its games itself: set learner.stagger_steps=0")
        if config.network.material_prior and cls.network_class.is_actor_critic:
            raise InputError(f"algorithm: {config.algorithm} takes its values from its critic: set material_prior to 0")

    @classmethod
    def check_network(cls, config: RunSettings) -> None:
        game = config.make_game()
        # The expert has the standard rules compiled in, so a subclass with other rules will not do.
        if type(game) is not DubhSolus or network_type(game, config.network) is not cls.network_class:
            raise InputError(f"algorithm: {config.algorithm} needs game: dubh_solus, and {cls.network_setting}")

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        share, critics_rate = self.expert.drill_share, self.expert.critic_learning_rate.at(progress)
        distilled = (progress - share) / (1 - share)
        rate, self._imitation = self.config.learner.learning_rate.at(distilled), self.expert.imitation.at(distilled)
        first = self.expert.temperature
        self._temperature = Schedule(start=first, end=self.expert.final_temperature or first).at(distilled)
        rates = {"policy": rate, "talk": rate, "critic": critics_rate, "ordering": _ORDERING_RATE * critics_rate}
        for optimiser in self.optimisers.values():
            for group in optimiser.param_groups:
                group["lr"] = rates[group["part"]]
        # Extending a run lowers its progress, but never undoes a stage: Adam has moments for the policy once it learns.
        has_distilled = any(each in self.optimiser.state for each in self.optimiser.param_groups[0]["params"])
        if progress < share and not has_distilled:
            return self._pretrain(random)
        before, metrics = self.games.actions_played, self._distil(random)
        return sum(self.worker_group.counts(self.games.actions_played - before)), metrics | {"learning_rate": rate}

    def _pretrain(self, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        steps = _STEPS_A_TURN * PRETRAINING_TURNS * self.config.learner.num_envs
        if self.steps + steps >= self.config.total_steps:  # Such a run is sound, and can be extended.
            advice = "raise total_steps, or lower expert.drill_share or learner.num_envs"
            warnings.warn(f"the run ends in value pretraining, so its policy is untrained: {advice}", stacklevel=1)
        critic, games, keys = self.critic.compiled(), self._unstarted.copy(), self._keys(random)
        turns, places = play_itself(critic, games, self.expert.exploration, keys, self.expert.lopsided_temperature)
        return steps, self._improve_critic(turns, random, places if places.size else None)

    def _distil(self, random: np.random.Generator) -> dict[str, float]:
        """Play a rollout, and train the policy at every turn, an opponent's too, on the moves that it proposes."""
        expert, critic, figures, rows = self.expert, self.critic.compiled(), MeanMetrics(), np.arange(self.num_games)
        turns = Turns.blank(critic, self.config.learner.rollout_steps, self.num_games, expert.moves)
        regrets = np.zeros_like(turns.values)
        for turn, ratings in enumerate(turns.ratings):
            opposing_picks = self._talk(turn, random)
            games, predicted = self.games.with_hands(), self._predict()
            moves = predicted.moves.best(games, self.games.step.action_mask, expert.moves, _SPREAD, self._keys(random))
            rate_moves(critic, games, moves, turns, turn)
            scores = nn.functional.pad(predicted.moves.scores.flatten(), (0, 1))
            logits = scores[self._tensor(moves["places"][:, :-1])].sum(dim=2)
            figures.add(self._improve_policy(logits, ratings, predicted, games, turns.values[turn]))

            chosen = self._choose(logits.detach().cpu().numpy(), ratings, random.gumbel(size=ratings.shape))
            regrets[turn] = ratings.max(axis=1) - ratings[rows, chosen]
            turns.forced[turn] = expert.respond & ~self.games.deciding
            turns.ended[turn] = self.games.finish(moves[rows, chosen], random, opposing_picks)
        self._improve_talk(regrets, turns.ended, figures)
        return figures.means() | self._improve_critic(turns, random)

    def _improve_policy(
        self, logits: Tensor, rated: Array, predicted: Prediction, games: Array, values: Array
    ) -> dict[str, Tensor]:
        """Lower the expected regret among the rated moves, less their entropy.

        Copying the best move instead would favour one that is best under most hands and ruinous under the rest. But
        the regret has almost no gradient for a good move that is unlikely, so some imitation teaches sooner.
        """
        shared, ratings = self.config.learner, self._tensor(rated)
        temperatures = self._temperatures(self._temperature, values)
        log_probs = logits.masked_fill(ratings <= UNRATED, UNRATED).log_softmax(dim=1)
        regret = (ratings.amax(dim=1, keepdim=True) - ratings) * (ratings > UNRATED)
        loss = (log_probs.exp() * (regret / temperatures + log_probs)).sum(dim=1).mean()
        figures = {"policy_loss": loss, "regret": regret.gather(1, log_probs.argmax(dim=1, keepdim=True)).mean()}
        if self._imitation:
            loss = loss + self._imitation * _cross_entropy(log_probs, ratings, temperatures)
        if predicted.values is not None:
            loss = loss + shared.value_weight * (predicted.values - self._tensor(values)).square().mean()
        if predicted.hand_log_probs is not None:
            hands = self._tensor(games["hand"][np.arange(len(games)), 1 - games["player"]])
            figures["hand_log_loss"] = nn.functional.nll_loss(predicted.hand_log_probs, hands)
            loss = loss + shared.belief_weight * figures["hand_log_loss"]
        self.gradient_step(loss)
        return figures

    def _improve_critic(self, turns: Turns, random: np.random.Generator, places: Any = None) -> dict[str, float]:
        """Fit the critic to its targets and, given the `places` of the rated moves' scores, its order of moves."""
        shared, figures, inputs = self.config.learner, MeanMetrics(), turns.inputs.ravel()
        targets = self._tensor(turns.lambda_returns(shared.gae_lambda).ravel())
        # Equal on all workers, since they take each step together.
        fewest = len(turns.values) * (shared.num_envs // self.worker_group.size)
        minibatches = min(max(len(turns.values) * shared.num_envs // shared.minibatch_size, 1), fewest)
        as_bytes = inputs.view(f"V{inputs.itemsize}")  # NumPy would copy records field by field.
        for _ in range(shared.epochs):
            for rows in np.array_split(random.permutation(len(inputs)), minibatches):
                parts = {"value_loss": (self.critic(as_bytes[rows].view(inputs.dtype)) - targets[rows]).square().mean()}
                if places is not None:
                    at = np.divmod(rows, self.num_games)
                    parts["ordering_loss"] = self._ordering_loss(turns.ratings[at], turns.values[at], places[at])
                self.gradient_step(torch.stack(list(parts.values())).sum(), self.optimisers["critic"])
                figures.add(parts)
        return figures.means()

    def _ordering_loss(self, rated: Array, values: Array, places: Array) -> Tensor:
        ratings = self._tensor(rated)
        logits = self.critic.scores.index_select(0, self._tensor(places.ravel())).view(places.shape).sum(2)
        log_probs = logits.masked_fill(ratings <= UNRATED, UNRATED).log_softmax(dim=1)
        return _cross_entropy(log_probs, ratings, self._temperatures(_ORDERING_TEMPERATURE, values))

    def _temperatures(self, if_even: float, values: Array) -> Tensor:
        return self._tensor(if_even * temperature_share(values[:, None], self.expert.lopsided_temperature))

    def _optimiser(self, **parts: Iterable[nn.Parameter]) -> torch.optim.Adam:
        groups = [{"params": list(parameters), "part": part} for part, parameters in parts.items()]
        # Talk's gradient is mostly noise.
        is_soap = self.expert.optimiser == "soap" and "talk" not in parts
        kind = partial(Soap, workers=self.worker_group) if is_soap else torch.optim.Adam
        return kind(groups, betas=(0.9, 0.99), fused=True)

    def _keys(self, random: np.random.Generator) -> Array:
        return random.integers(2**64, size=self.num_games, dtype=np.uint64)

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.acting.device)

    def _talk(self, turn: int, random: np.random.Generator) -> Array | None:
        """Play the turn's questions and answers. Return the opponents' picks, if they have had to choose them."""
        raise NotImplementedError

    def _predict(self) -> Prediction:
        raise NotImplementedError

    def _choose(self, logits: Array, ratings: Array, gumbel: Array) -> Array:
        """Return the place of the move to play in each game."""
        raise NotImplementedError

    def _improve_talk(self, regrets: Array, ended: Array, figures: MeanMetrics) -> None:
        """Train the talk on a rollout's regrets, unless it is scripted."""


class MoveExpertIteration(ExpertLearner):
    """`expert_iteration`. The critic chooses the moves that are played, and the talk is scripted."""

    network_class, network_setting = MoveNetwork, "network.name: moves"

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        policy = _parameters(self.network, but=["critic"])
        self.optimiser = self._optimiser(policy=policy, critic=self.critic.parameters())
        self.optimisers = {"critic": self.optimiser}
        self.checkpointed["games"] = self.games = TurnGames(self.pool, config)

    def _talk(self, turn: int, random: np.random.Generator) -> None:
        self.games.talk_as_search(random)

    def _predict(self) -> Prediction:
        return Prediction(TriangleScores(self.network.logits(self.game, self.games.step.observation)))

    def _choose(self, logits: Array, ratings: Array, gumbel: Array) -> Array:
        return (ratings + self.expert.exploration * gumbel).argmax(axis=1)


class BeliefExpertIteration(ExpertLearner):
    """`expert_iteration_2`. The policy plays, and also learns a belief from the true hands, and its talk."""

    network_class, network_setting = BeliefNetwork, "the default network for feature_set: 3"
    supports_workers = supports_game_mix = True
    games: TalkingGames

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.optimiser = self._optimiser(policy=_parameters(self.network, but=["critic", "talk_head"]))
        others = {"talk": self._optimiser(talk=self.network.talk_head.parameters())}
        weights = _parameters(self.critic, but=["scores"])
        others["critic"] = self._optimiser(critic=weights, ordering=[self.critic.scores])
        self.optimisers, self.games = {"policy": self.optimiser, **others}, TalkingGames(self.pool, config)
        self.checkpointed |= {"games": self.games, **others}

    def _talk(self, turn: int, random: np.random.Generator) -> Array:
        if not turn:
            self._talker, self._fines = TalkRecord(self.acting, self.network, random), list[Array]()
        self._talker.turn = turn
        picks, lies = self.games.talk(self._talker, random)
        # To the critic an outright win is worth 1, whatever it pays.
        stakes = np.where(self._unstarted["reward_points"], STAR_SIZE, 1)
        self._fines.append(lies * self._unstarted["lie_cost"] / stakes)
        return picks

    def _predict(self) -> Prediction:
        features = self.acting.inputs(self.games.observations(np.arange(self.num_games)))
        logits, belief = self.network.believe(features)
        moves, values = self.network.score_moves(features, belief)
        return Prediction(moves, values, None if logits is None else hand_log_probs(logits, prior_of(features)))

    def _choose(self, logits: Array, ratings: Array, gumbel: Array) -> Array:
        return (np.where(ratings > UNRATED, SHARPNESS * logits, UNRATED) + gumbel).argmax(axis=1)

    def _improve_talk(self, regrets: Array, ended: Array, figures: MeanMetrics) -> None:
        for loss, entropy in self._talker.losses(regrets - self._fines, ended, _TALK_MINIBATCHES):
            self.gradient_step(loss, self.optimisers["talk"])
            figures.add({"talk_entropy": entropy})


def _cross_entropy(log_probs: Tensor, ratings: Tensor, temperatures: Tensor) -> Tensor:
    """Return the mean cross-entropy with the softmax of the rated moves' values."""
    return -((ratings / temperatures).softmax(dim=1) * (ratings > UNRATED) * log_probs).sum(dim=1).mean()


def _parameters(module: nn.Module, but: list[str]) -> list[nn.Parameter]:
    return [each for name, each in module.named_parameters() if name.partition(".")[0] not in but]
