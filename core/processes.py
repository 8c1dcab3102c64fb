# MOVED
from .concurrency import describe_ending  # noqa
