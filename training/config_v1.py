# MOVED
from .config import as_trained  # noqa
