"""The whole agent that a checkpoint holds: a network, one that talks for another agent, or one for each seat."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.jit import Array
from ..core.user_code import refuse_code
from ..envs.game import PLAYERS, Game, seat_of
from .base import Agent, StatefulAgent, decide_in
from .checkpoints import DESCRIPTION, find_checkpoint, load_agent, read_description
from .dubh_solus.talk import TalkAgent
from .identity import digest_of

_LOADING = ContextVar[tuple[Path, ...]]("checkpoints whose movers are being loaded", default=())


class SeatPair(StatefulAgent):
    """Two agents as one. Each of its `parts` plays its own seat."""

    def in_seat(self, seat: int) -> Agent:
        return self.parts[seat_of(seat)]

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        results = np.empty(masks.shape) if keys is None else np.empty(len(masks), np.int64)
        by_seat = self.split(states)
        for seat, agent in enumerate(self.parts):
            if (rows := self.game.layout.read(observations, "seat") == seat).any():
                results[rows] = decide_in(agent, rows, observations, masks, by_seat[seat], keys)
        return results, np.hstack(by_seat)


def load_saved(
    path: Path,
    game: str | None,
    seed: int | None,
    options: Mapping[str, Any] | None,
    trust_code: bool,
    load_mover: Callable[[Game, Any, int | None, bool], Agent],
    argmax: bool = False,
    moves_by: Any = None,
) -> Agent:
    """`moves_by` takes the place of the agent that moved in training."""
    folder = find_checkpoint(path)
    description = read_description(folder)
    if game not in (None, description.lookup_name):
        raise InputError(f"{path} plays {description.lookup_name}, not {game}")
    parts = [folder / player for player in PLAYERS] if description.by_seat else [folder]
    stored_movers = [read_description(part).moves_by for part in parts]
    if moves_by is not None and not any(stored_movers):
        raise InputError(f"{path} makes its own moves: moves_by is for a network that was trained only to talk")
    if description.by_seat:  # A frozen seat may have been trained under other options.
        options = description.game_options | dict(options or {})

    agents: list[Agent] = []
    for part, stored in zip(parts, stored_movers, strict=True):
        agents.append(network := load_agent(part, description.lookup_name, seed, options, trust_code, argmax))
        if stored is None:
            continue
        if moves_by is None and not trust_code:
            refuse_code([stored], str(part / DESCRIPTION))
        if part.resolve() in _LOADING.get():
            raise InputError(f"{path} leaves its moves to {stored!r}, which leads back to it")
        name, token = stored if moves_by is None else moves_by, _LOADING.set((*_LOADING.get(), part.resolve()))
        try:
            mover = load_mover(network.game.with_feature_set(1), name, seed, trust_code)
        except InputError as error:
            raise InputError(f"{path} leaves its moves to another agent: {error}") from error
        finally:
            _LOADING.reset(token)
        if moves_by is None and read_description(part).mover_digest not in (None, digest_of(stored)):
            raise InputError(
                f"{path} leaves its moves to {stored!r}, which is not the agent that it was trained with: that has "
                f"changed, or was in another working folder. To play with it all the same, give load moves_by="
                f"{stored!r}, or remove mover_digest from {part / DESCRIPTION}"
            )
        agents[-1] = TalkAgent(network, mover, name, seed)
    return SeatPair(agents[0].game, seed, agents) if description.by_seat else agents[0]
