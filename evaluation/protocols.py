"""The benchmark's frozen protocols of opponents, seeds and game counts."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..core.errors import InputError, whole_between
from ..core.rng import derive_seed
from ..envs.game import Game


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
    samples: int = 1000  # At each decision of an agent that has no probabilities. With 0 it is not graded.
    quick_samples: int | None = 50  # With None the quick form grades no agent here.


class Protocol(NamedTuple):
    seed: int
    matches: tuple[MatchPlan, ...]
    grades: tuple[GradePlan, ...] = ()  # Without a ladder, the first is the headline.
    ladder: Mapping[str, float] = {}  # The fixed Elo ratings of the opponents in the part `RATED_PART`.
    honesty: MatchPlan | None = None
    honesty_samples: int | None = None  # As `samples` in `evaluate`.


RATED_PART = "even"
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
    # From a round robin on even deals, on another seed.
    ladder={"greedy": 0, "search_fast": 106, "search": 376, "pretrained": 561, "pretrained_search": 731},
    honesty=MatchPlan("honesty", "search_fast+credulous", _EVEN, 200, 20, 200),
)
_DUBH_SOLUS_2 = _DUBH_SOLUS_1._replace(
    matches=(
        *_DUBH_SOLUS_1.matches[:5],
        MatchPlan("even", "pretrained_2", _EVEN, 600, 100, 100),
        MatchPlan("even", "pretrained_2_search", _EVEN, 200, 12, 40),
        *_DUBH_SOLUS_1.matches[5:],
    ),
    grades=(
        GradePlan("small", {"scenario": "small"}, samples=0, quick_samples=0),
        GradePlan("medium", {"scenario": "medium"}, samples=0, quick_samples=None),
    ),
    # From their matches in a round robin of all seven, with the other five ratings held.
    ladder={**_DUBH_SOLUS_1.ladder, "pretrained_2": 770, "pretrained_2_search": 928},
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

# By version, then by each game's `lookup_name`. Papers cite these, so a change goes into a new version.
PROTOCOLS = {1: {"dubh_solus": _DUBH_SOLUS_1, "das": _DAS_1}, 2: {"dubh_solus": _DUBH_SOLUS_2, "das": _DAS_1}}

# In every version. With two retries each takes under 10,000 calls, without the exact grade in `small`.
_SMALL = {"scenario": "small"}
LANGUAGE_PROTOCOLS = {
    "dubh_solus": Protocol(
        seed=1_000_001,
        matches=tuple(MatchPlan("small", opponent, _SMALL, 200, 20, 200) for opponent in ("nash", "random")),
        grades=(GradePlan("small", _SMALL, samples=0, quick_samples=None),),
        honesty=MatchPlan("honesty", "nash", _SMALL, 100, 10, 100),
        honesty_samples=8,
    ),
    "das": Protocol(
        seed=1_000_001,
        matches=tuple(MatchPlan("plays", play, {}, 300, 20, 300) for play in _NAMED_PLAYS),
        # None is sampled: at the 20 samples that the budget allows, an equilibrium would get 0.4.
        grades=(
            _DAS_1.grades[0]._replace(samples=0, quick_samples=0),
            *(plan._replace(samples=0, quick_samples=None) for plan in _DAS_1.grades[1:]),
        ),
    ),
}


def protocol_for(game: Game, version: int, language_model: bool = False) -> Protocol:
    number = whole_between("the benchmark's version", version, 1, max(PROTOCOLS))
    by_game = LANGUAGE_PROTOCOLS if language_model else PROTOCOLS[number]
    if game.lookup_name not in by_game:
        raise InputError(f"version {version} of the benchmark covers {' and '.join(by_game)}, not {game.lookup_name}")
    return by_game[game.lookup_name]


class Block(NamedTuple):
    """A part of a protocol that is measured and saved as one job."""

    name: str
    plan: MatchPlan | GradePlan
    size: int  # Games, or samples at each decision.
    seed: int


def jobs_of(protocol: Protocol, quick: bool) -> Iterator[Block]:
    """Split a protocol into blocks, each with a seed that follows from its name."""
    for graded in protocol.grades:
        name, samples = f"exploitability/{graded.name}", graded.quick_samples if quick else graded.samples
        if samples is not None:
            yield Block(name, graded, samples, derive_seed(protocol.seed, name))
    for plan in (*protocol.matches, *filter(None, [protocol.honesty])):
        games = plan.quick_games if quick else plan.games
        for number, first in enumerate(range(0, games, plan.block), 1):
            name = f"{plan.part}/{plan.opponent}/{number}"
            yield Block(name, plan, min(plan.block, games - first), derive_seed(protocol.seed, name))
