"""Generalised advantage estimation (Schulman et al., 2016) for two seats that take turns in a batch of games."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.errors import InputError, as_array, from_0_to_1
from ..core.jit import Array, kernel


def gae_by_seat(
    players: Any,
    values: Any,
    rewards: Any,
    dones: Any,
    gamma: float = 1.0,
    gae_lambda: float = 0.95,
    *,
    last_values: Any = None,
) -> tuple[Any, Any, Any]:
    """Compute GAE advantages and returns along each seat's own decisions, for a rollout of a batch with autoreset.

    A decision's reward is all that its seat is paid until it next decides, also when the opponent ends the game. Its
    next value is that of the same seat's next decision.

    Where the rollout ends in an unfinished game, each seat's last decision has no successor. Its value bootstraps the
    decisions before it, and it is itself not `usable`. So no critic need value a seat that is waiting.

    The arrays may be NumPy's or tensors, or lists with one of those for each step.

    Args:
        players: `(steps, games)`: the seat that acted, which is `step.player` from before the action.
        values: `(steps, games)`: the critic's value of that seat's observation, for that seat.
        rewards: `(steps, games, 2)`: `step.rewards` from after the action.
        dones: `(steps, games)`: `step.done` from after the action.
        gamma: The discount from one of a seat's decisions to its next, from 0 to 1.
        gae_lambda: From 0, for one-step TD errors, to 1, for whole returns.
        last_values: `(games, 2)`: both seats' values after the last step, to bootstrap from. Every decision is then
            `usable`.

    Returns:
        `advantages` and `returns` as float32, and `usable` as booleans, each `(steps, games)`. Where a decision is not
        usable, its advantage is 0 and its return is its value. If `values` has tensors, they are tensors on its
        device, without gradients.

    Raises:
        InputError: An argument has the wrong shape, or holds what it cannot.
    """
    gamma, gae_lambda = from_0_to_1("gamma", gamma), from_0_to_1("gae_lambda", gae_lambda)
    if len(shape := _to_numpy(players).shape) != 2:
        raise InputError(f"players must have the shape (steps, games), not {shape}")
    steps, games = shape
    seats, done = _flags("players", players, shape).astype(np.int64), _flags("dones", dones, shape)
    own, paid = _floats("values", values, shape), _floats("rewards", rewards, (*shape, 2))
    if last_values is not None:  # As one more decision of each seat.
        own = np.concatenate([own, _floats("last_values", last_values, (games, 2)).T.copy()])
        seats = np.concatenate([seats, np.indices((2, games))[0]])
        paid, done = np.pad(paid, ((0, 2), (0, 0), (0, 0))), np.pad(done, ((0, 2), (0, 0)))
    advantages, usable = compiled_gae(seats, np.ones_like(done), own, paid, done, gamma, gae_lambda, None)
    results: list[Any] = [advantages[:steps], (advantages + own)[:steps], usable[:steps]]
    if isinstance(like := values[0] if isinstance(values, list | tuple) else values, Tensor):
        results = [torch.from_numpy(each).to(like.device) for each in results]
    return tuple(results)


def _to_numpy(given: Any) -> Array:
    if isinstance(given, list | tuple):
        return as_array([_to_numpy(each) for each in given])
    if isinstance(given, Tensor):  # NumPy has no bfloat16.
        return (given.float() if given.is_floating_point() else given).numpy(force=True)
    return as_array(given)


def _floats(name: str, given: Any, shape: tuple[int, ...]) -> Array:
    array = _to_numpy(given)
    if array.shape != shape or array.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must be numbers in the shape {shape}, to go with players, not {array.dtype} of shape {array.shape}"
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity")
    return array.astype(np.float32, order="C")


def _flags(name: str, given: Any, shape: tuple[int, ...]) -> Array:
    array = _floats(name, given, shape)
    if len(others := array[(array != 0) & (array != 1)]):
        raise InputError(f"{name} must hold only 0 and 1, not {others[0]:g}")
    return array == 1


@kernel
def compiled_gae(
    seats: Array,
    deciding: Array,
    values: Array,
    rewards: Array,
    done: Array,
    gamma: float,
    gae_lambda: float,
    turns: Array | None = None,
) -> tuple[Array, Array]:
    """Return `gae_by_seat`'s advantages where `deciding`, and where they are defined. No bounds are checked.

    Given `turns`, neither gamma nor lambda applies between two decisions of one turn.
    """
    advantages, defined = np.zeros(seats.shape, np.float32), np.zeros(seats.shape, np.bool_)
    for game in range(seats.shape[1]):
        for seat in range(2):
            next_value = next_advantage = reward = 0.0
            has_next_value, next_turn = False, -1
            for time in range(len(seats) - 1, -1, -1):
                if done[time, game]:
                    next_value = next_advantage = reward = 0.0
                    has_next_value = True
                reward += rewards[time, game, seat]
                if not deciding[time, game] or seats[time, game] != seat:
                    continue
                discount, decay = gamma, gae_lambda
                if turns is not None:
                    if turns[time, game] == next_turn:
                        discount = decay = 1.0
                    next_turn = turns[time, game]
                if has_next_value:
                    td_error = reward + discount * next_value - values[time, game]
                    next_advantage = td_error + discount * decay * next_advantage
                    advantages[time, game], defined[time, game] = next_advantage, True
                next_value, reward, has_next_value = values[time, game], 0.0, True
    return advantages, defined
