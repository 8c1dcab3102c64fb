"""The compiled loops that run one game's rules over an array of games, and their copies under replaced rules.

Every game's record has the fields `player` (the seat to act), `over`, `returns`, `outcome` and `chance` (a random key).
"""

from collections.abc import Callable, Mapping
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

from ..core.intrinsics import prefetch
from ..core.jit import Array, Record, clear, kernel, kernel_without_allocation, rule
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
        skip_inactive: bool = False,
    ) -> None:
        """`advance`, pay and restart the games that end, and `observe`: in one pass, which reads each record once."""
        for index in range(first, last):
            if skip_inactive and not active[index]:
                rewards[index, 0] = rewards[index, 1] = 0
                continue
            prefetch(games[min(index + 1, last - 1)])
            game, observation, mask = games[index], observations[index], masks[index]
            was_over = game.over
            if active[index] and not was_over:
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

    return Kernels(start, first_illegal, advance, forfeit_both, step, observe, hidden, rebuild, play_if_legal)


class Overrides:
    """Copies the rules and kernels that reach a replaced rule. Numba binds every call as it compiles."""

    def __init__(self, plain: Kernels, replacements: Mapping[Any, Any], label: str) -> None:
        self.plain, self._replacements, self._label = plain, replacements, label
        self._copies: dict[tuple[Any, frozenset[Any]], Any] = {}
        self.kernels = Kernels(*map(self.apply, plain))
        self.reached = {each for code, inside in self._copies for each in (code, *inside)}

    def apply(self, code: Any, inside: frozenset[Any] = frozenset()) -> Any:
        """Return a rule or a kernel under the replacements. Inside its own replacement, a rule means the original."""
        if not isinstance(code, FunctionType | Dispatcher):
            return code
        if code in self._replacements and code not in inside:
            code, inside = self._replacements[code], inside | {code}
        if (code, inside) not in self._copies:
            self._copies[code, inside] = code  # Ends any recursion.
            self._copies[code, inside] = self._copy(code, inside)
        return self._copies[code, inside]

    def _copy(self, code: Any, inside: frozenset[Any]) -> Any:
        function = code.py_func if isinstance(code, Dispatcher) else code
        names = function.__code__.co_names
        changed = self._changed(function.__globals__, names, inside)
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        cells = [self.apply(value, inside) for value in enclosed]
        is_same = not changed and all(new is old for new, old in zip(cells, enclosed, strict=True))
        if is_same and code not in self._replacements.values():  # A replacement may lack its `rule`.
            return code
        scope, closure = function.__globals__ | changed, tuple(map(CellType, cells))
        copied = FunctionType(function.__code__, scope, None, function.__defaults__, closure)
        copied.__qualname__ = f"{self._label}.{function.__qualname__}"  # Numba names machine code after it.
        # Never kept on disk: a user's rule can depend on anything, and must not run stale.
        return numba.jit(**code.targetoptions)(copied) if isinstance(code, Dispatcher) else rule(copied)

    def _changed(self, scope: Mapping[str, Any], names: tuple[str, ...], inside: frozenset[Any]) -> dict[str, Any]:
        """Return the new values of those `names` that change. A module stands for calls such as `rules.play`."""
        changed = {}
        for name in scope.keys() & names:
            old = new = scope[name]
            if not isinstance(old, ModuleType):
                new = self.apply(old, inside)
            elif members := self._changed(vars(old), tuple(set(names) - {name}), inside):
                new = ModuleType(old.__name__)
                vars(new).update(vars(old) | members)
            if new is not old:
                changed[name] = new
        return changed
