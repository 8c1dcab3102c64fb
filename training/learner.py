"""The base of every learner: a network, its running average, opponents, and state to resume from."""

import copy
import math
import os
import reprlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ..agents.checkpoints import load_weights
from ..agents.loading import SeatPair, load
from ..agents.network_base import is_recurrent
from ..agents.networks import build_network, network_type, seeded_torch
from ..agents.neural import NeuralAgent
from ..agents.recurrent_agent import neural_agent
from ..agents.seating import reseed
from ..core.errors import InputError, TrainingError
from ..core.rng import derive_seed
from ..core.settings import Settings
from ..envs.game import PLAYERS
from .games import OpponentPool, frozen_copy
from .python_values import is_object_name
from .settings import RunSettings
from .talk import TalkAgent, network_of, whole_agent
from .training_state import load_part, section, tensors_of
from .worker_group import WorkerGroup, current_group

_OR_PPO = "remove it, or use algorithm: ppo"


class Learner:
    """The base of every learner. Subclass it, call its constructor first, and implement `learn`.

    A config that sets `shaping`, `workers` or the like is refused unless the subclass sets the class attribute for it:
    `supports_shaping`, `supports_workers`, `supports_discount_by_turn`, `supports_recurrence`, `supports_moves_by`,
    `supports_reward_bonus` or `supports_game_mix`.

    Args:
        config: The run's config.
        trust_code: Whether the agents that the config names may run code as they load.

    Attributes:
        network (nn.Module): The module to train. A running average of it is `agent`, which is evaluated and saved.
        acting (NeuralAgent): An agent that plays from `network` itself.
        pool (OpponentPool): The config's opponents, for `TrainingGames`.
        optimiser: Yours to set, if `gradient_step` is to step it. It is saved in checkpoints.
        checkpointed: Add whatever else resuming needs, by name: modules, optimisers, arrays, tensors, or objects with
            `state_dict` and `load_state_dict`.
        section: The name of the learner's own section of the config.
        settings_type: The `Settings` class that validates that section.
        settings (Settings): That section's values. The shared ones are `config.learner`.
        steps (int): Actions played in training games so far, by either seat, on all workers.
        worker_group (WorkerGroup): The processes that share the run, with this one's `rank` and their number, `size`.
    """

    section: ClassVar[str] = "ppo"
    settings_type: ClassVar[type[Settings] | None] = None
    supports_shaping: ClassVar[bool] = False
    supports_workers: ClassVar[bool] = False  # A subclass with a `learn` of its own must declare it again.
    supports_discount_by_turn: ClassVar[bool] = False
    supports_recurrence: ClassVar[bool] = False
    supports_moves_by: ClassVar[bool] = False
    supports_reward_bonus: ClassVar[bool] = False
    supports_game_mix: ClassVar[bool] = False
    required_extras: ClassVar[dict[str, str]] = {}  # The extra that installs each module.
    optimiser: torch.optim.Optimizer

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        self.config, self.settings, self.steps = config, config.section(self.section), 0
        self.worker_group = current_group()
        self.game = game = config.make_game()
        self.network = initial_network(config, trust_code)
        if is_recurrent(self.network) and not self.supports_recurrence:
            raise InputError(f"algorithm: {config.algorithm} cannot train a recurrent network: use algorithm: ppo")
        self.acting = neural_agent(game, 0, self.network, config.network)
        averaged = neural_agent(game, 0, frozen_copy(self.network), config.network)
        self.agent: Any = whole_agent(averaged, config.moves_by, config.seed, trust_code)
        self.pool = OpponentPool(config, self.acting, trust_code)
        self.opponent_pools = [self.pool]  # Under `seats`, each seat's learner has one.
        self.checkpointed: dict[str, Any] = {}

    @classmethod
    def check_config(cls, config: RunSettings) -> None:
        """Raise an `InputError` for a config that this learner cannot act on. An override should call the base's.

        Args:
            config: The config, as it is loaded.
        """
        cls.check_network(config)
        declaring = next(kind for kind in cls.__mro__ if {"supports_workers", "learn"} & vars(kind).keys())
        supports_workers = vars(declaring).get("supports_workers")
        for is_set, is_supported, refusal in (
            (config.shaping.potential, cls.supports_shaping, "does not shape rewards: remove shaping.potential"),
            (config.workers > 1, supports_workers, "cannot share a run among workers: set workers=1"),
            (
                config.learner.discount_by == "turn",
                cls.supports_discount_by_turn,
                "does not discount by turn: set learner.discount_by=decision",
            ),
            (config.network.gru_size, cls.supports_recurrence, f"does not take network.gru_size: {_OR_PPO}"),
            (config.moves_by, cls.supports_moves_by, f"does not take moves_by: {_OR_PPO}"),
            (config.reward_bonus, cls.supports_reward_bonus, f"does not take reward_bonus: {_OR_PPO}"),
            (config.game_mix, cls.supports_game_mix, f"does not take game_mix: {_OR_PPO}"),
        ):
            if is_set and not is_supported:
                raise InputError(f"algorithm: {config.algorithm} {refusal}")

    @classmethod
    def check_network(cls, config: RunSettings) -> None:
        if not network_type(config.make_game(), config.network).is_actor_critic:
            raise InputError(f"algorithm: {config.algorithm} cannot train the network {config.network.name}")
        if network_type(config.make_game(), config.network).only_talks and config.moves_by is None:
            raise InputError(f"the network {config.network.name} cannot move: name an agent in moves_by")

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        """Play and learn for one update.

        Args:
            progress: The share of `total_steps` taken, from 0 to 1.
            random: This update's generator. For exact resuming, draw only from it and from torch.

        Returns:
            The steps played, on all workers, and the metrics.
        """
        raise NotImplementedError

    def update(self) -> dict[str, float]:
        """Seed the generators, `learn`, move the average, add a past opponent if one is due, and return the metrics."""
        seed, before = self.worker_group.seed(self.config.seed), self.steps
        # Every draw follows from the seed and the step count, so a resumed run has no generator to restore.
        reseed(self.pool.agents, derive_seed(seed, "opponents", before))
        with seeded_torch(derive_seed(seed, "torch", before)):
            result = self.learn(before / self.config.total_steps, np.random.default_rng([seed, 1, before]))
        match result:
            case (int() | np.integer() as steps, Mapping() as metrics) if steps > 0:
                self.steps += int(steps)
            case _:
                raise TrainingError(f"{type(self).__name__}.learn must return the steps played, above 0, and a dict")
        # Early on, the plain mean of all updates keeps the untrained weights from lingering.
        polyak_update(self.agent.network, self.network, max(self.config.learner.average_rate, int(steps) / self.steps))
        self.pool.add_past_if_due(before, self.steps)
        return dict(metrics)

    def gradient_step(self, loss: Tensor, optimiser: torch.optim.Optimizer | None = None) -> None:
        """Take one step on the workers' mean gradient, with its norm clipped to `learner.max_grad_norm`.

        Args:
            loss: The scalar to minimise.
            optimiser: By default, the learner's own.

        Raises:
            TrainingError: The loss or the gradient is not finite.
        """
        optimiser = optimiser or self.optimiser
        optimiser.zero_grad()
        loss.backward()
        parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
        self.worker_group.average_gradients(parameters)
        norm = nn.utils.clip_grad_norm_(parameters, self.config.learner.max_grad_norm)
        if not (loss + norm).isfinite():
            raise self.not_finite()
        optimiser.step()

    def not_finite(self) -> TrainingError:
        advice = "try a lower learner.learning_rate, or less extreme weights in the loss"
        return TrainingError(f"the loss or a weight is not finite after {self.steps:,} steps: {advice}")

    def state(self) -> dict[str, Tensor]:
        """Return all that resuming needs beside the agent's weights."""
        parts = {name: tensors_of(part, self.network, name) for name, part in self._parts().items()}
        return {f"{name}.{key}": value for name, part in parts.items() for key, value in part.items()}

    def restore(self, steps: int, state: Mapping[str, Tensor]) -> None:
        self.steps = steps
        for name, part in self._parts().items():
            load_part(part, section(state, name), self.network)

    def _parts(self) -> dict[str, Any]:
        own = {"network": self.network, "past": self.pool}
        own |= {"optimiser": self.optimiser} if hasattr(self, "optimiser") else {}
        if taken := [name for name, part in self.checkpointed.items() if own.get(name, part) is not part]:
            raise InputError(f"checkpointed cannot use the name {taken[0]!r}, which every learner has")
        return own | self.checkpointed


class MeanMetrics:
    """Averages the figures of an update's gradient steps."""

    def __init__(self) -> None:
        self._values: dict[str, list[Tensor]] = defaultdict(list)

    def add(self, figures: Mapping[str, Tensor | float]) -> None:
        """Take in one gradient step's figures.

        Args:
            figures: Numbers or scalar tensors, by name.
        """
        for name, value in figures.items():
            self._values[name].append(torch.as_tensor(value).detach())

    def means(self) -> dict[str, float]:
        """Return each figure's mean over the steps that gave it."""
        # Read once, since each read makes a GPU wait.
        return {name: float(np.mean(torch.stack(values).tolist())) for name, values in self._values.items()}


def as_numbers(metrics: Mapping[str, Any]) -> dict[str, float]:
    """Convert metrics to floats."""
    numbers = {}
    for name, value in metrics.items():
        if not isinstance(name, str) or name in ("steps", "seconds"):
            raise InputError(f"a metric needs a name other than steps and seconds, not {reprlib.repr(name)}")
        number = value.item() if math.prod(getattr(value, "shape", (0,))) == 1 else value
        if not isinstance(number, int | float):
            raise InputError(f"the metric {name!r} must be one number, not {reprlib.repr(value)}")
        numbers[name] = float(number)
    return numbers


@contextmanager
def reported_memory(config: RunSettings, kind: type[Exception] = TrainingError) -> Iterator[None]:
    """Turn a failed allocation into an error of that `kind`, which names the settings that take memory."""
    try:
        yield
    except (MemoryError, RuntimeError, InputError) as error:
        cause = error.__cause__ if isinstance(error, InputError) else error
        # Torch has no class for it on the CPU.
        if not isinstance(cause, MemoryError | torch.OutOfMemoryError) and "DefaultCPUAllocator" not in str(cause):
            raise
        shared, network = config.learner, config.network
        raise kind(
            f"there is not enough memory for this run: lower learner.num_envs ({shared.num_envs:,}), "
            f"learner.rollout_steps ({shared.rollout_steps:,}), learner.minibatch_size ({shared.minibatch_size:,}), "
            f"network.width ({network.width:,}) or network.depth ({network.depth:,})"
        ) from error


def load_trained(config: RunSettings, trust_code: bool) -> NeuralAgent | TalkAgent:
    """Load the agent in `start_from`. If it has a network for each seat, take that of the config's seat."""
    name = str(config.start_from)
    agent = load(
        config.agent_source(name), config.game, 0, config.make_game().all_option_values(), trust_code=trust_code
    )
    if isinstance(agent, SeatPair):
        if config.seat not in PLAYERS:
            raise InputError(f"start_from={name} has a network for each seat: set seat, or name one seat's folder")
        agent = agent.in_seat(PLAYERS.index(config.seat))
    if not isinstance(agent, NeuralAgent | TalkAgent):
        raise InputError(
            f"start_from needs a checkpoint, a run folder or a pretrained network: {name!r} is not a plain network"
        )
    return copy.deepcopy(agent) if is_object_name(name) else agent  # Resuming loads weights into a frozen seat.


def initial_network(config: RunSettings, trust_code: bool) -> nn.Module:
    network = build_network(config.make_game(), config.network, derive_seed(config.seed, "weights"))
    if config.start_from:
        _copy_weights(config, network, trust_code)
    return network.to(_checked_device(config.device, current_group()))


def _copy_weights(config: RunSettings, network: nn.Module, trust_code: bool) -> None:
    """Load the weights of `start_from`, or say which settings would make them fit."""
    source, game, start = network_of(load_trained(config, trust_code)), config.make_game(), config.start_from
    theirs, ours = source.settings, config.network
    if theirs.feature_set != ours.feature_set:
        or_ppo = ", or train dubh_solus_fine_tune" if theirs.feature_set == 3 else ""
        raise InputError(
            f"start_from={start} reads feature set {theirs.feature_set}, and this run's network reads set "
            f"{ours.feature_set}. Set network.feature_set={theirs.feature_set}{or_ppo}"
        )
    try:
        load_weights(network, source.network.state_dict(), Path(str(start)))
    except InputError:
        if network_type(game, ours).is_actor_critic > network_type(game, theirs).is_actor_critic:
            raise InputError(
                f"start_from={start} is a `{theirs.name}` network, which algorithm: {config.algorithm} cannot train. "
                f"Use a config for expert_iteration, such as {game.name}_pretrained, or start from a run of PPO"
            ) from None
        wanted = theirs.model_dump(include={"name", "width", "depth", "belief_head", "gru_size", "options"})
        if changes := [f"network.{key}={value}" for key, value in wanted.items() if value != getattr(ours, key)]:
            raise InputError(f"start_from={start} does not fit its network: set {' '.join(changes)}") from None
        if source.trained_on.num_features != game.num_features:
            raise InputError(f"start_from={start} was trained under game_options that give other features") from None
        raise


@torch.no_grad()
def polyak_update(target: nn.Module, source: nn.Module, rate: float) -> None:
    """Move the target's weights towards the source's by this share of the way, and copy the buffers."""
    for own, latest in zip(target.parameters(), source.parameters(), strict=True):
        own.lerp_(latest, rate)
    for kept, latest_buffer in zip(target.buffers(), source.buffers(), strict=True):
        kept.copy_(latest_buffer)


def _checked_device(name: str, workers: WorkerGroup) -> torch.device:
    try:
        device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
        if device == torch.device("cuda") and workers.size > 1:  # A machine's workers take its GPUs in turn.
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % max(torch.cuda.device_count(), 1))
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"device {name!r} cannot be used ({reason}). Use cpu, auto, or a GPU such as cuda:0") from None
    return device
