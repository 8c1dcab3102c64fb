# MOVED
from types import SimpleNamespace as RowDraws  # noqa
