# MOVED
from .base_env import CopyDetector  # noqa
