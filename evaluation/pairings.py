"""The matches among a field of agents, as round robins and comparisons play them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ..agents.base import Agent
from ..envs.game import Game
from .finished_matches import FinishedMatches, Record
from .matches import Pairs, play_match
from .recording import ActionRecorder


class Contestant(NamedTuple):
    name: str
    agent: Agent
    identity: str


def play_pairings(
    matches: FinishedMatches,
    game: Game,
    field: Sequence[Contestant],
    pairings: Mapping[tuple[int, int], int],
    games: int,
    seed: int,
    record_actions: bool = False,
) -> Iterator[tuple[Pairs, list[list[list[int]]]]]:
    """Each match's results, and its actions if they are recorded. `pairings` gives each the number of its draws."""
    jobs = []
    for (first, second), number in pairings.items():
        sides, order = (field[first], field[second]), pairing_number(first, second)
        about = first, second, number, record_actions, [(side.name, side.identity) for side in sides]
        jobs.append((about, partial(_play, game, *sides, games, seed, number, order, record_actions)))
    for record in matches.play(jobs):
        yield Pairs.unpacked(record["_pairs"]), record["_actions"]


def pairing_number(first: int, second: int) -> int:
    """For `first < second`. One more agent at the end of a field leaves the other pairings their numbers."""
    return second * (second - 1) // 2 + first


def _play(
    game: Game, first: Contestant, second: Contestant, games: int, seed: int, number: int, order: int, record: bool
) -> Record:
    recorders = [[ActionRecorder(games // 2)] if record else [] for _ in range(2)]
    pairs = play_match(game, first.agent, second.agent, games, seed, recorders, number, order).pairs
    actions = [recorder.actions for of_seat in recorders for recorder in of_seat]
    readable = {"agent": first.name, "opponent": second.name, **pairs.tally().as_json()}
    return readable | {"_pairs": pairs.packed(), "_actions": actions}
