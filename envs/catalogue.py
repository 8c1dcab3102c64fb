# MOVED
from .registry import GAMES, game_name, make_game, one_game_per_layout  # noqa
