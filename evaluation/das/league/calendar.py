"""Years of tournaments in the four cities, with entry by rank, promotions and lapses."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ....core.json_files import wrap
from ....core.rng import derive_seed
from ...finished_matches import FinishedMatches, ProgressFile, keeping_matches
from .config import load_league
from .players import CITIES, RANKS, SEASONS, Player, enrol
from .tournament import Tournament

FORMAT, _FORMAT_VERSION = "dasolus-league", 1


def run_league(
    config: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Iterable[str] = (),
    *,
    ray: bool | str = False,
    trust_code: bool = False,
    progress: ProgressFile = None,
    same_agents: bool = False,
) -> dict[str, Any]:
    """Run one Das tournament, or years of the four cities' calendar.

    Args:
        config: A shipped league's name, a YAML file or a mapping. A mapping may have `extends`, as a file may.
        overrides: `KEY=VALUE` strings, such as `"years=20"`.
        ray: True runs on the Ray that is already connected, or else on a local one. `"HOST:PORT"` uses a cluster.
        trust_code: Allow agents that run code as they load, such as a `package.module:factory` that a file names.
        progress: A file of finished matches to continue from, and to add to. By default one is written under `runs`
            only after a stop or an error. False keeps none.
        same_agents: Say that your own agents are unchanged, so that their saved matches are reused.

    Returns:
        The tournaments, rank changes and players, as a dict in the format `dasolus-league`.
    """
    settings = load_league(config, overrides, trust_code)
    players = enrol(settings, trust_code)
    given = [(player.name, player.given) for player in players]
    with keeping_matches("league", settings.seed, given, progress, same_agents, ray) as matches:
        league = _League(players, settings.seed, matches)
        if settings.years is None:
            league.hold_open_tournament(settings.city or "gold")
        for year in range(settings.years or 0):
            league.play_year(year)
    standing = sorted(league.players, key=lambda p: (-RANKS.index(p.rank), -p.majors.total(), -p.titles, -p.top_threes))
    result = {
        "seed": settings.seed,
        "years": settings.years,
        "tournaments": league.tournaments,
        "rank_changes": league.rank_changes,
        "players": [player.as_json() for player in standing],
    }
    return wrap(result, FORMAT, _FORMAT_VERSION)


class _League:
    def __init__(self, players: list[Player], seed: int, matches: FinishedMatches) -> None:
        self.players, self._seed, self._matches = players, seed, matches
        self.tournaments: list[dict[str, Any]] = []
        self.rank_changes: list[dict[str, Any]] = []

    def hold_open_tournament(self, city: str) -> None:
        """Outside the calendar anyone may enter, and no rank changes."""
        tournament = Tournament(self.players, city, derive_seed(self._seed, "tournament"), self._matches)
        for player, place in tournament.places.items():
            player.record_place(place, player.city, major=False, season=0)
        self.tournaments.append({"year": None, "season": None, "major": False, **tournament.bracket})

    def play_year(self, year: int) -> None:
        placed: set[Player] = set()
        entered: set[Player] = set()
        for quarter, season_name in enumerate(SEASONS):
            season, date = year * len(SEASONS) + quarter, {"year": year + 1, "season": season_name}
            for index, city in enumerate(CITIES):
                major = index == quarter
                entrants = [player for player in self.players if player.may_enter(city, major)]
                if len(entrants) < 2:
                    continue
                tournament = Tournament(entrants, city, derive_seed(self._seed, city, season), self._matches)
                for player, place in tournament.places.items():
                    player.record_place(place, city, major, season)
                placed.update(tournament.places)
                entered.update(entrants)
                self.tournaments.append({**date, "major": major, **tournament.bracket})
            for player in self.players:
                # An Apprentice with nobody to play would otherwise stay one for ever.
                approved = player in placed or player not in entered
                if season_name == SEASONS[-1] and player.guild_rank == "apprentice" and approved:
                    player.guild_rank = "adept"
                self._set_rank(player, player.earned_rank(season), date)

    def _set_rank(self, player: Player, rank: str, date: dict[str, Any]) -> None:
        if rank != player.rank:
            self.rank_changes.append({**date, "name": player.name, "from": player.rank, "to": rank})
            player.rank = rank
