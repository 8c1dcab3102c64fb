# MOVED
from .intrinsics import size, lowest, contains  # noqa
