"""One single-elimination tournament."""

from collections import Counter
from functools import cache, partial
from typing import Any

import numpy as np

from ....agents.base import Agent
from ....envs.das.game import Das
from ....envs.das.view import SERIES_OBSERVATION
from ...finished_matches import FinishedMatches, Record
from ...games import play_games
from .players import RANKS, Player


@cache
def _rules(city: str, series: str, seals: tuple[int, int]) -> Das:
    return Das({"tribe": city, "series": series, "seals": seals})


class Tournament:
    """Plays itself out as it is made. `places` then holds the top three, and `bracket` all that happened."""

    def __init__(self, entrants: list[Player], city: str, seed: int, matches: FinishedMatches) -> None:
        self._city, self._random, self._matches = city, np.random.default_rng(seed), matches
        drawn = [entrants[index] for index in self._random.permutation(len(entrants))]
        self._seeds = sorted(drawn, key=lambda player: (-RANKS.index(player.rank), -player.titles))
        self.places: dict[Player, int] = {}
        self.bracket: dict[str, Any] = {
            "city": city,
            "seeds": [player.name for player in self._seeds],
            "rounds": [],
            "third_place": None,
            "final": None,
        }
        self._play()
        self.bracket["champion"] = next((player.name for player, place in self.places.items() if place == 1), None)
        self.bracket["places"] = [{"name": player.name, "place": place} for player, place in self.places.items()]

    def _play(self) -> None:
        field, byes = self._seeds, Counter[Player]()
        last_out: list[Player] = []
        while len(field) > 2:
            survivors = self._play_round(field, byes)
            last_out = [player for player in field if player not in survivors]
            field = [player for player in field if player in survivors]
        if len(field) == 1:
            self.places[field[0]] = 1
        elif len(field) == 2:
            [(self.bracket["final"], winner)] = self._play_series([field], "final")
            for player in sorted(field, key=lambda player: player is not winner):
                self.places[player] = 1 if player is winner else 2
            self._settle_third_place(last_out)

    def _play_round(self, field: list[Player], byes: Counter[Player]) -> set[Player]:
        """The best seed left meets the worst. A bye goes to the best seed among those who have had fewest."""
        resting = min(field, key=lambda player: byes[player]) if len(field) % 2 else None
        playing = [player for player in field if player is not resting]
        results = self._play_series([[playing[i], playing[-1 - i]] for i in range(len(playing) // 2)], "match")
        self.bracket["rounds"].append({"bye": resting and resting.name, "matches": [record for record, _ in results]})
        if resting:
            byes[resting] += 1
        return {player for player in (resting, *(winner for _, winner in results)) if player}

    def _settle_third_place(self, last_out: list[Player]) -> None:
        third = last_out[0] if last_out else None
        if len(last_out) > 1:
            [(self.bracket["third_place"], third)] = self._play_series([last_out[:2]], "match")
        if third:
            self.places[third] = 3

    def _play_series(self, pairs: list[list[Player]], series: str) -> list[tuple[dict[str, Any], Player | None]]:
        """The record and the winner of a series for each pair. The better seed hosts."""
        jobs = []
        for host, guest in pairs:
            game = _rules(self._city, series, (host.seals, guest.seals))
            seeds, names = self._random.integers(2**63, size=2).tolist(), (host.name, guest.name)
            about = game.option_values(), seeds, names, host.identity, guest.identity
            jobs.append((about, partial(_play_one_series, game, names, (host.agent, guest.agent), *seeds)))
        return [
            (record, next((player for player in pair if player.name == record["winner"]), None))
            for pair, record in zip(pairs, self._matches.play(jobs), strict=True)
        ]


def _play_one_series(
    game: Das, names: tuple[str, str], agents: tuple[Agent, Agent], env_seed: int, agent_seed: int
) -> Record:
    [outcome], _, [state] = play_games(game, agents, np.array([env_seed]), agent_seed)
    games, wins, points = (SERIES_OBSERVATION.read(state, name).tolist() for name in ("games_played", "wins", "totals"))
    return {
        "host": names[0],
        "guest": names[1],
        "seals": list(game.options.seals),
        "games": games,
        "wins": wins,
        "points": points,
        "winner": names[outcome.argmax()] if outcome.max() == 1 else None,
    }
