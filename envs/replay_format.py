# MOVED
from .replay import MAX_NAME_LENGTH  # noqa
