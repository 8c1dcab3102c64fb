# MOVED
from .concurrency import deferred_signals  # noqa
