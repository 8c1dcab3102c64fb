"""What both generations of expert iteration share: a run's two stages, value pretraining and distillation."""

import warnings

from ....core.errors import InputError
from ...learner import Learner
from ...settings import RunSettings
from ..ppo import refuse_magnet
from .settings import ExpertSettings

ACTIONS_A_TURN = 2


class ExpertLearner(Learner):
    """The first group of a subclass's `optimiser` holds the policy's parameters."""

    section, settings_type = "expert", ExpertSettings

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.expert: ExpertSettings = config.section("expert")

    @classmethod
    def check_config(cls, config: RunSettings) -> None:
        refuse_magnet(config)
        if config.learner.stagger_steps:
            raise InputError(f"algorithm: {config.algorithm} staggers its games itself: set learner.stagger_steps=0")
        super().check_config(config)

    def is_pretraining(self, progress: float) -> bool:
        # Extending a run lowers its progress, but never undoes a stage: Adam has moments for the policy once it learns.
        has_distilled = any(each in self.optimiser.state for each in self.optimiser.param_groups[0]["params"])
        return progress < self.expert.drill_share and not has_distilled

    def pretraining_steps(self, turns: int) -> int:
        """What so many turns count as. It warns if they end the run."""
        if self.steps + ACTIONS_A_TURN * turns >= self.config.total_steps:
            advice = "raise total_steps, or lower expert.drill_share or learner.num_envs"
            warnings.warn(f"the run ends in value pretraining, so its policy is untrained: {advice}", stacklevel=1)
        return ACTIONS_A_TURN * turns

    def policy_learning_rate(self, progress: float) -> float:
        """Its schedule runs over distillation alone."""
        share = self.expert.drill_share
        return self.config.learner.learning_rate.at((progress - share) / (1 - share))
