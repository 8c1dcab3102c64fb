"""The `expert` section of a config."""

from typing import Annotated

from pydantic import Field

from ....core.settings import Real, Settings, between
from ...schedule import LearningRate, Schedule, Weight


class ExpertSettings(Settings):
    drill_share: Annotated[Real, Field(ge=0, lt=1)] = 0.8  # The share of the run spent on value pretraining.
    respond: bool = False  # Expect the opponents' actual moves, and not the best ones.
    moves: Annotated[int, between(2, 256)] = 16  # How many moves the critic rates at each turn.
    temperature: Annotated[Real, Field(gt=0)] = 0.015  # The weight of the policy's entropy.
    exploration: Weight = 0.01  # The scale of the Gumbel noise on values, when a move is chosen.
    critic_learning_rate: LearningRate = Schedule(start=3e-3, end=3e-5)
