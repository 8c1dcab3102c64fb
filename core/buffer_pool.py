# MOVED
from .jit import BufferPool  # noqa
