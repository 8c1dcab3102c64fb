# MOVED
from ..scorecards import FORMAT, FORMAT_VERSION  # noqa
