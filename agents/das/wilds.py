# MOVED
from .strategy import Decision, averaged_over_wilds, wild_before  # noqa
