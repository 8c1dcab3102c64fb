"""Training agents from configs."""

from ..agents.networks import register_network
from ..envs.checks import TrainingError
from .config import Config, load_config
from .run_folder import read_metrics
from .trainer import Interrupted, resume, train

__all__ = [
    "Config",
    "Interrupted",
    "TrainingError",
    "load_config",
    "read_metrics",
    "register_network",
    "resume",
    "train",
]
