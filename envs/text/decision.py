# MOVED
from . import game_of  # noqa
