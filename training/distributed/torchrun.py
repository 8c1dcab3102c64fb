# MOVED
from . import is_launched_follower as has_followed  # noqa
