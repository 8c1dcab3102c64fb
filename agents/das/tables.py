# MOVED
from .strategy import MIDDLE, patron_columns, sights  # noqa
