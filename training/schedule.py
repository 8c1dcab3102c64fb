# MOVED
from .settings import MAX_LEARNING_RATE, Weight, Share, Schedule, Scheduled, LearningRate  # noqa
