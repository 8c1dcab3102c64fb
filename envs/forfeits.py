# MOVED
from .base_env import ForfeitWarner  # noqa
