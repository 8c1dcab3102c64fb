# MOVED
from ..scorecards import Scorecard, benchmark  # noqa
