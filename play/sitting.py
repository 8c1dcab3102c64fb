# MOVED
from .session import Sitting  # noqa
