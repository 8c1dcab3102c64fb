"""The networks that ship. Each folder here is the last checkpoint of the config `<its name>_pretrained`."""

import os
from pathlib import Path
from typing import Any

from ...envs.game import Game
from ..base import Agent, Entry


def pretrained(game: Game, seed: int | None, argmax: bool = False) -> Agent:
    from ..checkpoints import load_agent  # Only neural agents pay for importing torch.

    return load_agent(
        Path(__file__).with_name(game.lookup_name), game.lookup_name, seed, game.all_option_values(), False, argmax
    )


def pretrained_search(
    game: Game, seed: int | None, checkpoint: str | os.PathLike[str] | None = None, **settings: Any
) -> Agent:
    from ..checkpoints import load_agent
    from ..dubh_solus.learned.guided import GuidedSearch

    path = Path(__file__).with_name(game.lookup_name) if checkpoint is None else Path(checkpoint)
    return GuidedSearch(game, seed, load_agent(path, game.lookup_name, seed, None, False).network, **settings)


PRETRAINED = {
    "das": {"pretrained": Entry(pretrained, "A network that has learned the standard game by self-play.", ("argmax",))},
    "dubh_solus": {
        "pretrained": Entry(pretrained, "A trained network that moves without looking ahead.", ("argmax",)),
        "pretrained_search": Entry(
            pretrained_search,
            "That network, guiding a search over hands drawn from its belief.",
            ("checkpoint", "moves", "hands", "depth", "width"),
        ),
    },
}
