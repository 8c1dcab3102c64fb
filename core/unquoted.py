# MOVED
from .settings import read_as, refuse_ambiguous  # noqa
