# MOVED
from ..leagues import FORMAT, run_league  # noqa
