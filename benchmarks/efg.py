"""Writes a small game of Dubh Solus in Gambit's extensive-form format, by playing out every history."""

from functools import cache
from typing import TextIO

import numpy as np

from dasolus.core.jit import Array
from dasolus.envs.dubh_solus.cards import HANDS, ways_to_deal
from dasolus.envs.dubh_solus.game import DubhSolus
from dasolus.envs.game_state import GameState


def write_efg(game: DubhSolus, file: TextIO) -> int:
    """Write the game, and return its number of information states."""
    numbers: list[dict[object, int]] = [{}, {}]  # By seat.
    as_bytes = np.dtype((np.void, game.record.itemsize))  # NumPy would copy records field by field.

    def write_decision(records: Array, history: tuple[int, ...]) -> None:
        seat = records["player"].item()
        # The possible hands tell apart equal actions after which a piece was turned, and was not.
        known = history, records["hand"][0, seat].item(), records["possible"].tobytes()
        number = numbers[seat].setdefault(known, len(numbers[seat]) + 1)
        actions = game.observe(records, np.array([seat]))[1].nonzero()[1].copy()
        file.write(f'p "" {seat + 1} {number} {{ {_names(len(actions))} }} 0\n')
        children = records.view(as_bytes).repeat(len(actions)).view(game.record)
        game.kernels.advance(children, actions, np.ones(len(actions), bool))
        for index, (over, returns) in enumerate(zip(children["over"], children["returns"].tolist(), strict=True)):
            if over:
                file.write(_ending(*returns))
            else:
                write_decision(children[index : index + 1], (*history, int(actions[index])))

    ways = ways_to_deal(game.allowed_hands)
    probs = " ".join(f'"{index}" {prob!r}' for index, prob in enumerate((ways[ways > 0] / ways.sum()).tolist()))
    file.write(f'EFG 2 R "{game.title}" {{ "Bright" "Dark" }}\nc "" 1 {{ {probs} }} 0\n')
    for hands in np.argwhere(ways):
        write_decision(GameState.start(game, np.zeros(1, np.uint64), 0, HANDS[hands]).records, ())
    return sum(map(len, numbers))


@cache
def _names(count: int) -> str:
    """Actions are named by their places, since OpenSpiel sorts a node's ids and leaves its children as they are."""
    return " ".join(f'"{place}"' for place in range(count))


@cache
def _ending(bright: float, dark: float) -> str:
    """A terminal node. Each pair of returns is an outcome, with a number of its own."""
    return f't "" {_ending.cache_info().currsize + 1} {{ {bright!r} {dark!r} }}\n'
