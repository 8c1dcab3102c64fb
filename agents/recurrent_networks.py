# MOVED
from .network_base import GRUNetwork, Sequences, initial_states, is_recurrent, step, unroll  # noqa
