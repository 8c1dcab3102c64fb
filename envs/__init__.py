"""The games. Importing this package registers their ids, and does not import torch."""

import pettingzoo

from . import das_v0, dubh_solus_v0
from .batch import Batch, Step
from .checks import IllegalActionError, InputError
from .game_state import GameState

__all__ = ["Batch", "GameState", "IllegalActionError", "InputError", "Step", "das_v0", "dubh_solus_v0"]

# PettingZoo has had a registry only since 1.27.
if hasattr(pettingzoo, "register"):
    for _name in ("das", "dubh_solus"):
        pettingzoo.register("aec", f"dasolus/{_name}-v0", f"{__name__}.{_name}_v0:env")
        pettingzoo.register("parallel", f"dasolus/{_name}-v0", f"{__name__}.{_name}_v0:parallel_env")
