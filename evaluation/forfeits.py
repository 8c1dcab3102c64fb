# MOVED
from .matches import is_forfeit, raise_unless_forfeit  # noqa
