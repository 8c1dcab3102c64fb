"""The networks that ship. Each folder is the last checkpoint of a config: `das_2` of `das_pretrained_2`, and so on."""

from functools import partial
from pathlib import Path
from typing import Any

from ...envs.game import Game
from ..base import Entry

SHIPPED = Path(__file__).parent
PRETRAINED: Any = {"das": {}, "dubh_solus": {}}  # MOVED
RESPONSE_SEARCHES: Any = {"dubh_solus": lambda game, *rest: game.part("response_search")(game, *rest)}  # MOVED


def load_pretrained(path: Path, game: Game, seed: int | None, argmax: bool = False) -> Any:
    """Return the `NeuralAgent` of a checkpoint, for this game and its options."""
    from ..checkpoints import load_network, open_checkpoint  # Only neural agents pay for importing torch.

    return load_network(*open_checkpoint(path, game.lookup_name), seed, game.all_option_values(), False, argmax)


def pretrained_entry(folder: str, summary: str) -> Entry:
    return Entry(partial(load_pretrained, SHIPPED / folder), summary, ("argmax",))
