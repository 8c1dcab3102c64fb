# MOVED
from .features.prospects import are_two_spare, hunted, posts, reach_of, reach_of_kinds, singles, spare  # noqa
