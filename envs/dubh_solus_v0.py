"""Dubh Solus, version 0."""

from .dubh_solus.action_features import ACTION_FEATURES
from .dubh_solus.beliefs import belief, proven_lies
from .dubh_solus.board import MIRROR
from .dubh_solus.cards import HANDS
from .dubh_solus.features import FEATURES, GLOBAL_FEATURES, TRIANGLE_FEATURES, features
from .dubh_solus.features_v2 import FEATURES as FEATURES_V2
from .dubh_solus.features_v2 import GLOBAL_FEATURES as GLOBAL_FEATURES_V2
from .dubh_solus.features_v2 import KIND_FEATURES
from .dubh_solus.features_v2 import features as features_v2
from .dubh_solus.game import DubhSolus
from .dubh_solus.position import position
from .dubh_solus.view import HIDDEN, OBSERVATION
from .entry_points import EntryPoints

__all__ = [
    "ACTION_FEATURES",
    "FEATURES",
    "FEATURES_V2",
    "GLOBAL_FEATURES",
    "GLOBAL_FEATURES_V2",
    "HANDS",
    "HIDDEN",
    "KIND_FEATURES",
    "MIRROR",
    "OBSERVATION",
    "TRIANGLE_FEATURES",
    "batch",
    "belief",
    "env",
    "features",
    "features_v2",
    "load_state",
    "parallel_env",
    "position",
    "proven_lies",
    "raw_env",
    "rebuild_state",
    "sample_state",
]

_entry_points = EntryPoints(DubhSolus)
env = raw_env = _entry_points.env
parallel_env = _entry_points.parallel_env
rebuild_state = _entry_points.rebuild_state
sample_state = _entry_points.sample_state
load_state = _entry_points.load_state
batch = _entry_points.batch
