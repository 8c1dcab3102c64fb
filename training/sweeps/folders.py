# MOVED
from .running import report_command  # noqa
