"""The responders that `exploit` can try, and the choice of the best for a seat."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.dubh_solus.learned_2.response import ResponseSearch, can_be_modelled
from ..agents.loading import ROSTERS, load_for
from ..core.checks import tidy_name
from ..core.errors import InputError
from ..core.rng import derive_seed
from ..envs.game import PLAYERS, Game
from ..evaluation.matches import MAX_GAMES, play_seat

TRAINED, POSTERIOR_SEARCH = "trained", "posterior_search"
_NEVER_BEST = ("random", "tra_gar")  # The second is another name for conservative.
_FIRST_ROUND_SHARE = 0.01  # Of `games`. All rounds together then take about as many games as the measurement.
_FIRST_ROUND_OF_SHORT_GAMES = 4000  # They cost next to nothing.

Names = str | Iterable[str | os.PathLike[str]] | None


class Trial(NamedTuple):
    """What a responder earned while the best was being chosen. The winner's figure is biased upwards."""

    responder: str
    games: int
    earned: float


def responder_names(given: Names, game: Game, target: Agent) -> list[str]:
    can_search = game.lookup_name == "dubh_solus" and can_be_modelled(target)
    if given is None:
        shipped = [name for name in ROSTERS.get(game.lookup_name, ()) if name not in _NEVER_BEST]
        return [TRAINED, *[POSTERIOR_SEARCH] * can_search, *shipped]
    entries = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    listed: list[Any] = list(entries) if isinstance(entries, Iterable) else [entries]
    if not all(isinstance(each, str | os.PathLike) for each in listed):
        raise InputError("the result names its responders: give a list of names, paths or package.module:factory")
    own = {name: name for name in (TRAINED, POSTERIOR_SEARCH)}
    names = list(dict.fromkeys(own.get(tidy_name(name), name) for name in map(os.fspath, listed) if name))
    if not names:
        raise InputError(f"give at least one responder, such as {TRAINED}")
    if POSTERIOR_SEARCH in names and not can_search:
        raise InputError(f"{POSTERIOR_SEARCH} needs a Dubh Solus agent that gives probabilities for a batch of games")
    return names


def untrained_responders(names: list[str], game: Game, target: str, seed: int, trust_code: bool) -> dict[str, Agent]:
    def loaded(name: str) -> Any:
        return load_for(game, name, seed, trust_code)

    return {
        name: ResponseSearch(loaded("pretrained_2_search"), loaded(target), seed)
        if name == POSTERIOR_SEARCH
        else loaded(name)
        for name in names
        if name != TRAINED
    }


def choose_responder(
    responders: Mapping[str, Agent],
    game: Game,
    target: Agent,
    seat: int,
    games: int,
    seed: int,
    on_trial: Callable[[str], None],
) -> tuple[str, tuple[Trial, ...]]:
    """By successive halving, on deals that the measurement does not use. Each round has twice the games of the last."""
    left, returns = list(responders), {name: np.zeros(0) for name in responders}
    count = math.ceil(_FIRST_ROUND_SHARE * games) if game.has_long_turns else _FIRST_ROUND_OF_SHORT_GAMES
    while len(left) > 1:
        deals = derive_seed(seed, "choosing a responder", count)
        for name in left:
            on_trial(f"Trying {name} as {PLAYERS[seat]}")
            finished = play_seat(game, responders[name], target, seat, min(2 * count, MAX_GAMES), deals)
            returns[name] = np.append(returns[name], finished.returns[:, seat])
        left, count = sorted(left, key=lambda name: -returns[name].mean())[: math.ceil(len(left) / 2)], 2 * count
    trials = [Trial(name, len(own), float(own.mean())) for name, own in returns.items() if len(own)]
    return left[0], tuple(sorted(trials, key=lambda trial: (-trial.games, -trial.earned)))
