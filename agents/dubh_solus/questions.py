# MOVED
from .search import NO_QUESTION, TRUE_ANSWERS, best_questions, bits  # noqa
