"""The compiled loops that run one game's rules over an array of games.

Every game's record has the fields `player` (the seat to act), `over`, `returns`, `outcome` and `chance` (a random key).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.intrinsics import prefetch
from ..core.jit import Array, Record, clear, kernel, kernel_without_allocation
from ..core.rng import branch


class Kernels(NamedTuple):
    start: Callable[[Array, Array, Array], None]
    first_illegal: Callable[[Array, Array, Array], int]
    advance: Callable[[Array, Array, Array], None]
    forfeit_both: Callable[[Array], None]
    step: Callable[..., None]
    observe: Callable[[Array, Array, Array, Array], None]
    hidden: Callable[[Array, Array, Array], None]
    rebuild: Callable[[Array, Array, Array], None]
    play_if_legal: Callable[[Array, int], bool]
    legal_actions: Callable[[Array, int], list[int]]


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
    def play_if_legal(games: Array, action: int) -> bool:
        game = games[0]
        if game.over or not is_legal(game, action):
            return False
        play(game, action)
        return True

    @kernel
    def legal_actions(games: Array, num_actions: int) -> list[int]:
        mask = np.zeros(num_actions, np.int8)
        if not games[0].over:
            write_mask(games[0], mask)
        return [action for action in range(num_actions) if mask[action]]

    @kernel
    def forfeit_both(games: Array) -> None:
        forfeit(games[0], True, True)

    @kernel_without_allocation
    def step(
        first: int,
        last: int,
        games: Array,
        actions: Array,
        active: Array,
        streams: Array,
        episodes: Array,
        autoreset: bool,
        rewards: Array,
        done: Array,
        ended: Array,
        players: Array,
        observations: Array,
        masks: Array,
        skip_inactive: bool,
        restart: bool,
    ) -> None:
        """`advance`, pay and restart the games that end, and `observe`: in one pass, which reads each record once.

        With `restart`, the active games begin their next episode in place of an action.
        """
        for index in range(first, last):
            if skip_inactive and not active[index]:
                rewards[index, 0] = rewards[index, 1] = 0
                continue
            prefetch(games[min(index + 1, last - 1)])
            game, observation, mask = games[index], observations[index], masks[index]
            was_over = game.over
            if active[index] and restart:
                episodes[index] += 1
                begin(game, branch(streams[index], episodes[index]))
            elif active[index] and not was_over:
                if is_legal(game, actions[index]):
                    play(game, actions[index])
                else:
                    forfeit(game, game.player == 0, game.player == 1)
            for seat in range(2):
                # Games that were already over are not paid again.
                rewards[index, seat] = game.returns[seat] if game.over and (autoreset or not was_over) else 0
            done[index] = game.over
            if game.over:
                ended[index] = game
                if autoreset:
                    episodes[index] += 1
                    begin(game, branch(streams[index], episodes[index]))
            players[index] = game.player
            clear(observation)
            clear(mask)
            write_observation(game, game.player, observation)
            if not game.over:
                write_mask(game, mask)

    @kernel
    def observe(games: Array, seats: Array, observations: Array, masks: Array) -> None:
        for index in range(len(games)):
            game, seat, observation, mask = games[index], seats[index], observations[index], masks[index]
            clear(observation)
            clear(mask)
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

    return Kernels(
        start, first_illegal, advance, forfeit_both, step, observe, hidden, rebuild, play_if_legal, legal_actions
    )
