# MOVED
from .saved_agents import SeatPair, SeatPair as seat_pair  # noqa
