# MOVED
from ..leagues import CITIES, SEASONS  # noqa
