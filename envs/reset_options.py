# MOVED
from .game_state import read_options  # noqa
