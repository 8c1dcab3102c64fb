"""The games. Importing this package registers their ids, and does not import torch."""

from ..core.errors import IllegalActionError, InputError
from ..core.jit import rule
from . import das_v0, dubh_solus_v0
from .batch import Batch, Step
from .das.game import Das
from .dubh_solus.game import DubhSolus
from .entry_points import EntryPoints
from .game import Parts
from .game_state import GameState
from .registry import register_game
from .replay import Replay

__all__ = [
    "Batch",
    "Das",
    "DubhSolus",
    "EntryPoints",
    "GameState",
    "IllegalActionError",
    "InputError",
    "Parts",
    "Replay",
    "Step",
    "das_v0",
    "dubh_solus_v0",
    "register_game",
    "rule",
]

register_game(Das)
register_game(DubhSolus)
