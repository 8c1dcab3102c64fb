# MOVED
from ..leagues import run_league  # noqa
