"""The learners that a config can name: the built-in ones, registered ones, and any by its import path."""

import reprlib
from typing import Any

from ...agents.networks import seeded_torch
from ...core.concurrency import torch_threads
from ...core.errors import InputError, tidy_name, unknown
from ...core.rng import derive_seed
from ...core.settings import Settings
from ...core.user_code import import_object, import_path_of, is_import_path
from ..learner import Learner, reported_memory
from ..seat_learners import SeatLearners
from ..settings import RunSettings
from ..worker_group import ALONE, CURRENT_GROUP, WorkerGroup, set_within
from .expert_iteration.learner import BeliefExpertIteration, ExpertLearner, MoveExpertIteration
from .mccfr import MCCFR
from .ppo import PPO, OnPolicyLearner
from .rnad import RNaD
from .sb3 import SB3Learner

ALGORITHMS: dict[str, type[Learner]] = {
    "ppo": PPO,
    "rnad": RNaD,
    "sb3_maskable_ppo": SB3Learner,
    "expert_iteration": MoveExpertIteration,
    "expert_iteration_2": BeliefExpertIteration,
    "mccfr": MCCFR,
}
BUILT_IN = tuple(ALGORITHMS)
_BUILT_IN_SECTIONS = {kind.section: kind.settings_type for kind in (PPO, RNaD, ExpertLearner)}
_FILE_KEYS = ("extends", "format_version")
# Nothing calls these, so a learner that overrides one would silently train without it.
_FORMER_HOOKS = {
    Learner: {"_learn": "override learn", "_sections": "add its state to checkpointed"},
    OnPolicyLearner: {"_loss": "override loss", "_prepared": "override prepare"},
}


def register_learner(name: str, learner: type[Learner]) -> None:
    """Let configs use `algorithm: <name>` in this process.

    Args:
        name: A plain name that no built-in learner has.
        learner: A subclass of `Learner`.
    """
    if not isinstance(name, str) or not tidy_name(name) or tidy_name(name) in BUILT_IN or ":" in name:
        raise InputError(f"{name!r} cannot be registered: choose a plain name other than {', '.join(BUILT_IN)}")
    ALGORITHMS[tidy_name(name)] = _checked(learner, name)


def algorithm_name(given: Any) -> str:
    """Return the name that a config stores, for a name, an import path or a class."""
    name = next((name for name, kind in ALGORITHMS.items() if kind is given), None) or import_path_of(given)
    if isinstance(name, str) and is_import_path(name):
        return name
    if not isinstance(name, str) or tidy_name(name) not in ALGORITHMS:
        hint = "package.module:Class, or a name given to register_learner in this process"
        raise InputError(f"{unknown('algorithm', given, ALGORITHMS)}, {hint}")
    return str(tidy_name(name))


def learner_type(algorithm: str) -> type[Learner]:
    return ALGORITHMS.get(algorithm) or _checked(import_object(algorithm), algorithm)


def build_learner(config: RunSettings, trust_code: bool, workers: WorkerGroup = ALONE) -> Learner:
    def build(own: RunSettings) -> Learner:
        with seeded_torch(derive_seed(own.seed, "learner")):  # For any further networks.
            return learner_type(own.algorithm)(own, trust_code)

    # Orthogonal weights round by the thread count.
    with set_within(CURRENT_GROUP, workers), torch_threads(config.threads), reported_memory(config, InputError):
        return SeatLearners(config, trust_code, build) if config.seats else build(config)


def _checked(kind: Any, name: str) -> type[Learner]:
    if not isinstance(kind, type) or not issubclass(kind, Learner):
        raise InputError(f"the learner {name} must be a subclass of dasolus.training.Learner, not {reprlib.repr(kind)}")
    for base, hooks in _FORMER_HOOKS.items():
        if issubclass(kind, base) and (hook := next((each for each in hooks if hasattr(kind, each)), None)):
            raise InputError(f"the learner {name} defines {hook}, which is no longer called: {hooks[hook]} instead")
    if kind.learn is Learner.learn:
        raise InputError(f"the learner {name} must implement learn")
    if kind.learn is OnPolicyLearner.learn and getattr(kind, "loss", None) is OnPolicyLearner.loss:
        raise InputError(f"the learner {name} must implement loss")
    section, settings = kind.section, kind.settings_type
    if section in _BUILT_IN_SECTIONS and settings in (None, _BUILT_IN_SECTIONS[section]):
        return kind
    if not isinstance(settings, type) or not issubclass(settings, Settings):
        raise InputError(f"the settings_type of the learner {name} must be a subclass of dasolus.training.Settings")
    is_taken = section in (*_BUILT_IN_SECTIONS, *RunSettings.model_fields, *dir(RunSettings), *_FILE_KEYS)
    if is_taken or not str(section).isidentifier() or section != tidy_name(section):
        raise InputError(f"the learner {name} needs a section of its own, in lower case: {section!r} cannot be used")
    return kind
