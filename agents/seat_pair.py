# MOVED
from .loading import SeatPair, SeatPair as seat_pair  # noqa
