"""Which of several runs or settings is best, with allowance for picking the leader after seeing the scores."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...envs.game import Game
from ...evaluation.comparisons import Comparison, Entrant, about_settings, compare_entrants
from ...evaluation.differences import exact_difference

Candidate = tuple[str, Sequence[Entrant]]  # A name and its seeds.
_ROUNDING = 1e-6


class Ranking(NamedTuple):
    leads: list[Comparison]  # Of the highest scorer with each of the others, the runner-up first.
    least_exploitable: str | None  # If the figures are exact and single one out.

    @property
    def leader(self) -> str:
        return self.leads[0].a.name

    @property
    def close(self) -> list[str]:
        """Those that the games cannot tell from the leader."""
        return [lead.b.name for lead in self.leads if lead.better != "a"]

    @property
    def best(self) -> str | None:
        """Leading every other at once needs no wider intervals: among equals it happens in at most 5% of reports."""
        return None if self.close else self.leader

    @property
    def behind(self) -> list[str]:
        """Without a best, a lead over some must hold for every pair that might have been picked (Bonferroni)."""
        pairs = math.comb(len(self.leads) + 1, 2)
        return [lead.b.name for lead in self.leads if not self.close or _holds_among(pairs, lead)]

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("leader", "best", "close", "behind", "least_exploitable")}


def rank(
    candidates: Sequence[Candidate], game: Game, seed: int, against: list[str], of_settings: bool = False
) -> Ranking | None:
    """None for fewer than two."""
    if len(candidates) < 2:
        return None
    leader, *others = sorted(candidates, key=lambda each: -float(np.mean([entrant.scores for entrant in each[1]])))
    leads = [compare_entrants(leader, other, game, seed, against) for other in others]
    if of_settings:
        leads = list(map(about_settings, leads))
    are_exact = all(lead.exploitability_difference is not None for lead in leads)
    has_lone_seed = of_settings and any(len(seeds) == 1 for _, seeds in candidates)
    return Ranking(leads, _least_exploitable(candidates) if are_exact and not has_lone_seed else None)


def _holds_among(pairs: int, lead: Comparison) -> bool:
    # The fewest degrees of freedom behind the interval widen it the most, and so err towards saying nothing.
    degrees = min([lead.games // 2 + 1, *(len(side.agents) - 1 for side in (lead.a, lead.b) if len(side.agents) > 1)])
    widening = stdtrit(degrees, 1 - 0.025 / pairs) / stdtrit(degrees, 0.975)
    mean, low, _ = lead.difference
    return bool(mean > widening * (mean - low))


def _least_exploitable(candidates: Sequence[Candidate]) -> str | None:
    figures = [(name, [each.exploitability or 0.0 for each in seeds]) for name, seeds in candidates]
    (name, least), *others = sorted(figures, key=lambda each: float(np.mean(each[1])))
    return name if all(exact_difference(other, least).low > _ROUNDING for _, other in others) else None
