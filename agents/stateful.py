# MOVED
from .base import StatefulAgent  # noqa
