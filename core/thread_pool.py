# MOVED
from .concurrency import ThreadPool  # noqa
