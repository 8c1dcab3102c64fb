# MOVED
from .roster import plays_of  # noqa
