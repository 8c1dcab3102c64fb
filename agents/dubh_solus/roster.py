"""The named agents of Dubh Solus."""

from functools import partial
from typing import Any

from ...core.files import user_path
from ...envs.game import Game
from ..base import Agent, Entry
from ..pretrained import SHIPPED, load_pretrained, pretrained_entry
from .exact.solver import equilibrium
from .exact.tree import TreeAgent
from .greedy import Greedy
from .search import Search, SearchSettings

_FAST = {"nodes": 1, "depth": 2}
_STYLE = {"nodes": 1500}
_GUIDED_KEYWORDS = ("checkpoint", "moves", "hands", "depth", "width")


def _searcher(summary: str, **settings: Any) -> Entry:
    return Entry(partial(Search, **settings), summary, tuple(SearchSettings.model_fields))


def _guided_search(shipped: str, game: Game, seed: int | None, checkpoint: Any = None, **settings: Any) -> Any:
    """Make the search for a shipped network, or for a checkpoint of the same kind."""
    from .guided_search import BeliefSearch, GuidedSearch  # Only neural agents pay for importing torch.

    source = load_pretrained(SHIPPED / shipped if checkpoint is None else user_path(checkpoint), game, 0)
    return {"dubh_solus": GuidedSearch, "dubh_solus_2": BeliefSearch}[shipped](game, seed, source, **settings)


_move_search, _belief_search = partial(_guided_search, "dubh_solus"), partial(_guided_search, "dubh_solus_2")


def _nash(game: Game, seed: int | None) -> Agent:
    solution = equilibrium(game)
    return TreeAgent(solution.tree, solution.policy, seed)


def response_search(game: Game, seed: int | None, target: Agent) -> Agent:
    """Make a searcher for one opponent, whose policy it knows."""
    from .response_search import ResponseSearch

    # Fewer moves than by default, since the target is asked to reply to each that is kept. No `lead_weight`, since
    # those replies already show which moves regain ground in a lost position.
    return ResponseSearch(_belief_search(game, seed, moves=16, lead_weight=0), target, seed)


ROSTER = {
    "greedy": Entry(Greedy, "The fixed baseline: the move that leaves the best material. Never asks."),
    "search": _searcher("Looks four turns ahead over hands drawn from its belief, and asks what tells it most."),
    "search_fast": _searcher("Tries each move against one reply. Quick enough to train against.", **_FAST),
    "builder": _searcher("A searcher that cares most for blocks on the star.", **_STYLE, block=1.6, piece=0.15),
    "raider": _searcher("A searcher that cares most for capturing.", **_STYLE, star=0.3, block=0.1, piece=1.2),
    "trapper": _searcher("A searcher that, as Dark, sets out to hem in and turn pieces.", **_STYLE, snare=4.0),
    "pretrained": pretrained_entry("dubh_solus", "A trained network that moves without looking ahead."),
    "pretrained_search": Entry(
        _move_search, "That network, guiding a search over hands drawn from its belief.", _GUIDED_KEYWORDS
    ),
    "pretrained_2": pretrained_entry(
        "dubh_solus_2", "A stronger network, which has learned to ask, answer and read moves."
    ),
    "pretrained_2_search": Entry(
        _belief_search, "That network, guiding a search. The strongest agent here.", (*_GUIDED_KEYWORDS, "lead_weight")
    ),
    "nash": Entry(_nash, "An equilibrium of a small game, such as a scenario.", only_if_solvable=True),
}
