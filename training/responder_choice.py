"""The responders that `exploit` can try, and the choice of the best for a seat."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.imagined_play import can_be_modelled
from ..agents.loading import load_for
from ..agents.rosters import roster_of
from ..core.errors import InputError, tidy_name
from ..core.rng import derive_seed
from ..envs.game import PLAYERS, Game
from ..evaluation.pairings import MAX_GAMES, Player, load_player, play_half
from ..evaluation.runner import as_list

TRAINED, POSTERIOR_SEARCH = "trained", "posterior_search"
_NEVER_BEST = ("random", "tra_gar")  # The second is another name for conservative.
_FEWEST_GAMES = 8  # For a responder in a round.
_FOR_SHORT_GAMES = 20  # They cost next to nothing, so choosing plays this many times more.

Names = str | Iterable[str | os.PathLike[str]] | None


class Trial(NamedTuple):
    """What a responder earned while the best was being chosen. The winner's figure is biased upwards.

    Attributes:
        responder: Its name.
        games: Those that it played before it dropped out or won.
        earned: Its mean return in them.
    """

    responder: str
    games: int
    earned: float


def responder_names(given: Names, game: Game, target: Agent) -> list[str]:
    """Check the responders that the user gave, or list the default ones."""
    can_search = game.parts.response_search is not None and can_be_modelled(target)
    if given is None:
        shipped = [name for name, entry in roster_of(game).items() if game.is_solvable or not entry.only_if_solvable]
        return [TRAINED, *[POSTERIOR_SEARCH] * can_search, *(name for name in shipped if name not in _NEVER_BEST)]
    listed = [name.strip() for name in given.split(",")] if isinstance(given, str) else as_list(given)
    if not all(isinstance(each, str | os.PathLike) for each in listed):
        raise InputError("the result names its responders: give a list of names, paths or package.module:factory")
    own = {name: name for name in (TRAINED, POSTERIOR_SEARCH)}
    names = list(dict.fromkeys(own.get(tidy_name(name), name) for name in map(os.fspath, listed) if name))
    if not names:
        raise InputError(f"give at least one responder, such as {TRAINED}")
    if POSTERIOR_SEARCH in names and not can_search:
        raise InputError(f"{POSTERIOR_SEARCH} needs a Dubh Solus agent that gives probabilities for a batch of games")
    return names


def load_responder(name: str, game: Game, target: Any, seed: int, trust_code: bool) -> Player:
    if name == POSTERIOR_SEARCH:
        return Player(name, game.required_part("response_search")(game, seed, load_for(game, target, seed, trust_code)))
    return load_player(game, name, seed, trust_code)


def choose_responder(
    responders: Mapping[str, Player],
    game: Game,
    target: Player,
    seat: int,
    games: int,
    seed: int,
    tell: Callable[[str], None],
) -> tuple[str, tuple[Trial, ...]]:
    """Choose the best responder for a seat by successive halving, on deals that the measurement does not use.

    The rounds share as many games as the seat's measurement has, so that each responder that is left plays more.
    """
    left, returns = list(responders), {name: np.zeros(0) for name in responders}
    rounds, budget = math.ceil(math.log2(len(left))), games // 2 * (1 if game.has_long_turns else _FOR_SHORT_GAMES)
    for number in range(rounds):
        count = min(max(budget // (rounds * len(left)), _FEWEST_GAMES), MAX_GAMES // 2)
        deals = derive_seed(seed, "choosing a responder", number)
        for name in left:
            tell(f"Trying {name} as {PLAYERS[seat]}")
            finished = play_half(game, responders[name], target, seat, 2 * count, deals)
            returns[name] = np.append(returns[name], finished.returns[:, seat])
        left = sorted(left, key=lambda name: -returns[name].mean())[: math.ceil(len(left) / 2)]
    trials = [Trial(name, len(own), float(own.mean())) for name, own in returns.items() if len(own)]
    return left[0], tuple(sorted(trials, key=lambda trial: (-trial.games, -trial.earned)))
