# MOVED
from .states import CopyError  # noqa
