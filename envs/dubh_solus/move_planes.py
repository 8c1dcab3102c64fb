# MOVED
from .features.by_move import KINDS_OF_RANGES, MOVE_PLANES, RANGES  # noqa
