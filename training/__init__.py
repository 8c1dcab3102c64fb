"""Training agents from configs, one run or a sweep of them; users' own learners and callbacks; responders; reports."""

from ..agents.networks import register_network
from ..core.errors import TrainingError
from ..core.settings import Settings
from .algorithms import register_learner
from .algorithms.ppo import PPO, OnPolicyLearner
from .algorithms.rnad import RNaD
from .callbacks import Callback, Run
from .config import Config, load_config
from .gae import gae_by_seat
from .games import TrainingGames
from .learner import Learner, MeanMetrics
from .reports import TrainingReport, learning_curves, make_report, write_report
from .responder import Exploitation, exploit
from .rollout import Minibatch, Rollout
from .run_folder import read_metrics
from .settings import Schedule, Scheduled
from .sweeps import Sweep, resume_sweep, sweep
from .trainer import resume, train
from .training_loop import Interrupted

__all__ = [
    "PPO",
    "Callback",
    "Config",
    "Exploitation",
    "Interrupted",
    "Learner",
    "MeanMetrics",
    "Minibatch",
    "OnPolicyLearner",
    "RNaD",
    "Rollout",
    "Run",
    "Schedule",
    "Scheduled",
    "Settings",
    "Sweep",
    "TrainingError",
    "TrainingGames",
    "TrainingReport",
    "exploit",
    "gae_by_seat",
    "learning_curves",
    "load_config",
    "make_report",
    "read_metrics",
    "register_learner",
    "register_network",
    "resume",
    "resume_sweep",
    "sweep",
    "train",
    "write_report",
]
