"""Whether A is better than B. Each is an agent, or the same setting trained from several seeds."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import ExactAgent
from ..agents.chat.agent import Usage, keeping_replies
from ..agents.forfeits import forfeiting
from ..core.jit import Array
from ..core.json_files import wrap
from ..core.workers import ThisProcess
from ..envs.game import Game
from .das.exact import exact_exploitability
from .differences import exact_difference, paired_difference, probability_of_improvement
from .finished_matches import ProgressFile, identity_of, keeping_matches
from .intervals import Estimate
from .matches import Pairs, check_total_games, count_pairs
from .pairings import Contestant, forecast_field, play_pairings
from .report import Report
from .round_robins import load_field
from .seed_sets import as_list, seed_set
from .usage import usage_by_name, usage_json

FORMAT, _FORMAT_VERSION = "dasolus-comparison", 1


class Side(NamedTuple):
    """A or B in a comparison.

    Attributes:
        name: The agent's, or that of the set of seeds.
        agents: A name for each seed.
        score: The mean score, over seeds and opponents.
    """

    name: str
    agents: list[str]
    score: float


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. Each difference is A's figure minus B's.

    Attributes:
        a: The first side.
        b: The second side.
        game: The game and the options that were played.
        seed: The comparison's seed.
        games: In each match.
        against: The common opponents. Empty if the sides played each other.
        difference: In score, averaged over the opponents. Head to head, a score of 0.6 is a difference of 0.2.
        margin_difference: In mean margin.
        probability_of_improvement: That a seed of A truly scores more than one of B, each drawn from those that
            played. None for settings of which one has a single seed.
        exploitability_difference: In a single game of Das, if all of them play their stated probabilities.
        of_settings: Whether the sides stand for ways of training, and not just for the agents that played. If one
            of them then has a single seed, every interval is the whole range.
        usage: By name, over the matches in which an agent could forfeit.
        left_out: Each run or agent that is no further seed of its side, and the one that it repeats.
    """

    a: Side
    b: Side
    game: Game
    seed: int
    games: int
    against: list[str]
    difference: Estimate
    margin_difference: Estimate
    probability_of_improvement: float | None
    exploitability_difference: Estimate | None
    of_settings: bool = False
    usage: dict[str, Usage] = dataclasses.field(default_factory=dict)
    left_out: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def better(self) -> str | None:
        """`"a"` or `"b"` by score, or None if the games cannot tell."""
        return "a" if self.difference.low > 0 else "b" if self.difference.high < 0 else None

    @property
    def sentence(self) -> str:
        """The verdict in words. The comparison prints as this."""
        a, b = self.a.name, self.b.name
        where = f"against {' and '.join(self.against)}" if self.against else "head to head"
        if self.better is None:
            text = f"The games cannot tell whether {a} is better than {b} {where}: the difference in score is "
            text += self.difference.signed()
        else:
            winner, loser, lead = (a, b, self.difference) if self.better == "a" else (b, a, -self.difference)
            text = f"{winner} is better than {loser} {where}: it scores {lead} more"
        counts = len(self.a.agents), len(self.b.agents)
        first, second = counts[::-1] if self.better == "b" else counts
        text += "." if counts == (1, 1) else f", over {first} and {second} seeds."
        # In Das an agent can outscore another and still be further from an equilibrium.
        if (gap := self.exploitability_difference) is not None and (gap.low > 1e-6 or gap.high < -1e-6):
            text += f" {b if gap.mean > 0 else a} is the less exploitable, by {abs(gap.mean):.3f}."
        if self.of_settings and min(counts) == 1:
            text += " A lone run says nothing about the other seeds of its setting."
        for name, counted in self.left_out.items():
            text += f" {name} is left out, since it has the seed or the weights of {counted}."
        return text

    def __str__(self) -> str:
        return self.sentence

    def as_json(self) -> dict[str, Any]:
        """Return the comparison as a dict in the format `dasolus-comparison`."""
        gap = self.exploitability_difference
        document = {
            "a": self.a._asdict(),
            "b": self.b._asdict(),
            **self.game.as_json(),
            "seed": self.seed,
            "games": self.games,
            "against": self.against,
            "difference": self.difference.as_json(),
            "margin_difference": self.margin_difference.as_json(),
            "exploitability_difference": gap and gap.as_json(),
            "probability_of_improvement": self.probability_of_improvement,
            "better": self.better,
            "sentence": self.sentence,
            "left_out": self.left_out,
        }
        return wrap(document | usage_json(self.usage), FORMAT, _FORMAT_VERSION)


class Entrant(NamedTuple):
    """One seed's results. Arrays are [opponent, pair], from its own side."""

    name: str
    scores: Array
    margins: Array
    exploitability: float | None

    @classmethod
    def of(cls, name: str, matches: Sequence[Pairs], exploitability: float | None, side: int = 0) -> "Entrant":
        scores, margins = [each.scores[side] for each in matches], [each.margins[side].mean(axis=1) for each in matches]
        return cls(name, np.array(scores), np.array(margins), exploitability)

    @classmethod
    def of_report(cls, name: str, report: Report) -> "Entrant":
        is_exact = report.grade is not None and report.grade.samples is None
        return cls.of(name, [match.pairs for match in report.matches], report.exploitability if is_exact else None)


def compare(
    a: Any,
    b: Any,
    against: Any = None,
    *,
    game: str | None = None,
    games: int = 1000,
    seed: int = 0,
    game_options: Mapping[str, Any] | None = None,
    ray: bool | str = False,
    trust_code: bool = False,
    on_match: Callable[[int, int], None] | None = None,
    progress: ProgressFile = None,
    forfeits: bool = False,
    same_agents: bool = False,
) -> Comparison:
    """Test whether A is better than B, by playing both on the same deals.

    Args:
        a: Anything that `load` takes, or a set of seeds: a list of those, or a folder of runs such as a sweep's
            setting. Every run in a set must have finished.
        b: Likewise.
        against: A common opponent, or a list of them. Without any, every seed of A plays every seed of B.
        game: `"das"` or `"dubh_solus"`. It may be left out where an agent settles it.
        games: For each match. An even number.
        seed: Fixes the deals and the agents' random draws.
        game_options: The game's options, laid over those of the first checkpoint among the agents.
        ray: True runs on the Ray that is already connected, or else on a local one. `"HOST:PORT"` uses a cluster.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        on_match: Called after each match with the number of matches played so far, and of all.
        progress: A file of finished matches to continue from, and to add to. By default one is written under `runs`
            only after a stop or an error. False keeps none.
        forfeits: An agent that raises or plays illegally loses that game, and the others go on.
        same_agents: Say that your own agents and language models are unchanged, so that their saved matches are reused.
    """
    count_pairs(games)
    (name_a, given_a, repeats_a), (name_b, given_b, repeats_b) = seed_set(a), seed_set(b)
    given_opponents = as_list(against)
    size_a, size = len(given_a), len(given_a) + len(given_b)
    opposing = range(size, size + len(given_opponents))
    pairings = list(product(range(size), opposing) if opposing else product(range(size_a), range(size_a, size)))
    check_total_games(len(pairings), games)
    given = [*given_a, *given_b, *given_opponents]
    played, field = load_field(given, game, game_options, seed, trust_code)
    contestants = [
        Contestant(agent.name, agent, identity_of(each, agent)) for each, agent in zip(given, field, strict=True)
    ]
    # Against a common opponent everyone has the draws of `evaluate`, so that equal agents get equal results.
    numbers = {pairing: 0 if opposing else number for number, pairing in enumerate(pairings)}
    is_graded = played.is_solvable and all(isinstance(agent, ExactAgent) for agent in field[:size])

    results: dict[tuple[int, int], Pairs] = {}
    usage, names, settings = [], [agent.name for agent in field], (played.as_json(), games, seed)
    with (
        keeping_replies(field, ("comparison", settings)),
        forfeiting(field, forfeits),
        keeping_matches("comparison", settings, zip(names, given, strict=True), progress, same_agents, ray) as kept,
    ):
        forecast_field(played, field, pairings, games)
        all_results = play_pairings(kept, played, contestants, numbers, games, seed)
        for pairing, (result, _, spent) in zip(pairings, all_results, strict=True):
            results[pairing] = result
            usage.append((pairing, spent))
            if on_match:
                on_match(len(results), len(pairings))
        jobs = [partial(exact_exploitability, agent, played, seed) for agent in field[:size] if is_graded]
        exploitabilities = [*ThisProcess().run(jobs)] or [None] * size

    entrants = []
    for index, agent in enumerate(field[:size]):
        side = int(not opposing and index >= size_a)
        matches = [result for pairing, result in results.items() if pairing[side] == index]
        entrants.append(Entrant.of(agent.name, matches, exploitabilities[index], side))
    sides = (name_a or field[0].name, entrants[:size_a]), (name_b or field[size_a].name, entrants[size_a:])
    found = compare_entrants(*sides, played, seed, names[size:])
    return replace(found, usage=usage_by_name(names, usage), left_out=repeats_a | repeats_b)


def compare_with_first(
    settings: Sequence[tuple[str, Sequence[Entrant]]], game: Game, seed: int, against: list[str]
) -> list[Comparison]:
    """Each later setting as A, and the first as B. Taking the best for B would favour whichever was luckiest."""
    played = [setting for setting in settings if setting[1]]
    return [about_settings(compare_entrants(setting, played[0], game, seed, against)) for setting in played[1:]]


def about_settings(found: Comparison) -> Comparison:
    """Keep what a comparison of runs shows of their settings. One seed has no spread, so it bounds no difference."""
    if min(len(found.a.agents), len(found.b.agents)) > 1:
        return replace(found, of_settings=True)
    game, gap = found.game, found.exploitability_difference
    return replace(
        found,
        difference=Estimate(found.difference.mean, -1.0, 1.0),
        margin_difference=Estimate(found.margin_difference.mean, -2 * game.widest_margin, 2 * game.widest_margin),
        exploitability_difference=gap and Estimate(gap.mean, -game.widest_return, game.widest_return),
        probability_of_improvement=None,
        of_settings=True,
    )


def compare_entrants(
    a: tuple[str, Sequence[Entrant]], b: tuple[str, Sequence[Entrant]], game: Game, seed: int, against: list[str]
) -> Comparison:
    """Each side is a name and its seeds. Their opponents were `against` or, if that is empty, the other's seeds."""

    def differences(figure: str) -> Iterator[Array]:
        of_a, of_b = ([getattr(entrant, figure) for entrant in side[1]] for side in (a, b))
        if against:
            means_of_b = np.mean(of_b, axis=1)
            return (own.mean(axis=0) - means_of_b for own in of_a)
        return (own - np.array([other[index] for other in of_b]) for index, own in enumerate(of_a))

    score, improvement = paired_difference(differences("scores")), probability_of_improvement(differences("scores"))
    margin = paired_difference(differences("margins"), game.widest_margin)
    exact_a, exact_b = (_exploitabilities(side[1]) for side in (a, b))
    are_all_exact = (len(exact_a), len(exact_b)) == (len(a[1]), len(b[1]))
    exact = exact_difference(exact_a, exact_b, game.widest_return) if are_all_exact else None
    side_a, side_b = (
        Side(name, [each.name for each in seeds], float(np.mean([each.scores for each in seeds])))
        for name, seeds in (a, b)
    )
    games = 2 * a[1][0].scores.shape[1]
    return Comparison(side_a, side_b, game, seed, games, against, score, margin, improvement, exact)


def _exploitabilities(entrants: Iterable[Entrant]) -> list[float]:
    return [each.exploitability for each in entrants if each.exploitability is not None]
