"""The networks that ship, each the last checkpoint of a config: `das` of `das_pretrained`, `das_2` of
`das_pretrained_2`, and so on."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from ...core.files import user_path
from ...envs.game import Game
from ..base import Agent, Entry

_SEARCH_KEYWORDS = ("checkpoint", "moves", "hands", "depth", "width")
Checkpoint = str | os.PathLike[str] | None


def pretrained(game: Game, seed: int | None, argmax: bool = False, suffix: str = "") -> Agent:
    from ..checkpoints import load_agent  # Only neural agents pay for importing torch.

    return load_agent(_folder(game, suffix), game.lookup_name, seed, game.all_option_values(), False, argmax)


def pretrained_search(game: Game, seed: int | None, checkpoint: Checkpoint = None, **settings: Any) -> Agent:
    from ..dubh_solus.learned.guided import GuidedSearch

    return GuidedSearch(game, seed, _guide(game, checkpoint, "").network, **settings)


def pretrained_2_search(game: Game, seed: int | None, checkpoint: Checkpoint = None, **settings: Any) -> Agent:
    from ..dubh_solus.learned_2.search import BeliefSearch

    return BeliefSearch(game, seed, _guide(game, checkpoint, "_2"), **settings)


def _response_search(game: Game, seed: int | None, target: Agent) -> Agent:
    from ..dubh_solus.learned_2.response import ResponseSearch

    # Fewer moves than by default, since the target is asked to reply to each that is kept. No `lead_weight`, since
    # those replies already show which moves regain ground in a lost position.
    searcher: Any = pretrained_2_search(game, seed, moves=16, lead_weight=0)
    return ResponseSearch(searcher, target, seed)


def _folder(game: Game, suffix: str) -> Path:
    return Path(__file__).with_name(game.lookup_name + suffix)


def _guide(game: Game, checkpoint: Checkpoint, suffix: str) -> Any:
    from ..checkpoints import load_agent

    return load_agent(
        _folder(game, suffix) if checkpoint is None else user_path(checkpoint), game.lookup_name, 0, None, False
    )


def _network(summary: str, suffix: str = "") -> Entry:
    return Entry(partial(pretrained, suffix=suffix), summary, ("argmax",))


RESPONSE_SEARCHES = {"dubh_solus": _response_search}  # Each is made for one opponent, whose policy it knows.
PRETRAINED = {
    "das": {
        "pretrained": _network("A network that has learned the standard game by self-play."),
        "pretrained_2": _network("A network close to an equilibrium under every tribe and small seal leads.", "_2"),
    },
    "dubh_solus": {
        "pretrained": _network("A trained network that moves without looking ahead."),
        "pretrained_search": Entry(
            pretrained_search, "That network, guiding a search over hands drawn from its belief.", _SEARCH_KEYWORDS
        ),
        "pretrained_2": _network("A stronger network, which has learned to ask, answer and read moves.", "_2"),
        "pretrained_2_search": Entry(
            pretrained_2_search,
            "That network, guiding a search. The strongest agent here.",
            (*_SEARCH_KEYWORDS, "lead_weight"),
        ),
    },
}
