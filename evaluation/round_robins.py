"""Every agent against every other on the same deals: a cross-table, ratings and a Nash mixture."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.chat.agent import Usage
from ..agents.populations import Population
from ..agents.rosters import given_name
from ..core.errors import InputError, advice, whole_between
from ..core.files import user_path, wrap
from ..core.jit import Array
from ..core.tables import Part, Table, Tabular
from ..envs.game import Game
from .decisions import TableRequest, Target
from .grades import Grade
from .intervals import Estimate, bounded_mean
from .matches import WITHOUT_FORFEITS, Match, Tally, usage_json, usage_tables
from .pairings import Pairing, count_pairs
from .progress import ProgressFile, open_progress
from .ratings import Ratings, nash_weights, rate
from .runner import check_total_games, load_agents, pairing_number, run_matches

MAX_AGENTS = 100
FORMAT, _FORMAT_VERSION = "dasolus-round-robin", 1


class Standing(NamedTuple):
    """One agent's result in a round robin.

    Attributes:
        name: The agent's.
        elo: Its rating above the anchor's.
        open_ended: One side took every point, so the true gap to the anchor may be any size.
        score: Over all of its opponents.
        grade: Its exploitability, in a game that can be solved. None if it would take samples that were not asked for.
    """

    name: str
    elo: Estimate
    open_ended: bool
    score: Estimate
    grade: Grade | None

    def __repr__(self) -> str:
        exact = f", exploitability {self.grade.cell}" if self.grade else ""
        return f"<{self.name!r}: Elo {self.elo.signed(0)}{', open-ended' * self.open_ended}, score {self.score}{exact}>"


@dataclass(frozen=True, repr=False)
class RoundRobin(Tabular):
    """The result of `round_robin`.

    Attributes:
        game: The game and the options that were played.
        seed: The round robin's seed.
        games: In each match.
        anchor: The agent whose rating is 0.
        standings: In the order in which the agents were given.
        table: By agent and opponent, from the agent's side.
        ratings: The Bradley-Terry fit and its bootstrap, which `elo` reads.
        usage: By name, over the matches in which an agent could forfeit.
        decisions: The `pyarrow.Table`, under `decisions=True`.
        without_forfeits: By name, the score over the pairs of games in which neither side forfeited, or None if there
            are none. Empty if no agent could forfeit.
        agents: The loaded agents, in the order given. A pickle or a copy leaves them out.
    """

    game: Game
    seed: int
    games: int
    anchor: str
    standings: list[Standing]
    table: dict[tuple[str, str], Tally]
    ratings: Ratings
    usage: dict[str, Usage] = field(default_factory=dict)
    decisions: Any = None
    without_forfeits: dict[str, Estimate | None] = field(default_factory=dict)
    agents: Sequence[Agent] = field(default=(), compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"agents": ()}  # They may be large, or hold what cannot be pickled.

    @property
    def names(self) -> list[str]:
        """The agents' names, in the order given. A repeated name is numbered."""
        return [standing.name for standing in self.standings]

    @property
    def best_first(self) -> list[Standing]:
        """The standings, from the highest rating to the lowest."""
        return sorted(self.standings, key=lambda standing: -standing.elo.mean)

    def elo(self, name: str, anchor: str | None = None) -> Estimate:
        """Return an agent's rating above another's, with the interval of that gap.

        Args:
            name: The agent.
            anchor: The other agent. By default, the round robin's anchor.
        """
        return self.ratings.difference(_position(name, self.names), _position(anchor or self.anchor, self.names))

    @property
    def payoff_matrix(self) -> Array:
        """The mean return of each row's agent against each column's, in the order of `names`. The diagonal is 0."""
        names = self.names
        return np.array(
            [[0.0 if row == each else self.table[row, each].mean_return for each in names] for row in names]
        )

    @cached_property
    def nash_mixture(self) -> dict[str, float]:
        """Each name's weight in a Nash equilibrium of `payoff_matrix`: a mixture that none of the agents beats.

        Of several equilibria it is the most even: its least weight is the largest, then its next, and so on. So it does
        not depend on the order of the agents, and those with the same results get the same weight. A Das match that
        both lose counts as a draw. It is of the games that were played, so it is as noisy as they are. The names
        are only labels, so to play it use `nash_agent`.
        """
        return dict(zip(self.names, nash_weights(self.payoff_matrix).tolist(), strict=True))

    def nash_agent(self, seed: int | None = 0) -> Population:
        """Make a population of the agents that played, with the weights of `nash_mixture`.

        Args:
            seed: Of its random stream.
        """
        if not self.agents:
            raise InputError("a copy of a round robin has no agents: load them as a dict, weighted by nash_mixture")
        population = Population(self.game, seed, self.agents, list(self.nash_mixture.values()))
        population.name = "nash_mixture"
        return population

    def display(self) -> Iterator[Part]:
        standings = self.best_first
        yield f"Round robin on {self.game.label()}, {self.games:,} games a match, seed {self.seed}"
        names, rows = [standing.name for standing in standings], []
        for place, (name, elo, open_ended, score, grade) in enumerate(standings, 1):
            mean, low, high = (f"{round(value):+}" for value in elo)
            interval = "anchor" if name == self.anchor else f"[{low}, {high}]{' *' * open_ended}"
            rows.append([place, name, mean, interval, score])
            if any(standing.grade for standing in standings):
                rows[-1].append(grade.cell if grade else "-")
        headings = ["", "Agent", "Elo", "95% interval", "Score [95% interval]", "Exploitability"]
        yield Table(headings[: len(rows[0])], rows, (0, 2))
        if any(standing.open_ended for standing in standings):
            yield "* One side took every point, so the true gap to the anchor may be any size."
        if len({standing.grade is None for standing in standings}) > 1:
            how = advice("samples=", "--samples")
            yield f"- Without stated probabilities that it plays, an agent gets its exploitability only with {how}."
        if any(own.forfeits for own in self.usage.values()):
            yield Table(["", "Score without forfeits"], [[name, self.without_forfeits[name] or "-"] for name in names])
        yield from usage_tables(self.usage)
        yield self._cross_table("Score against", lambda tally: f"{tally.score.mean:.3f}")
        yield self._cross_table("Mean return against", lambda tally: f"{tally.mean_return:+z.3f}")
        mixture = [[name, f"{self.nash_mixture[name]:.3f}"] for name in names if self.nash_mixture[name]]
        yield Table(["Nash mixture", "Weight"], mixture, (1,))

    def _cross_table(self, title: str, cell: Callable[[Tally], str]) -> Table:
        """Make a table by agent and opponent, best first. A column is headed by its agent's place."""
        names = [standing.name for standing in self.best_first]
        rows = [
            [place, name, *("-" if each == name else cell(self.table[name, each]) for each in names)]
            for place, name in enumerate(names, 1)
        ]
        return Table(["", title, *(str(place) for place, *_ in rows)], rows, (0, *range(2, 2 + len(names))), labels=2)

    def as_rows(self) -> Iterator[Sequence[object]]:
        """Yield the rows of its CSV: the headings, and then one for each agent, best first."""
        names = [standing.name for standing in self.best_first]
        figures = "elo", "elo_low", "elo_high", "open_ended", "score", "score_low", "score_high", "exploitability"
        counted = (*Usage._fields, *WITHOUT_FORFEITS[1:]) * bool(self.usage)
        yield "agent", *figures, *(f"against {name}" for name in names), *counted
        for name, elo, open_ended, score, grade in self.best_first:
            scores = [None if opponent == name else self.table[name, opponent].score.mean for opponent in names]
            apart = self.without_forfeits.get(name) or (None, None, None)
            usage = (*self.usage.get(name, Usage()), *apart) if self.usage else ()
            yield name, *elo, open_ended, *score, grade and grade.value, *scores, *usage

    def as_json(self) -> dict[str, Any]:
        """Return the ratings, the cross-table and the mixture as a dict in the format `dasolus-round-robin`."""
        ratings = []
        for name, elo, open_ended, score, grade in self.best_first:
            rating = {"agent": name, "elo": elo.as_json(), "open_ended": open_ended, "score": score.as_json()}
            ratings.append(rating | (grade.as_json() if grade else {}))
            if self.usage:
                ratings[-1]["score_without_forfeits"] = (apart := self.without_forfeits[name]) and apart.as_json()
        document = {
            **self.game.as_json(),
            "seed": self.seed,
            "games": self.games,
            "anchor": self.anchor,
            "ratings": ratings,
            "cross_table": [
                {"agent": name, "opponent": opponent, **tally.as_json(), "elo_gap": self.elo(name, opponent).as_json()}
                for (name, opponent), tally in self.table.items()
            ],
            "names": self.names,
            "payoff_matrix": self.payoff_matrix.tolist(),
            "nash_mixture": dict(self.nash_mixture),
        }
        return wrap(document | usage_json(self.usage), FORMAT, _FORMAT_VERSION)


def round_robin(
    agents: Sequence[Any] | Mapping[str, Any],
    *,
    game: str | None = None,
    games: int = 1000,
    seed: int = 0,
    game_options: Mapping[str, Any] | None = None,
    anchor: str | None = None,
    replays: str | os.PathLike[str] | None = None,
    ray: bool | str = False,
    trust_code: bool = False,
    on_match: Callable[[int, int], None] | None = None,
    progress: ProgressFile = None,
    exploitability: bool = True,
    samples: int | None = None,
    forfeits: bool = False,
    decisions: Target = None,
    dataset: bool = False,
    posteriors: bool = True,
    same_agents: bool = False,
    prompts: bool = False,
) -> RoundRobin:
    """Play paired games between every two agents, all on the same deals, and give them Elo ratings.

    Args:
        agents: From 2 to 100 of anything that `load` takes. A mapping gives them names, so a dict of weights goes
            inside it, or inside a list.
        game: `"das"` or `"dubh_solus"`. It may be left out where an agent settles it.
        games: For each match. An even number.
        seed: Fixes the deals and the agents' random draws.
        game_options: The game's options, laid over those of the first checkpoint among the agents.
        anchor: The name of the agent whose rating is 0. By default, the first.
        replays: A new or empty folder in which to save every game.
        ray: True runs on the Ray that is already connected, or else on a local one. `"HOST:PORT"` uses a cluster.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        on_match: Called after each match with the number of matches played so far, and of all.
        progress: A file of finished matches to continue from, and to add to. By default one is written under `runs`
            only after a stop or an error. False keeps none.
        exploitability: False skips the exact evaluation in a single game of Das or a small game of Dubh Solus.
        samples: For that, the actions drawn at each decision of an agent without probabilities. Such an agent gets
            its exploitability only if it is given.
        forfeits: An agent that raises or plays illegally loses that game, and the others go on.
        decisions: A `.parquet` or `.csv` file for the table of every decision, or True to return it in the result.
        dataset: Add each decision's observation, mask and reward to the table.
        posteriors: False leaves the table's posteriors null, which is much quicker.
        same_agents: Say that your own agents and language models are unchanged, so that their saved matches are reused.
        prompts: Add each decision's messages, its seat's return and whether it was a lie to the table.
    """
    if isinstance(agents, str) or not isinstance(agents, Sequence | Mapping):
        raise InputError("a round robin takes a list of agents, or a mapping from names to agents")
    if isinstance(agents, Mapping) and any(isinstance(each, Real) for each in agents.values()):
        raise InputError(
            "a round robin's mapping is from names to agents, and this one has numbers. To enter a dict of weights as "
            "one agent, put it in a list with the others. To rate its members, give list(weights)"
        )
    pairs, size = count_pairs(games), whole_between("the number of agents in a round robin", len(agents), 2, MAX_AGENTS)
    check_total_games(size * (size - 1) // 2, games)  # Before the agents are loaded and the results get their memory.
    sources = list(agents.values() if isinstance(agents, Mapping) else agents)
    played, players = load_agents(sources, game, game_options, seed, trust_code)
    names = _numbered(list(map(str, agents)) if isinstance(agents, Mapping) else [player.name for player in players])
    anchored = 0 if anchor is None else _position(anchor, names)
    players = [replace(player, name=name) for player, name in zip(players, names, strict=True)]
    places = list(combinations(range(size), 2))
    # With the same draws in every match, luck would favour whoever is named earlier, or later, in all of them.
    pairings = [
        Pairing(played, players[one], players[other], games, seed, number := pairing_number(one, other), number)
        for one, other in places
    ]
    table, shares, totals = {}, np.zeros((len(places), pairs), np.float32), np.zeros((size, pairs))
    played_out, earned = np.zeros((2, size, pairs))  # Of the pairs without a forfeit, their number and their scores.

    def collect(index: int, match: Match) -> None:
        (one, other), scores = places[index], match.pairs.scores
        table[names[one], names[other]], table[names[other], names[one]] = match.pairs.tally(0), match.pairs.tally(1)
        totals[[one, other]] += scores
        played_out[[one, other]] += (kept := match.pairs.played_out())
        earned[[one, other]] += scores * kept
        # A double loss scores nothing, but like a draw it shows neither side to be the better.
        shares[index] = 0.5 + (scores[0] - scores[1]) / 2

    settings = "round-robin", (played.as_json(), games, seed)
    with open_progress(settings, players, progress, same_agents, ray) as kept:
        grades, usage, rows = run_matches(
            played,
            players,
            pairings,
            seed,
            collect,
            kept,
            replies_key=(*settings, samples),
            graded=size if exploitability else 0,
            samples=samples,
            forfeits=forfeits,
            on_match=on_match,
            replays=replays,
            decisions=TableRequest(decisions, dataset, posteriors, prompts),
        )
    fit, scores = rate(shares, size, seed), [bounded_mean(total / (size - 1)) for total in totals]
    standings = [
        Standing(
            name, fit.difference(place, anchored), fit.is_open_ended(place, anchored), scores[place], grades[place]
        )
        for place, name in enumerate(names)
    ]
    apart = {
        name: bounded_mean(own[counts > 0] / counts[counts > 0]) if counts.any() else None
        for name, own, counts in zip(names, earned, played_out, strict=True)
        if usage
    }
    loaded = [player.agent for player in players]
    return RoundRobin(played, seed, games, names[anchored], standings, table, fit, usage, rows, apart, loaded)


def checkpoints_of(run: str | os.PathLike[str], spread: int | None = None) -> dict[str, Path]:
    """Return a run's checkpoints, oldest first and named `RUN@STEPS`, as `round_robin` takes them.

    Args:
        run: The run folder.
        spread: Take only so many, from 2 to 100, evenly from the first to the last.
    """
    from ..agents.checkpoints import list_checkpoints, steps_of  # It imports torch.

    found = list_checkpoints(user_path(run))
    if not found:
        raise InputError(f"{os.fspath(run)} is not a run folder with checkpoints")
    if spread is not None and whole_between("spread", spread, 2, MAX_AGENTS) < len(found):
        found = [found[round(place)] for place in np.linspace(0, len(found) - 1, spread)]
    return {f"{Path(run)}@{steps_of(path)}": path for path in found}


def with_checkpoints(agents: Sequence[Any], spread: int | None = None) -> dict[str, Any]:
    """Return the agents by name, with each run folder among them replaced by its checkpoints."""
    runs = [agent for agent in agents if isinstance(agent, str) and os.path.isdir(user_path(agent) / "checkpoints")]
    if not runs:
        raise InputError(f"none of these is a run folder with checkpoints: {', '.join(map(given_name, agents))}")
    parts = [checkpoints_of(agent, spread) if agent in runs else {given_name(agent): agent} for agent in agents]
    return {name: agent for part in parts for name, agent in part.items()}


def _numbered(names: list[str]) -> list[str]:
    """Make names unique, by numbering their later uses."""
    taken, uses, unique = set(names), Counter[str](), list[str]()
    for stem in names:
        name = stem
        while name in unique or (name != stem and name in taken):
            uses[stem] += 1
            name = f"{stem} {uses[stem] + 1}"
        unique.append(name)
    return unique


def _position(name: str, names: list[str]) -> int:
    if name not in names:
        raise InputError(f"{name!r} is not in the round robin. These are: {', '.join(names)}")
    return names.index(name)
