# MOVED
from ..expert_iteration.learner import BeliefExpertIteration as ExpertIteration2  # noqa
