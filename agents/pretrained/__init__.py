"""The networks that ship. Each folder is the last checkpoint of a config: `das_2` of `das_pretrained_2`, and so on."""

from functools import partial
from pathlib import Path
from typing import Any

from ...envs.game import Game
from ..base import Entry

SHIPPED = Path(__file__).parent


def load_pretrained(path: Path, game: Game, seed: int | None, argmax: bool = False) -> Any:
    """Return the `NeuralAgent` of a checkpoint, for this game and its options."""
    from ..checkpoints import load_network, open_checkpoint  # Only neural agents pay for importing torch.

    # A shipped network plays any game whose roster names it, a user's subclass too.
    folder, description = open_checkpoint(path, None if path.parent == SHIPPED else game.lookup_name)
    agent = load_network(folder, description, seed, None, False, argmax)
    agent.game = game
    return agent


def pretrained_entry(folder: str, summary: str) -> Entry:
    return Entry(partial(load_pretrained, SHIPPED / folder), summary, ("argmax",))
