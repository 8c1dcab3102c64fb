"""One config trained over several seeds and settings."""

from .results import Sweep
from .running import resume_sweep, sweep

__all__ = ["Sweep", "resume_sweep", "sweep"]
