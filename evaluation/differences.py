# MOVED
from .intervals import exact_difference, paired_difference, probability_of_improvement  # noqa
