# MOVED
from . import check_alone  # noqa
