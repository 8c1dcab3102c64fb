# MOVED
from .config import check_range  # noqa
