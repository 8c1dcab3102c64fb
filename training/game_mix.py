# MOVED
from .games import blank_games  # noqa
