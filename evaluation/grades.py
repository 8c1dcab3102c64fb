"""The results of solving a game, and of evaluating an agent exactly in it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..agents.base import Agent
from ..core.tables import Part, Table, Tabular
from ..envs.game import Game

# The figures of a grade, by their names in metrics and in JSON.
FIGURES = {"exploitability": "Exploitability", "cost_of_honesty": "Cost of honesty", "lie_rate": "Lie rate"}
_SAMPLING_NOTE = (
    "estimated from {:,} actions at each decision. That is biased upwards, since the response also exploits "
    "sampling noise"
)
_FORFEITS_NOTE = (
    ". It forfeited {:.1%} of the samples, so it is more exploitable than this: they are left out, and a decision "
    "with nothing else counts as uniform play"
)


@dataclass(frozen=True, repr=False)
class Solution(Tabular, ABC):
    """Policies for both seats, and what they earn: against each other, or against the agent that they answer.

    Attributes:
        game: The game, under the options that were solved.
        values: The expected return of seat 0, which is the host or Bright, and that of seat 1.
        samples: Actions drawn at each decision, if the agent answered was sampled.
    """

    game: Game
    values: tuple[float, float]
    samples: int | None

    @property
    def value(self) -> float:
        """The expected return of the host, or of Bright."""
        return self.values[0]

    @property
    def note(self) -> str:
        """`"exact"`, or what the values' accuracy rests on: a solver's tolerance, or the agent's samples."""
        return "exact" if self.samples is None else _SAMPLING_NOTE.format(self.samples)

    @property
    def tables(self) -> list[Table]:
        """A table of its values, and then those that it shows."""
        values = [[f"{value:+z.4f}" for value in self.values]]
        return [Table([f"Value as {name.title()}" for name in self.game.seat_names], values, (0, 1)), *super().tables]

    @abstractmethod
    def agent(self, seed: int | None = 0) -> Agent:
        """Make an agent that plays these policies. It refuses a game with other options.

        Args:
            seed: Of its random stream.
        """


@dataclass(frozen=True, repr=False)
class Grade(Tabular):
    """Exploitability: what a best response earns above the game's value, averaged over the two seats.

    Attributes:
        value: The figure. It is biased upwards if the agent was sampled.
        samples: Actions drawn at each decision. None means that it is exact.
        lower: If it was sampled, what the same response earns against fresh samples, which is biased downwards.
        misfit: Whether it was sampled because its actions do not fit its probabilities.
        forfeited: The share of the samples that it forfeited, which are left out.
        cost_of_honesty: What it would lose as Dark, against a best response, if it had to tell the truth. It is
            negative if its lies do it harm. None in Das, and if it was sampled.
        lie_rate: The false share of its answers as Dark when it plays itself, or against uniform play if it never asks
            as Bright. None likewise, and if Dark cannot be asked.
    """

    value: float
    samples: int | None = None
    lower: float | None = None
    misfit: bool = False
    forfeited: float = 0.0
    cost_of_honesty: float | None = None
    lie_rate: float | None = None

    @property
    def note(self) -> str:
        """`"exact"`, or how the agent was sampled and what that biases."""
        if self.samples is None:
            return "exact"
        return (
            f"{_SAMPLING_NOTE.format(self.samples)}. The same response earns {self.lower:.4f} against fresh samples, "
            "which is biased downwards"
            + ". Its actions do not fit its stated probabilities" * self.misfit
            + _FORFEITS_NOTE.format(self.forfeited) * bool(self.forfeited)
        )

    @property
    def figures(self) -> dict[str, float]:
        """Those of `exploitability`, `cost_of_honesty` and `lie_rate` that it has, by name."""
        values = self.value, self.cost_of_honesty, self.lie_rate
        return {name: value for name, value in zip(FIGURES, values, strict=True) if value is not None}

    @property
    def cell(self) -> str:
        """The value as a table shows it, which says if it was sampled."""
        return f"{self.value:.4f}{' (sampled)' * bool(self.samples)}"

    def display(self) -> Iterator[Part]:
        yield f"Exploitability: {self.value:.4f} ({self.note})"
        if self.cost_of_honesty is not None and self.lie_rate is not None:
            yield (
                f"Cost of honesty: {self.cost_of_honesty:+z.4f} (what it would lose as Dark against a best response, "
                "if it had to tell the truth)"
            )
            yield f"Exact lie rate as Dark: {self.lie_rate:.1%}"

    @property
    def tables(self) -> list[Table]:
        """Its figures in one row. At the prompt it shows lines instead, which say what they mean."""
        cells = {key: f"{value:z.4f}" for key, value in self.figures.items()} | {"exploitability": self.cell}
        return [Table([FIGURES[key] for key in cells], [list(cells.values())], range(3))]

    def as_json(self) -> dict[str, Any]:
        """Return the figures, the lower estimate and the note as a dict for JSON."""
        return self.figures | {"exploitability_lower": self.lower, "exploitability_note": self.note}
