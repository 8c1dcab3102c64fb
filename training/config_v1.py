# MOVED
from .config import as_trained  # noqa

with_released_keys = dict  # MOVED
