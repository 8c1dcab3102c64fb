"""Das tournaments, and years of them in the four cities, with entry by rank, promotions and lapses."""

import os
from collections import Counter, UserDict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import count
from numbers import Real
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ...agents.base import Agent
from ...agents.chat.agent import refuse_language_model
from ...agents.faults import check_apart
from ...agents.populations import is_weights
from ...agents.rosters import members_of
from ...core.config_files import SHIPPED, Overrides, key_in, listed_overrides, read_layers
from ...core.errors import InputError, tidy_name
from ...core.files import wrap
from ...core.rng import derive_seed
from ...core.settings import AnyCase, Seed, Settings, between, read_as
from ...core.user_code import refuse_code
from ...envs.das.game import Das
from ...envs.das.view import MAX_SEALS, SERIES_OBSERVATION
from ..games import play_games
from ..pairings import Player, load_player
from ..progress import Progress, ProgressFile, Record, identity_of, key_of, open_progress
from .league_results import CITIES, SEASONS, League

FORMAT, _FORMAT_VERSION, _CONFIG_VERSION = "dasolus-league", 1, 1
RANKS = ("apprentice", "adept", "journeyman", "master", "grandmaster")
SEASONS_TO_LAPSE = 10 * len(SEASONS)
SEAL_CAP = 2
MAX_PLAYERS, MAX_YEARS = 4096, 1000
SHIPPED_LEAGUES = SHIPPED / "leagues"

City = Annotated[Literal["life", "blood", "gold", "tears"], AnyCase]


class PlayerConfig(Settings):
    agent: str | object  # A name keeps its spelling, and a program may give any agent.
    name: Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)] | None = None
    count: Annotated[int, between(1, MAX_PLAYERS)] = 1
    city: City | None = None
    rank: Annotated[Literal["apprentice", "adept", "journeyman"], AnyCase] = "apprentice"
    seals: Annotated[int, between(0, MAX_SEALS)] = 0


def _as_entry(value: Any) -> Any:
    """Return a player's settings. A mapping of numbers with none of their keys is a population."""
    is_entry = isinstance(value, Mapping) and (
        any(tidy_name(key) in PlayerConfig.model_fields for key in value)
        or not all(isinstance(weight, Real) for weight in read_as(Any, dict(value)).values())
    )
    entry = dict(value) if is_entry else {"agent": value}
    if is_weights(agent := entry.get(key := key_in(entry, "agent"))):
        entry[key] = UserDict(read_as(Any, dict(agent)))  # In a dict, the field would read the weights as text.
    return entry


class LeagueConfig(Settings):
    players: list[Annotated[PlayerConfig, BeforeValidator(_as_entry)]]
    years: Annotated[int, between(1, MAX_YEARS)] | None = None
    city: City | None = None
    seed: Seed = 0

    @model_validator(mode="after")
    def _check_as_a_whole(self) -> Self:
        total = sum(entry.count for entry in self.players)
        if not 2 <= total <= MAX_PLAYERS:
            raise InputError(f"players must number from 2 to {MAX_PLAYERS:,}, not {total:,}")
        if self.years is not None and self.city is not None:
            raise InputError("give years for the calendar of all four cities, or city for one tournament, not both")
        for name, times in Counter(entry.name for entry in self.players if entry.name).items():
            if times > 1:
                raise InputError(f"the name {name!r} is given to more than one entry")
        return self


def load_league(
    source: str | os.PathLike[str] | Mapping[str, Any], overrides: Overrides, trust_code: bool
) -> LeagueConfig:
    overrides = listed_overrides(overrides)
    layers = read_layers(source, overrides, _CONFIG_VERSION, SHIPPED_LEAGUES)
    config = LeagueConfig.parse(
        layers[-1].values, "league config" if isinstance(source, Mapping) else os.fspath(source)
    )
    files = [layer.file for layer in layers if layer.file and key_in(layer.given, "players") in layer.given]
    if files and not trust_code and not (isinstance(source, Mapping) and key_in(source, "players") in source):
        refuse_code(
            [str(each) for entry in config.players for each in members_of(entry.agent)], str(files[-1]), overrides
        )
    return config


@dataclass(eq=False)
class Member:
    """A player's place in the league. Time is counted in seasons."""

    name: str
    agent: Agent
    identity: str
    city: str
    seals: int
    rank: str
    guild_rank: str  # What it is, or lapses to, without a Master's title.
    titles: int = 0
    top_threes: int = 0
    majors: Counter[str] = field(default_factory=Counter)
    last_major: int = 0

    def may_enter(self, city: str, major: bool) -> bool:
        return self.rank != "apprentice" or (city == self.city and not major)

    def record_place(self, place: int, city: str, major: bool, season: int) -> None:
        self.top_threes += 1
        self.titles += place == 1
        if city != self.city:
            self.guild_rank = "journeyman"
        if major and place == 1:
            self.majors[city] += 1
            self.last_major = season

    def earned_rank(self, season: int) -> str:
        """Return its rank once this season's tournaments are over."""
        if len(self.majors) == len(CITIES):
            return "grandmaster"
        return "master" if self.majors and season - self.last_major < SEASONS_TO_LAPSE else self.guild_rank

    def as_json(self) -> dict[str, Any]:
        plain = ("name", "city", "seals", "rank", "titles", "top_threes")
        majors = {city: self.majors[city] for city in CITIES}
        return {**{key: getattr(self, key) for key in plain}, "agent": self.agent.name, "majors": majors}


def load_members(config: LeagueConfig, trust_code: bool) -> tuple[list[Player], list[Member]]:
    """Load the players. Those without a city join the guilds in turn, and those that share a name are numbered."""
    entries = [entry for entry in config.players for _ in range(entry.count)]
    game, seeds = Das({"series": "match"}), (derive_seed(config.seed, "player", index) for index in count())
    players = [load_player(game, entry.agent, next(seeds), trust_code) for entry in entries]
    check_apart([player.agent for player in players])
    stems = [entry.name or player.name for entry, player in zip(entries, players, strict=True)]
    uses, taken, last_number = Counter(stems), set(stems), Counter[str]()
    members, identities = [], dict[int, str]()
    for index, (entry, player, stem) in enumerate(zip(entries, players, stems, strict=True)):
        refuse_language_model(player.agent, "a league")
        name = stem
        while uses[stem] > 1 and name in taken:
            last_number[stem] += 1
            name = f"{stem} {last_number[stem]}"
        taken.add(name)
        if id(entry) not in identities:  # Once for all of an entry's copies, since it reads the weights.
            identities[id(entry)] = identity_of(player)
        city, seals = entry.city or CITIES[index % len(CITIES)], min(entry.seals, SEAL_CAP)
        members.append(Member(name, player.agent, identities[id(entry)], city, seals, entry.rank, entry.rank))
    return [replace(player, name=member.name) for player, member in zip(players, members, strict=True)], members


@cache
def _rules(city: str, series: str, seals: tuple[int, int]) -> Das:
    return Das({"tribe": city, "series": series, "seals": seals})


class Tournament:
    """Plays itself out as it is made. `places` then holds the top three, and `bracket` all that happened."""

    def __init__(self, entrants: list[Member], city: str, seed: int, progress: Progress) -> None:
        self._city, self._random, self._progress = city, np.random.default_rng(seed), progress
        drawn = [entrants[index] for index in self._random.permutation(len(entrants))]
        self._seeds = sorted(drawn, key=lambda player: (-RANKS.index(player.rank), -player.titles))
        self.places: dict[Member, int] = {}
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
        field, byes = self._seeds, Counter[Member]()
        last_out: list[Member] = []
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

    def _play_round(self, field: list[Member], byes: Counter[Member]) -> set[Member]:
        """Play the best seed against the worst, and so on inwards. A bye goes to the best who has had the fewest."""
        resting = min(field, key=lambda player: byes[player]) if len(field) % 2 else None
        playing = [player for player in field if player is not resting]
        results = self._play_series([[playing[i], playing[-1 - i]] for i in range(len(playing) // 2)], "match")
        self.bracket["rounds"].append({"bye": resting and resting.name, "matches": [record for record, _ in results]})
        if resting:
            byes[resting] += 1
        return {player for player in (resting, *(winner for _, winner in results)) if player}

    def _settle_third_place(self, last_out: list[Member]) -> None:
        third = last_out[0] if last_out else None
        if len(last_out) > 1:
            [(self.bracket["third_place"], third)] = self._play_series([last_out[:2]], "match")
        if third:
            self.places[third] = 3

    def _play_series(self, pairs: list[list[Member]], series: str) -> list[tuple[dict[str, Any], Member | None]]:
        """Play a series for each pair, which the better seed hosts, and return its record and its winner."""
        keys, jobs = [], []
        for host, guest in pairs:
            game = _rules(self._city, series, (host.seals, guest.seals))
            seeds, names = self._random.integers(2**63, size=2).tolist(), (host.name, guest.name)
            keys.append(key_of((game.all_option_values(), seeds, names, host.identity, guest.identity)))
            jobs.append(partial(_play_one_series, game, names, (host.agent, guest.agent), *seeds))
        return [
            (record, next((player for player in pair if player.name == record["winner"]), None))
            for pair, record in zip(pairs, self._progress.run(keys, jobs.__getitem__), strict=True)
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


def _play_years(players: list[Member], years: int, seed: int, progress: Progress) -> tuple[list[Record], list[Record]]:
    """Play the calendar, and return its tournaments and its rank changes."""
    tournaments, rank_changes = [], []
    for year in range(years):
        placed, entered = set[Member](), set[Member]()
        for quarter, season_name in enumerate(SEASONS):
            season, date = year * len(SEASONS) + quarter, {"year": year + 1, "season": season_name}
            for index, city in enumerate(CITIES):
                major = index == quarter
                entrants = [player for player in players if player.may_enter(city, major)]
                if len(entrants) < 2:
                    continue
                tournament = Tournament(entrants, city, derive_seed(seed, city, season), progress)
                for player, place in tournament.places.items():
                    player.record_place(place, city, major, season)
                placed.update(tournament.places)
                entered.update(entrants)
                tournaments.append({**date, "major": major, **tournament.bracket})
            for player in players:
                # An Apprentice with nobody to play would otherwise stay one for ever.
                approved = player in placed or player not in entered
                if season_name == SEASONS[-1] and player.guild_rank == "apprentice" and approved:
                    player.guild_rank = "adept"
                if (rank := player.earned_rank(season)) != player.rank:
                    rank_changes.append({**date, "name": player.name, "from": player.rank, "to": rank})
                    player.rank = rank
    return tournaments, rank_changes


def run_league(
    config: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Overrides = (),
    *,
    ray: bool | str = False,
    trust_code: bool = False,
    progress: ProgressFile = None,
    same_agents: bool = False,
) -> League:
    """Run one Das tournament, or years of the four cities' calendar.

    Args:
        config: A shipped league's name, a YAML file or a mapping. A mapping may have `extends`, as a file may.
        overrides: A dict such as `{"years": 20}`, or `KEY=VALUE` strings.
        ray: True runs on the Ray that is already connected, or else on a local one. `"HOST:PORT"` uses a cluster.
        trust_code: Allow agents that run code as they load, such as a `package.module:factory` that a file names.
        progress: A file of finished matches to continue from, and to add to. By default one is written under `runs`
            only after a stop or an error. False keeps none.
        same_agents: Say that your own agents are unchanged, so that their saved matches are reused.

    Returns:
        The tournaments, rank changes and players, as a dict in the format `dasolus-league`.
    """
    settings = load_league(config, overrides, trust_code)
    players, members = load_members(settings, trust_code)
    with open_progress(("league", settings.seed), players, progress, same_agents, ray) as kept:
        tournaments, rank_changes = _play_years(members, settings.years or 0, settings.seed, kept)
        if settings.years is None:  # Outside the calendar anyone may enter, and no rank changes.
            tournament = Tournament(members, settings.city or "gold", derive_seed(settings.seed, "tournament"), kept)
            for player, place in tournament.places.items():
                player.record_place(place, player.city, major=False, season=0)
            tournaments.append({"year": None, "season": None, "major": False, **tournament.bracket})
    standing = sorted(members, key=lambda p: (-RANKS.index(p.rank), -p.majors.total(), -p.titles, -p.top_threes))
    result = {
        "seed": settings.seed,
        "years": settings.years,
        "tournaments": tournaments,
        "rank_changes": rank_changes,
        "players": [player.as_json() for player in standing],
    }
    return League(wrap(result, FORMAT, _FORMAT_VERSION))
