"""Settings that change as a run goes on."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from ..core.errors import InputError
from ..core.settings import Real, Settings

MAX_LEARNING_RATE = 1e20  # Far past any that works, and short of overflowing the optimiser.

Weight = Annotated[Real, Field(ge=0)]
Share = Annotated[Real, Field(ge=0, le=1)]


class Schedule(Settings):
    """A setting that follows a straight line from the start of the run to its end.

    Attributes:
        start: Its first value, zero or more.
        end: Its last value, zero or more.
    """

    start: Weight
    end: Weight

    def at(self, progress: float) -> float:
        """Return the value at some point of the run.

        Args:
            progress: The share of `total_steps` taken. It is clipped to lie from 0 to 1.
        """
        return self.start + (self.end - self.start) * min(max(progress, 0.0), 1.0)


def _checked_learning_rate(schedule: Schedule) -> Schedule:
    if max(schedule.start, schedule.end) > MAX_LEARNING_RATE:
        raise InputError(f"a learning rate must be at most {MAX_LEARNING_RATE:g}")
    return schedule


Scheduled = Annotated[
    Schedule, BeforeValidator(lambda v: v if isinstance(v, Mapping | Schedule) else {"start": v, "end": v})
]
"""The type for a field of `Settings` that holds a `Schedule`. It takes `{start, end}`, or a number for a constant."""
LearningRate = Annotated[Scheduled, AfterValidator(_checked_learning_rate)]
