"""Whether A is better than B. Each is an agent, or the same setting trained from several seeds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..agents.chat.agent import Usage
from ..core.files import wrap
from ..core.jit import Array
from ..core.tables import Part, Table, Tabular
from ..envs.game import Game
from .exact import has_stated_policy
from .intervals import Estimate, exact_difference, paired_difference, probability_of_improvement
from .matches import Match, usage_json, usage_tables
from .pairings import Pairing, count_pairs
from .progress import ProgressFile, open_progress
from .runner import AgentResults, as_list, load_agents, pairing_number, run_matches
from .seed_sets import seed_set

FORMAT, _FORMAT_VERSION = "dasolus-comparison", 1
Seeds = tuple[str, Sequence[AgentResults]]  # A side's name, and the results of each of its seeds.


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


@dataclass(frozen=True, repr=False)
class Comparison(Tabular):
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
        exploitability_difference: In a game that can be solved, if all of them play their stated probabilities.
        of_settings: Whether the sides stand for ways of training, and not just for the agents that played. If one
            of them then has a single seed, every interval is the whole range.
        usage: By name, over the matches in which an agent could forfeit.
        left_out: Each run or agent that is no further seed of its side, and the one that it repeats.
        difference_without_forfeits: In score, over the deals on which nobody forfeited a game. None if there are none,
            or if no agent could forfeit.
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
    usage: dict[str, Usage] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    difference_without_forfeits: Estimate | None = None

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
        if any(own.forfeits for own in self.usage.values()):
            apart = self.difference_without_forfeits
            text += f" Without forfeits, {a} minus {b} is {apart.signed()}." if apart else " Every deal had a forfeit."
        if self.of_settings and min(counts) == 1:
            text += " A lone run says nothing about the other seeds of its setting."
        for name, counted in self.left_out.items():
            text += f" {name} is left out, since it has the seed or the weights of {counted}."
        return text

    def __str__(self) -> str:
        return self.sentence

    def display(self) -> Iterator[Part]:
        yield f"Comparison on {self.game.label()}, {self.games:,} games a match, seed {self.seed}"
        sides = {"A": self.a, "B": self.b}
        rows = [[letter, side.name, len(side.agents), f"{side.score:.3f}"] for letter, side in sides.items()]
        yield Table(["", "Agent", "Seeds", "Score"], rows, (2, 3))
        differences = [["Score", self.difference.signed()], ["Mean margin", self.margin_difference.signed(2)]]
        if self.exploitability_difference is not None:
            differences.append(["Exploitability", self.exploitability_difference.signed()])
        yield Table(["", "A minus B [95% interval]"], differences)
        yield from usage_tables(self.usage)
        if self.probability_of_improvement is not None:
            scope = " (among the seeds that played)" * any(len(side.agents) > 1 for side in sides.values())
            yield f"Probability of improvement: {self.probability_of_improvement:.3f}{scope}"
        yield self.sentence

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
        if self.usage:
            apart = self.difference_without_forfeits
            document["difference_without_forfeits"] = apart and apart.as_json()
        return wrap(document | usage_json(self.usage), FORMAT, _FORMAT_VERSION)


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
    played_out = np.ones(count_pairs(games), bool)
    (name_a, of_a, repeats_a), (name_b, of_b, repeats_b) = seed_set(a, trust_code), seed_set(b, trust_code)
    played, players = load_agents([*of_a, *of_b, *as_list(against)], game, game_options, seed, trust_code)
    size_a, size = len(of_a), len(of_a) + len(of_b)
    opponents = range(size, len(players))
    places = list(product(range(size), opponents) if opponents else product(range(size_a), range(size_a, size)))
    # Against a common opponent everyone has the draws of `evaluate`, so that equal agents get equal results.
    pairings = [
        Pairing(
            played, players[one], players[other], games, seed, 0 if opponents else index, pairing_number(one, other)
        )
        for index, (one, other) in enumerate(places)
    ]
    results = [AgentResults(player.name) for player in players[:size]]

    def collect(index: int, match: Match) -> None:
        played_out[~match.pairs.played_out()] = False
        for side, place in enumerate(places[index]):
            if place < size:
                results[place].add(match.pairs, side)

    settings = "comparison", (played.as_json(), games, seed)
    with open_progress(settings, players, progress, same_agents, ray) as kept:
        grades, usage, _ = run_matches(
            played,
            players,
            pairings,
            seed,
            collect,
            kept,
            replies_key=settings,
            graded=size if all(has_stated_policy(player.agent) for player in players[:size]) else 0,
            forfeits=forfeits,
            on_match=on_match,
        )

    def compared(of_all: list[AgentResults]) -> Comparison:
        sides = (name_a or results[0].name, of_all[:size_a]), (name_b or results[size_a].name, of_all[size_a:])
        return compare_results(*sides, played, seed, [player.name for player in players[size:]])

    found = compared([replace(own, grade=grade) for own, grade in zip(results, grades, strict=False)])
    apart = compared([own.on_deals(played_out) for own in results]).difference if usage and played_out.any() else None
    return replace(found, usage=usage, left_out=repeats_a | repeats_b, difference_without_forfeits=apart)


def compare_with_first(settings: Sequence[Seeds], game: Game, seed: int, against: list[str]) -> list[Comparison]:
    """Compare each later setting, as A, with the first. Taking the best for B would favour the luckiest."""
    played = [setting for setting in settings if setting[1]]
    return [compare_results(setting, played[0], game, seed, against, of_settings=True) for setting in played[1:]]


def compare_results(
    a: Seeds, b: Seeds, game: Game, seed: int, against: list[str], of_settings: bool = False
) -> Comparison:
    """Compare two sides whose opponents were `against` or, if that is empty, each other's seeds."""

    def differences(figure: str) -> Iterator[Array]:
        of_a, of_b = ([getattr(each, figure) for each in seeds] for _, seeds in (a, b))
        if against:
            means_of_b = np.mean(of_b, axis=1)
            return (np.mean(own, axis=0) - means_of_b for own in of_a)
        return (np.subtract(own, [other[index] for other in of_b]) for index, own in enumerate(of_a))

    score = paired_difference(differences("scores"))
    margin = paired_difference(differences("margins"), game.widest_margin)
    improvement: float | None = probability_of_improvement(differences("scores"))
    exact_a, exact_b = (
        [each.exploitability for each in seeds if each.exploitability is not None] for _, seeds in (a, b)
    )
    are_all_exact = (len(exact_a), len(exact_b)) == (len(a[1]), len(b[1]))
    exact = exact_difference(exact_a, exact_b, game.widest_return) if are_all_exact else None
    if of_settings and min(len(a[1]), len(b[1])) == 1:  # One seed has no spread, so it bounds no difference.
        score, improvement = Estimate(score.mean, -1.0, 1.0), None
        margin = Estimate(margin.mean, -2 * game.widest_margin, 2 * game.widest_margin)
        exact = exact and Estimate(exact.mean, -game.widest_return, game.widest_return)
    side_a, side_b = (
        Side(name, [each.name for each in seeds], float(np.mean([each.scores for each in seeds])))
        for name, seeds in (a, b)
    )
    games = 2 * len(a[1][0].scores[0])
    return Comparison(side_a, side_b, game, seed, games, against, score, margin, improvement, exact, of_settings)
