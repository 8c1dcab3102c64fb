# MOVED
from ..adapters.workers import ThisProcess, Workers, open_workers  # noqa
