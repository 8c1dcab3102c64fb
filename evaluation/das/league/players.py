"""League players and their ranks. Time is counted in seasons."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ....agents.base import Agent
from ....agents.chat.budgets import refuse_language_model
from ....agents.faults import check_apart
from ....agents.loading import load
from ....core.rng import derive_seed
from ...finished_matches import identity_of
from .config import LeagueConfig

SEASONS = ("spring", "summer", "fall", "winter")
CITIES = ("life", "blood", "gold", "tears")  # In the order of the seasons in which they hold their majors.
RANKS = ("apprentice", "adept", "journeyman", "master", "grandmaster")
SEASONS_TO_LAPSE = 10 * len(SEASONS)
SEAL_CAP = 2


@dataclass(eq=False)
class Player:
    name: str
    agent: Agent
    given: Any  # The agent as the config has it.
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
        """Its rank once this season's tournaments are over."""
        if len(self.majors) == len(CITIES):
            return "grandmaster"
        return "master" if self.majors and season - self.last_major < SEASONS_TO_LAPSE else self.guild_rank

    def as_json(self) -> dict[str, Any]:
        plain = ("name", "city", "seals", "rank", "titles", "top_threes")
        majors = {city: self.majors[city] for city in CITIES}
        return {**{key: getattr(self, key) for key in plain}, "agent": self.agent.name, "majors": majors}


def enrol(config: LeagueConfig, trust_code: bool = False) -> list[Player]:
    """Players without a city join the four guilds in turn. Those that would share a name are numbered."""
    entrants = [entrant for entrant in config.players for _ in range(entrant.count)]
    agents = [
        load(
            entrant.agent, "das", derive_seed(config.seed, "player", index), {"series": "match"}, trust_code=trust_code
        )
        for index, entrant in enumerate(entrants)
    ]
    check_apart(agents)
    for agent in agents:
        refuse_language_model(agent, "a league")
    names = [entrant.name or agent.name for entrant, agent in zip(entrants, agents, strict=True)]
    uses, taken, last_number = Counter(names), set(names), Counter[str]()
    players, identities = [], dict[int, str]()
    for index, (entrant, agent, stem) in enumerate(zip(entrants, agents, names, strict=True)):
        name = stem
        while uses[stem] > 1 and name in taken:
            last_number[stem] += 1
            name = f"{stem} {last_number[stem]}"
        taken.add(name)
        city = entrant.city or CITIES[index % len(CITIES)]
        if id(entrant) not in identities:  # Once for all of an entry's copies, since it reads the weights.
            identities[id(entrant)] = identity_of(entrant.agent, agent)
        identity, seals = identities[id(entrant)], min(entrant.seals, SEAL_CAP)
        players.append(Player(name, agent, entrant.agent, identity, city, seals, entrant.rank, entrant.rank))
    return players
