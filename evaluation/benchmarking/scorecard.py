"""What the benchmark found."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any, NamedTuple

from ...core.json_files import wrap
from ...envs.game import Game
from ..das.exact import Grade
from ..dubh_solus.honesty import Honesty
from ..intervals import Estimate
from ..matches import Pairs
from ..ratings import rate_against
from .jobs import pairs_of
from .protocols import RATED_PART, GradePlan, MatchPlan, protocol_for

FORMAT, FORMAT_VERSION = "dasolus-scorecard", 1


class Result(NamedTuple):
    part: str
    opponent: str
    game: Game
    pairs: Pairs


@dataclass(frozen=True)
class Scorecard:
    """The result of `benchmark`.

    Attributes:
        agent: The agent's name.
        game: The game, under its default options.
        version: The protocol's version.
        quick: Whether it played the short form.
        elo: The headline in Dubh Solus: the rating on even deals. None in Das.
        open_ended: It won every rated game, or lost them all, so the true rating may be any way further out.
        grades: In Das, its exploitability under each set of options. The first is the headline.
        results: For each match, its `part`, `opponent`, `game` and `pairs`. `pairs.tally()` gives its `Tally`.
        honesty: In Dubh Solus, by side.
        timing: All that may differ between two runs.
    """

    agent: str
    game: Game
    version: int
    quick: bool
    elo: Estimate | None
    open_ended: bool
    grades: dict[str, Grade]
    results: list[Result]
    honesty: dict[str, Honesty]
    timing: dict[str, Any]

    @classmethod
    def of(
        cls,
        agent: str,
        game: Game,
        version: int,
        quick: bool,
        jobs: Sequence[tuple[MatchPlan | GradePlan, dict[str, Any]]],
        timing: dict[str, Any],
    ) -> "Scorecard":
        protocol = protocol_for(game, version)

        def outputs(plan: object) -> list[dict[str, Any]]:
            return [output for each, output in jobs if each is plan]

        results = [
            Result(
                plan.part, plan.opponent, game.with_options(plan.options), Pairs.joined([*map(pairs_of, outputs(plan))])
            )
            for plan in protocol.matches
        ]
        grades = {plan.name: Grade(**outputs(plan)[0]) for plan in protocol.grades}
        honesty = {side: Honesty.from_json(talk[side]) for talk in outputs(protocol.honesty) for side in talk}
        elo, open_ended = None, False
        if rated := [result for result in results if result.part == RATED_PART]:
            shares = [result.pairs.scores[0] for result in rated]
            elo = rate_against(shares, [protocol.ladder[result.opponent] for result in rated], protocol.seed)
            open_ended = any(all((each == extreme).all() for each in shares) for extreme in (0, 1))
        return cls(agent, game, version, quick, elo, open_ended, grades, results, honesty, timing)

    @property
    def protocol(self) -> str:
        """The name to cite."""
        return f"Dasolus benchmark v{self.version}{' (quick)' * self.quick}, {self.game.env_id}"

    @property
    def exploitability(self) -> float | None:
        """The headline in Das: exploitability in the standard game. None in Dubh Solus."""
        return next((grade.value for grade in self.grades.values()), None)

    def as_json(self) -> dict[str, Any]:
        """Return the scorecard as a dict in the format `dasolus-scorecard`."""
        protocol = protocol_for(self.game, self.version)
        document = {
            "protocol": self.protocol,
            "benchmark_version": self.version,
            "quick": self.quick,
            "dasolus_version": metadata.version("dasolus"),
            "agent": self.agent,
            "game": self.game.name,
            "env_version": self.game.env_version,
            "seed": protocol.seed,
        }
        if self.elo is not None:
            document |= {"elo": self.elo.as_json(), "open_ended": self.open_ended, "ladder": dict(protocol.ladder)}
        if self.grades:
            document |= {"exploitability": self.exploitability}
            document["grades"] = [
                {"name": plan.name, "game_options": self.game.with_options(plan.options).all_option_values()}
                | self.grades[plan.name].as_json()
                for plan in protocol.grades
            ]
        document["results"] = [
            {"part": part, "opponent": opponent, "game_options": game.all_option_values(), **pairs.as_json()}
            for part, opponent, game, pairs in self.results
        ]
        if self.honesty:
            document["honesty"] = {side: figures.as_json() for side, figures in self.honesty.items()}
        return wrap(document | {"timing": self.timing}, FORMAT, FORMAT_VERSION)
