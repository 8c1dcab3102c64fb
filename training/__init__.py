"""Training agents from configs."""

from .config import Config, load_config
from .ppo import TrainingError
from .run_folder import read_metrics
from .trainer import Interrupted, resume, train

__all__ = ["Config", "Interrupted", "TrainingError", "load_config", "read_metrics", "resume", "train"]
