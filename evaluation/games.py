"""Playing batches of games to their end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.faults import GameFault, View, changed_options, checked_actions, find_row
from ..core.errors import AgentError, InputError
from ..core.jit import Array
from ..core.rng import branches, derive_seed, stream
from ..envs.batch import Batch
from ..envs.game import Game

_GAMES_AT_ONCE = 1024


class Finished(NamedTuple):
    """The first axis is the game, and the second, where there are two entries, the seat."""

    outcomes: Array  # 1 won, 0 drawn, -1 lost. A Das match can be lost by both.
    returns: Array
    states: Array  # The last `state()`.

    def scores(self, seat: int) -> Array:
        return (self.outcomes[:, seat] + 1) / 2


class GameCallback:
    """Called as games are played. `games` numbers the rows among all the games of one `play_games`."""

    def on_observation(self, games: Array, seat: int, view: View) -> View:
        """What the agent is shown."""
        return view

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        """Called with the true view, before the actions take effect."""


def chance_seeds(seed: int, count: int) -> Array:
    """One env seed for each pair of games."""
    return (branches(stream(seed, "evaluation"), np.arange(count)) >> np.uint64(1)).astype(np.int64)


def play_games(
    game: Game, players: Sequence[Agent], seeds: Array, agent_seed: int, callbacks: Sequence[GameCallback] = ()
) -> Finished:
    """Play one game for each env seed, with `players` in seat order."""
    for player in players:
        if player.game.lookup_name != game.lookup_name:
            raise InputError(f"agent {player.name!r} plays {player.game.lookup_name}, not {game.lookup_name}")
    at_once = 1 if any(player.one_game_at_a_time for player in players) else _GAMES_AT_ONCE
    parts = [
        _play_together(game, players, seeds[first : first + at_once], first, agent_seed, callbacks)
        for first in range(0, len(seeds), at_once)
    ]
    return Finished(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def _play_together(
    game: Game, players: Sequence[Agent], seeds: Array, first: int, agent_seed: int, callbacks: Sequence[GameCallback]
) -> Finished:
    batch = Batch(game, len(seeds), autoreset=False, illegal="raise")
    step, returns = batch.reset(seeds=seeds), np.zeros((len(seeds), 2))
    agent_seeds = [derive_seed(agent_seed, f"seat {seat}", first) for seat in range(2)]
    history: list[Array] = []

    def fault(error: AgentError, seat: int, row: int | None) -> GameFault:
        rules = game.env_id + changed_options(game)
        if row is None:
            games = f"games {first} to {first + len(seeds) - 1}"
            return GameFault(f"{error} (as player_{seat} in {games} of {rules}, though in none of them alone)")
        played = [int(actions[row]) for actions in history]
        where = f"as player_{seat} in game {first + row} of {rules}: env seed {seeds[row]}, after the actions {played}"
        own_seed = f", agent seed {agent_seeds[seat]}" * players[seat].one_game_at_a_time
        return GameFault(f"{error} ({where}{own_seed})", game.all_option_values(), int(seeds[row]), played)

    for seat, player in enumerate(players):
        try:
            player.reset(agent_seeds[seat])
        except AgentError as error:
            raise fault(error, seat, 0) from error
    while not step.done.all():
        actions = np.zeros(len(seeds), np.int16)
        for seat, player in enumerate(players):
            rows = np.flatnonzero((step.player == seat) & ~step.done)
            if not len(rows):
                continue
            view: View = {"observation": step.observation[rows], "action_mask": step.action_mask[rows]}
            shown = view
            for callback in callbacks:
                shown = callback.on_observation(first + rows, seat, shown)
            try:
                actions[rows] = checked_actions(player, shown)
            except AgentError as error:
                row, cause = find_row(player, shown, error)
                raise fault(cause, seat, None if row is None else int(rows[row])) from cause
            for callback in callbacks:
                callback.on_actions(first + rows, seat, view, batch.hidden(seat)[rows], actions[rows])
        history.append(actions)
        step = batch.step(actions, out=step)
        returns += step.rewards
    states = batch.state()
    return Finished(game.layout.read(states, "outcome"), returns, states)
