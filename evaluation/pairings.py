"""The matches among a field of agents, as round robins and comparisons play them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from ..agents.base import Agent
from ..agents.chat.agent import Usage
from ..envs.game import Game
from .das.exact import calls_to_grade
from .finished_matches import FinishedMatches, Record
from .matches import Pairs, play_match
from .recording import ActionRecorder, RecordedMatch
from .usage import forecast_calls


class Contestant(NamedTuple):
    name: str
    agent: Agent
    identity: str


class Result(NamedTuple):
    pairs: Pairs
    recorded: RecordedMatch  # Without games, unless they were asked for.
    usage: list[Usage]  # As a `Match` has it.


def play_pairings(
    matches: FinishedMatches,
    game: Game,
    field: Sequence[Contestant],
    pairings: Mapping[tuple[int, int], int],
    games: int,
    seed: int,
    record_actions: bool = False,
) -> Iterator[Result]:
    """`pairings` gives each match the number of its draws."""
    jobs = []
    for (first, second), number in pairings.items():
        sides, order = (field[first], field[second]), pairing_number(first, second)
        about = first, second, number, record_actions, [(side.name, side.identity) for side in sides]
        forfeits = ["forfeits"] * any(side.agent.forfeits_on_fault for side in sides)
        jobs.append(((*about, *forfeits), partial(_play, game, *sides, games, seed, number, order, record_actions)))
    for record in matches.play(jobs):
        yield Result(
            Pairs.unpacked(record["_pairs"]), recorded_in(record), [Usage(*own) for own in record.get("_usage", ())]
        )


def recorded_in(record: Record) -> RecordedMatch:
    return RecordedMatch((record["agent"], record["opponent"]), record["_actions"], record.get("_replies", ()))


def forecast_field(
    game: Game, field: Sequence[Agent], pairings: Collection[tuple[int, int]], games: int, samples: int | None = None
) -> None:
    """`samples` is for grading the language models among them."""
    matches = Counter(chain(*pairings))
    plans = [(agent, games * matches[place], calls_to_grade(agent, game, samples)) for place, agent in enumerate(field)]
    forecast_calls(game, plans)


def pairing_number(first: int, second: int) -> int:
    """For `first < second`. One more agent at the end of a field leaves the other pairings their numbers."""
    return second * (second - 1) // 2 + first


def _play(
    game: Game, first: Contestant, second: Contestant, games: int, seed: int, number: int, order: int, record: bool
) -> Record:
    recorders = [[ActionRecorder(games // 2)] if record else [] for _ in range(2)]
    match = play_match(game, first.agent, second.agent, games, seed, recorders, number, order)
    actions, replies = (
        [getattr(each, part) for of_seat in recorders for each in of_seat] for part in ("actions", "replies")
    )
    readable = {"agent": first.name, "opponent": second.name, **match.pairs.tally().as_json()}
    return readable | {"_pairs": match.pairs.packed(), "_actions": actions, "_replies": replies, "_usage": match.usage}
