"""What a league's config may say."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ....core.config_files import SHIPPED, find_config, key_in, listed_overrides, merged, read_config, with_overrides
from ....core.errors import InputError
from ....core.settings import AnyCase, Seed, Settings, between
from ....core.user_code import refuse_code
from ....envs.das.view import MAX_SEALS

MAX_PLAYERS, MAX_YEARS = 4096, 1000
_FORMAT_VERSION = 1
SHIPPED_LEAGUES = SHIPPED / "leagues"

City = Annotated[Literal["life", "blood", "gold", "tears"], AnyCase]


class Entrant(Settings):
    agent: str | object  # A name keeps its spelling, and a program may give any agent.
    name: Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)] | None = None
    count: Annotated[int, between(1, MAX_PLAYERS)] = 1
    city: City | None = None
    rank: Annotated[Literal["apprentice", "adept", "journeyman"], AnyCase] = "apprentice"
    seals: Annotated[int, between(0, MAX_SEALS)] = 0


def _as_entry(value: Any) -> Any:
    return value if isinstance(value, Mapping) else {"agent": value}


class LeagueConfig(Settings):
    players: list[Annotated[Entrant, BeforeValidator(_as_entry)]]
    years: Annotated[int, between(1, MAX_YEARS)] | None = None
    city: City | None = None
    seed: Seed = 0

    @model_validator(mode="after")
    def _check_as_a_whole(self) -> Self:
        total = sum(entrant.count for entrant in self.players)
        if not 2 <= total <= MAX_PLAYERS:
            raise InputError(f"players must number from 2 to {MAX_PLAYERS:,}, not {total:,}")
        if self.years is not None and self.city is not None:
            raise InputError("give years for the calendar of all four cities, or city for one tournament, not both")
        for name, times in Counter(entrant.name for entrant in self.players if entrant.name).items():
            if times > 1:
                raise InputError(f"the name {name!r} is given to more than one entry")
        return self


def load_league(
    source: str | os.PathLike[str] | Mapping[str, Any], overrides: Iterable[str], trust_code: bool
) -> LeagueConfig:
    overrides = listed_overrides(overrides)
    if isinstance(source, Mapping):
        own, name = dict(source), "league config"
        file = own.pop(key_in(own, "extends"), None)
    else:
        own, name, file = {}, os.fspath(source), source
    if not isinstance(file, str | os.PathLike | None):
        raise InputError(f"name a league by a shipped name or the path of a YAML file, not by a {type(file).__name__}")
    stored = {} if file is None else read_config(find_config(file, SHIPPED_LEAGUES), _FORMAT_VERSION, SHIPPED_LEAGUES)
    config = LeagueConfig.parse(with_overrides(merged(stored, own), overrides), name)
    if file is not None and key_in(own, "players") not in own and not trust_code:
        refuse_code([str(entrant.agent) for entrant in config.players], os.fspath(file), overrides)
    return config
