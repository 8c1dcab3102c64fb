"""Every agent against every other on the same deals: a cross-table and ratings."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.faults import check_apart
from ..agents.loading import AmbiguousAgentError, load
from ..core.checks import whole_between
from ..core.errors import InputError
from ..core.json_files import wrap
from ..core.rng import derive_seed
from ..core.workers import open_workers
from ..envs.game import Game
from .das.exact import Grade, grade
from .intervals import Estimate, bounded_mean
from .matches import Pairs, Tally, check_total_games, count_pairs, play_match
from .ratings import Ratings, rate
from .recording import ActionRecorder, ReplayFolder

MAX_AGENTS = 100
_FORMAT, _FORMAT_VERSION = "dasolus-round-robin", 1


class Standing(NamedTuple):
    name: str
    elo: Estimate  # Above the anchor.
    open_ended: bool  # One side took every point, so the true gap to the anchor may be any size.
    score: Estimate  # Over all of its opponents.
    grade: Grade | None  # For a single game of Das.


@dataclass(frozen=True)
class RoundRobin:
    game: Game
    seed: int
    games: int  # In each match.
    anchor: str
    standings: list[Standing]  # In the order in which the agents were given.
    table: dict[tuple[str, str], Tally]  # By agent and opponent, from the agent's side.
    ratings: Ratings

    @property
    def names(self) -> list[str]:
        return [standing.name for standing in self.standings]

    @property
    def best_first(self) -> list[Standing]:
        return sorted(self.standings, key=lambda standing: -standing.elo.mean)

    def elo(self, name: str, anchor: str | None = None) -> Estimate:
        """An agent's rating above the anchor's, or above any other agent's."""
        return self.ratings.difference(_position(name, self.names), _position(anchor or self.anchor, self.names))

    def as_json(self) -> dict[str, Any]:
        document = {
            **self.game.as_json(),
            "seed": self.seed,
            "games": self.games,
            "anchor": self.anchor,
            "ratings": [
                {"agent": name, "elo": elo.as_json(), "open_ended": open_ended, "score": score.as_json()}
                | (exact.as_json() if exact else {})
                for name, elo, open_ended, score, exact in self.best_first
            ],
            "cross_table": [
                {"agent": name, "opponent": opponent, **tally.as_json(), "elo_gap": self.elo(name, opponent).as_json()}
                for (name, opponent), tally in self.table.items()
            ],
        }
        return wrap(document, _FORMAT, _FORMAT_VERSION)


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
) -> RoundRobin:
    """Play `games` paired games between every two agents, and rate them. The anchor is by default the first.

    Agents are anything that `load` takes, and a mapping gives them names. `on_match` gets the number of matches
    played so far, and of all.
    """
    if isinstance(agents, str) or not isinstance(agents, Sequence | Mapping):
        raise InputError("a round robin takes a list of agents, or a mapping from names to agents")
    pairs, size = count_pairs(games), whole_between("the number of agents in a round robin", len(agents), 2, MAX_AGENTS)
    pairings = list(combinations(range(size), 2))
    check_total_games(len(pairings), games)
    given = list(agents.values() if isinstance(agents, Mapping) else agents)
    played, field = load_field(given, game, game_options, seed, trust_code)
    names = _numbered(list(map(str, agents)) if isinstance(agents, Mapping) else [agent.name for agent in field])
    anchored = 0 if anchor is None else _position(anchor, names)
    folder = None if replays is None else ReplayFolder(replays, played, games, len(pairings), seed)

    table, shares, scores = {}, np.zeros((len(pairings), pairs), np.float32), np.zeros((size, pairs))
    with open_workers(ray) as workers:
        # With the same draws in every match, luck would favour whoever is named earlier, or later, in all of them.
        # This numbering lets one more agent at the end leave the other matches as they were.
        play = partial(_play, played, games, seed, folder is not None)
        jobs = (partial(play, field[a], field[b], b * (b - 1) // 2 + a) for a, b in pairings)
        for index, (pairing, (results, actions)) in enumerate(zip(pairings, workers.run(jobs), strict=True)):
            sides = names[pairing[0]], names[pairing[1]]
            for side, agent in enumerate(pairing):
                table[sides[side], sides[1 - side]] = results.tally(side)
                scores[agent] += results.scores[side]
            # A double loss scores nothing, but like a draw it shows neither side to be the better.
            shares[index] = 0.5 + (results.scores[0] - results.scores[1]) / 2
            if folder:
                folder.save(index, sides, actions)
            if on_match:
                on_match(index + 1, len(pairings))

    ratings = rate(shares, size, seed)
    standings = [
        Standing(
            name,
            ratings.difference(index, anchored),
            ratings.is_open_ended(index, anchored),
            bounded_mean(scores[index] / (size - 1)),
            grade(field[index], played.all_option_values(), seed=seed) if played.is_solvable else None,
        )
        for index, name in enumerate(names)
    ]
    return RoundRobin(played, seed, games, names[anchored], standings, table, ratings)


def checkpoints_of(run: str | os.PathLike[str], spread: int | None = None) -> dict[str, Path]:
    """A run's checkpoints, oldest first, named `RUN@STEPS`. `spread` picks so many, from the first to the last."""
    from ..agents.checkpoints import list_checkpoints  # It imports torch.

    found = list_checkpoints(Path(run))
    if not found:
        raise InputError(f"{os.fspath(run)} is not a run folder with checkpoints")
    if spread is not None and whole_between("spread", spread, 2, MAX_AGENTS) < len(found):
        found = [found[round(place)] for place in np.linspace(0, len(found) - 1, spread)]
    return {f"{Path(run)}@{int(path.name.removeprefix('step_'))}": path for path in found}


def with_checkpoints(agents: Sequence[str], spread: int | None = None) -> dict[str, Any]:
    """The agents by name, with each run folder among them replaced by its checkpoints."""
    runs = [agent for agent in agents if os.path.isdir(Path(agent, "checkpoints"))]
    if not runs:
        raise InputError(f"none of these is a run folder with checkpoints: {', '.join(agents)}")
    parts = [checkpoints_of(agent, spread) if agent in runs else {agent: agent} for agent in agents]
    return {name: agent for part in parts for name, agent in part.items()}


def load_field(
    agents: list[Any], game: str | None, options: Mapping[str, Any] | None, seed: int, trust_code: bool
) -> tuple[Game, list[Agent]]:
    """The first checkpoint settles the game and its options, or else the first agent that can."""

    def loaded(index: int, game: str | None, options: Mapping[str, Any] | None) -> Agent:
        return load(agents[index], game, derive_seed(seed, "agent", index), options, trust_code=trust_code)

    is_stored = [isinstance(agent, str | os.PathLike) and os.path.exists(agent) for agent in agents]
    errors = []
    for leader in sorted(range(len(agents)), key=lambda index: not is_stored[index]):
        try:
            first = loaded(leader, game, options)
            break
        except InputError as error:
            errors.append(error)
    else:
        raise next((error for error in errors if not isinstance(error, AmbiguousAgentError)), errors[0])
    played = first.game.with_options(options)
    field = [
        first if index == leader else loaded(index, played.lookup_name, played.all_option_values())
        for index in range(len(agents))
    ]
    check_apart(field)
    return played, field


def _numbered(names: list[str]) -> list[str]:
    """Later uses of a name get a number."""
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


def _play(
    game: Game, games: int, seed: int, record: bool, agent: Agent, opponent: Agent, number: int
) -> tuple[Pairs, list[list[list[int]]]]:
    """The results, and the actions if they are recorded."""
    recorders = [[ActionRecorder(games // 2)] if record else [] for _ in range(2)]
    results = play_match(game, agent, opponent, games, seed, recorders, number).pairs
    return results, [recorder.actions for of_seat in recorders for recorder in of_seat]
