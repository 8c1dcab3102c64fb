# MOVED
from .learner import ExpertSettings  # noqa
