# MOVED
from ..agents.faults import is_forfeit, raise_unless_forfeit  # noqa
