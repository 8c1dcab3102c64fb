# MOVED
from ..scorecards import PROTOCOLS, protocol_for  # noqa
