# MOVED
from . import correction  # noqa
