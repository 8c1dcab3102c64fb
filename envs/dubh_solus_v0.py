"""Dubh Solus, version 0."""

from .dubh_solus.beliefs import belief, proven_lies
from .dubh_solus.board import MIRROR
from .dubh_solus.cards import HANDS
from .dubh_solus.features.by_action import ACTION_FEATURES, KIND_FEATURES
from .dubh_solus.features.by_action import FEATURES as FEATURES_V2
from .dubh_solus.features.by_action import GLOBAL_FEATURES as GLOBAL_FEATURES_V2
from .dubh_solus.features.by_action import features as features_v2
from .dubh_solus.features.by_move import EVIDENCE_FEATURES, MOVE_PLANES
from .dubh_solus.features.by_move import FEATURES as FEATURES_V3
from .dubh_solus.features.by_move import features as features_v3
from .dubh_solus.features.by_triangle import FEATURES, GLOBAL_FEATURES, TRIANGLE_FEATURES, features
from .dubh_solus.game import DubhSolus
from .dubh_solus.position import position
from .dubh_solus.view import HIDDEN, OBSERVATION
from .entry_points import EntryPoints

__all__ = [
    "ACTION_FEATURES",
    "EVIDENCE_FEATURES",
    "FEATURES",
    "FEATURES_V2",
    "FEATURES_V3",
    "GLOBAL_FEATURES",
    "GLOBAL_FEATURES_V2",
    "HANDS",
    "HIDDEN",
    "KIND_FEATURES",
    "MIRROR",
    "MOVE_PLANES",
    "OBSERVATION",
    "TRIANGLE_FEATURES",
    "batch",
    "belief",
    "env",
    "features",
    "features_v2",
    "features_v3",
    "load_state",
    "parallel_env",
    "position",
    "proven_lies",
    "raw_env",
    "rebuild_state",
    "sample_state",
    "text_env",
]

_entry_points = EntryPoints(DubhSolus)
env = raw_env = _entry_points.env
parallel_env = _entry_points.parallel_env
text_env = _entry_points.text_env
rebuild_state = _entry_points.rebuild_state
sample_state = _entry_points.sample_state
load_state = _entry_points.load_state
batch = _entry_points.batch
