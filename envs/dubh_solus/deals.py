# MOVED
from .cards import HandSet, allowed_hands, ways_to_deal  # noqa
