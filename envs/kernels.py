"""The loops that run one game's rules over an array of games.

Every game's record has the fields `player` (the seat to act), `over` and `returns`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .chance import branch
from .jit import Array, Record, kernel


class Kernels(NamedTuple):
    start: Callable[[Array, Array, Array], None]
    first_illegal: Callable[[Array, Array, Array], int]
    advance: Callable[[Array, Array, Array], None]
    forfeit_both: Callable[[Array], None]
    collect: Callable[..., None]
    observe: Callable[[Array, Array, Array, Array], None]
    hidden: Callable[[Array, Array, Array], None]
    rebuild: Callable[[Array, Array, Array], None]


def build_kernels(
    begin: Callable[[Record, np.uint64], None],
    is_legal: Callable[[Record, int], bool],
    play: Callable[[Record, int], None],
    forfeit: Callable[[Record, bool, bool], None],
    write_mask: Callable[[Record, Array], None],
    write_observation: Callable[[Record, int, Array], None],
    write_hidden: Callable[[Record, int, Array], None],
    restore: Callable[[Record, Array, Array], None],
) -> Kernels:
    @kernel
    def start(games: Array, streams: Array, episodes: Array) -> None:
        for index in range(len(games)):
            begin(games[index], branch(streams[index], episodes[index]))

    @kernel
    def first_illegal(games: Array, actions: Array, active: Array) -> int:
        for index in range(len(games)):
            if active[index] and not games[index].over and not is_legal(games[index], actions[index]):
                return index
        return -1

    @kernel
    def advance(games: Array, actions: Array, active: Array) -> None:
        for index in range(len(games)):
            game = games[index]
            if not active[index] or game.over:
                continue
            if is_legal(game, actions[index]):
                play(game, actions[index])
            else:
                forfeit(game, game.player == 0, game.player == 1)

    @kernel
    def forfeit_both(games: Array) -> None:
        forfeit(games[0], True, True)

    @kernel
    def collect(
        games: Array,
        streams: Array,
        episodes: Array,
        autoreset: bool,
        rewards: Array,
        done: Array,
        ended: Array,
        players: Array,
    ) -> None:
        """Pay the games that have just ended, keep their last states, and start their next episodes."""
        for index in range(len(games)):
            game = games[index]
            newly_over = game.over and not done[index]
            for seat in range(2):
                rewards[index, seat] = game.returns[seat] if newly_over else 0
            done[index] = game.over
            if game.over:
                ended[index] = game
                if autoreset:
                    episodes[index] += 1
                    begin(game, branch(streams[index], episodes[index]))
            players[index] = game.player

    @kernel
    def observe(games: Array, seats: Array, observations: Array, masks: Array) -> None:
        for index in range(len(games)):
            game, seat, observation, mask = games[index], seats[index], observations[index], masks[index]
            for place in range(len(observation)):
                observation[place] = 0
            for action in range(len(mask)):
                mask[action] = 0
            write_observation(game, seat, observation)
            if seat == game.player and not game.over:
                write_mask(game, mask)

    @kernel
    def hidden(games: Array, seats: Array, parts: Array) -> None:
        for index in range(len(games)):
            write_hidden(games[index], seats[index], parts[index])

    @kernel
    def rebuild(games: Array, observations: Array, parts: Array) -> None:
        for index in range(len(games)):
            restore(games[index], observations[index], parts[index])

    return Kernels(start, first_illegal, advance, forfeit_both, collect, observe, hidden, rebuild)
