"""Das, version 0."""

from .das.features import FEATURES, SERIES_FEATURES, features
from .das.game import Das
from .das.rules import LAYOUTS
from .das.view import HIDDEN, OBSERVATION, SERIES_OBSERVATION
from .entry_points import EntryPoints

__all__ = [
    "FEATURES",
    "HIDDEN",
    "LAYOUTS",
    "OBSERVATION",
    "SERIES_FEATURES",
    "SERIES_OBSERVATION",
    "batch",
    "env",
    "features",
    "load_state",
    "parallel_env",
    "raw_env",
    "rebuild_state",
    "sample_state",
    "text_env",
]

_entry_points = EntryPoints(Das)
env = raw_env = _entry_points.env
parallel_env = _entry_points.parallel_env
text_env = _entry_points.text_env
rebuild_state = _entry_points.rebuild_state
sample_state = _entry_points.sample_state
load_state = _entry_points.load_state
batch = _entry_points.batch
