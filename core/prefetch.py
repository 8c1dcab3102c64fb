# MOVED
from .intrinsics import prefetch, prefetch_part  # noqa
