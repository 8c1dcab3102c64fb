"""What each version of the benchmark plays. Papers cite these, so a change goes into a new version."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...core.checks import whole_between
from ...core.errors import InputError
from ...envs.game import Game


class MatchPlan(NamedTuple):
    part: str
    opponent: str
    options: Mapping[str, Any]  # All others are at their defaults.
    games: int
    quick_games: int
    block: int  # Games that are played together and saved together. The results depend on it.


class GradePlan(NamedTuple):
    name: str
    options: Mapping[str, Any]
    samples: int = 1000  # At each decision of an agent that has no probabilities.
    quick_samples: int = 50


class Protocol(NamedTuple):
    seed: int
    matches: tuple[MatchPlan, ...]
    grades: tuple[GradePlan, ...] = ()  # The first is the headline.
    ladder: Mapping[str, float] = {}  # The fixed Elo ratings of the opponents in the part `RATED_PART`.
    honesty: MatchPlan | None = None


RATED_PART, HONESTY_PART = "even", "honesty"
_EVEN, _DECK, _GLAS = {"deal": "even"}, {"deal": "deck"}, {"deal": "even", "glas": True}

# Most games go to the headline, and to the opponents that are quick to play.
_DUBH_SOLUS_1 = Protocol(
    seed=1_000_001,
    matches=(
        MatchPlan("even", "greedy", _EVEN, 400, 100, 100),
        MatchPlan("even", "search_fast", _EVEN, 400, 60, 100),
        MatchPlan("even", "search", _EVEN, 200, 12, 40),
        MatchPlan("even", "pretrained", _EVEN, 600, 100, 100),
        MatchPlan("even", "pretrained_search", _EVEN, 200, 12, 40),
        MatchPlan("deck", "greedy", _DECK, 200, 40, 100),
        MatchPlan("deck", "search_fast", _DECK, 200, 20, 100),
        MatchPlan("deck", "search", _DECK, 60, 4, 30),
        MatchPlan("deck", "pretrained", _DECK, 200, 20, 100),
        MatchPlan("deck", "pretrained_search", _DECK, 60, 4, 30),
        MatchPlan("glas", "greedy", _GLAS, 200, 20, 100),
        MatchPlan("glas", "search", _GLAS, 60, 4, 30),
        MatchPlan("glas", "pretrained", _GLAS, 200, 20, 100),
    ),
    # From `python -m benchmarks.deals ratings`, rounded.
    ladder={"greedy": 0, "search_fast": 106, "search": 376, "pretrained": 561, "pretrained_search": 731},
    honesty=MatchPlan("honesty", "search_fast+credulous", _EVEN, 200, 20, 200),
)

# All in single games, which every Das agent can play. There `faa` has seen no layouts, and is conservative.
_NAMED_PLAYS = ("conservative", "jun_pyo", "gem_dee", "boh_chi", "min_lew", "soft_min_lew", "xen", "faa")
_DAS_1 = Protocol(
    seed=1_000_001,
    matches=tuple(MatchPlan("plays", play, {}, 20_000, 2000, 10_000) for play in _NAMED_PLAYS),
    grades=(
        *(GradePlan(tribe, {"tribe": tribe}) for tribe in ("gold", "tears", "life", "blood")),
        GradePlan("seal_lead_1", {"seals": (1, 0)}),
        GradePlan("seal_lead_2", {"seals": (2, 0)}),
    ),
)

# By version, then by each game's `lookup_name`.
PROTOCOLS = {1: {"dubh_solus": _DUBH_SOLUS_1, "das": _DAS_1}}


def protocol_for(game: Game, version: int) -> Protocol:
    by_game = PROTOCOLS[whole_between("the benchmark's version", version, 1, max(PROTOCOLS))]
    if game.lookup_name not in by_game:
        raise InputError(f"version {version} of the benchmark covers {' and '.join(by_game)}, not {game.lookup_name}")
    return by_game[game.lookup_name]
