# MOVED
from .agent import refuse_language_model  # noqa
