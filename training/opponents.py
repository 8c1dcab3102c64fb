# MOVED
from .games import OpponentPool, frozen_copy, pinned_name, playing_against  # noqa
