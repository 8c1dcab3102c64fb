"""Playing batches of games to their end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..agents.base import Agent, View, rows_of_view
from ..agents.chat.agent import chat_agent_in
from ..agents.chat.settings import canonical_name
from ..agents.faults import GameFault, actions_or_forfeits, conversations_of, may_forfeit
from ..agents.user_agents import RowError
from ..core.errors import InputError
from ..core.jit import Array
from ..core.rng import branches, derive_seed, stream
from ..envs.batch import Batch
from ..envs.game import Game
from ..envs.text import Conversation

_GAMES_AT_ONCE = 1024


class Finished(NamedTuple):
    """How some games ended. The first axis is the game, and the second, where there are two entries, the seat.

    Attributes:
        outcomes: 1 won, 0 drawn, -1 lost. A Das match can be lost by both.
        returns: Each seat's reward.
        states: The last `state()`.
    """

    outcomes: Array
    returns: Array
    states: Array

    def __repr__(self) -> str:
        first, second = (self.outcomes == 1).sum(axis=0)
        return f"<{len(self.outcomes):,} finished games: seat 0 won {first:,}, and seat 1 won {second:,}>"

    def scores(self, seat: int) -> Array:
        """Return one seat's score in each game: 1, 1/2 or 0.

        Args:
            seat: 0 or 1.
        """
        return (self.outcomes[:, seat] + 1) / 2


class GameCallback:
    """Called as games are played. `games` numbers the rows among all the games of one `play_games`."""

    def on_batch(self) -> None:
        """Called before each batch of games. The earlier ones are then over."""

    def on_observation(self, games: Array, seat: int, view: View) -> View:
        """Return what the agent is shown."""
        return view

    def on_conversation(self, game: int, conversation: Conversation, view: View) -> None:
        """Called with a language model's conversation and the true view, just before `on_actions`."""

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        """Called with the true view, before the actions take effect."""


def chance_seeds(seed: int, count: int) -> Array:
    """Return an env seed for each pair of games."""
    return (branches(stream(seed, "evaluation"), np.arange(count)) >> np.uint64(1)).astype(np.int64)


def play_games(
    game: Game,
    players: Sequence[Agent],
    seeds: Array,
    agent_seed: int,
    callbacks: Sequence[GameCallback] = (),
    order: int = 0,
) -> Finished:
    """Play one game for each env seed, with `players` in seat order. The results are in the order of `seeds`.

    A user's agent may remember an earlier use of these deals, so it meets them shuffled, by `agent_seed` and `order`.
    Every game keeps its own random draws, so for an agent without such a memory the shuffle changes nothing.
    """
    for player in players:
        if player.game.lookup_name != game.lookup_name:
            raise InputError(f"agent {player.name!r} plays {player.game.lookup_name}, not {game.lookup_name}")
    at_once = 1 if any(player.one_game_at_a_time for player in players) else _GAMES_AT_ONCE
    places = np.arange(len(seeds))
    if not all(player.is_built_in for player in players):
        np.random.default_rng(derive_seed(agent_seed, "order of games", order)).shuffle(places)
    parts = {}
    for first in sorted(range(0, len(seeds), at_once), key=places.__getitem__):
        games = slice(first, first + at_once)
        parts[first] = _play_together(game, players, seeds[games], places[games], first, agent_seed, callbacks)
    in_order = [parts[first] for first in sorted(parts)]
    return Finished(*(np.concatenate(arrays) for arrays in zip(*in_order, strict=True)))


def _play_together(
    game: Game,
    players: Sequence[Agent],
    seeds: Array,
    places: Array,
    first: int,
    agent_seed: int,
    callbacks: Sequence[GameCallback],
) -> Finished:
    """Play one batch of games, numbered from `first`. A user's agent gets them in the order of their `places`."""
    batch = Batch(game, len(seeds), autoreset=False, illegal="forfeit" if any(map(may_forfeit, players)) else "raise")
    step, returns, history = batch.reset(seeds=seeds), np.zeros((len(seeds), 2)), list[Array]()
    agent_seeds = [derive_seed(agent_seed, f"seat {seat}", first) for seat in range(2)]
    memories = [player.new_states(len(seeds)) for player in players]
    has_language_model = any(map(chat_agent_in, players))

    def keys_for(seat: int, rows: Array) -> Array:
        if not has_language_model:
            return players[seat].next_keys(step.player[rows])
        # For its cached replies to fit, neither side's draws may depend on how many other games there are.
        source = stream(derive_seed(agent_seeds[seat], ascii(canonical_name(players[1 - seat].name))), "replies")
        return branches(branches(source, first + rows), len(history))

    def fault(error: RowError, seat: int, row: int | None) -> GameFault:
        rules = game.label()
        if row is None:
            games = f"games {first} to {first + len(seeds) - 1}"
            return GameFault(f"{error} (as player_{seat} in {games} of {rules}, though in none of them alone)")
        played = [int(actions[row]) for actions in history]
        where = f"as player_{seat} in game {first + row} of {rules}: env seed {seeds[row]}, after the actions {played}"
        own_seed = f", agent seed {agent_seeds[seat]}" * players[seat].one_game_at_a_time
        return GameFault(f"{error} ({where}{own_seed})", game.all_option_values(), int(seeds[row]), played)

    for callback in callbacks:
        callback.on_batch()
    for seat, player in enumerate(players):
        try:
            player.reset(agent_seeds[seat])
        except RowError as error:
            raise fault(error, seat, 0) from error
    while not step.done.all():
        actions = np.zeros(len(seeds), np.int16)
        for seat, (player, states) in enumerate(zip(players, memories, strict=True)):
            if not len(rows := np.flatnonzero((step.player == seat) & ~step.done)):
                continue
            shown = view = {"observation": step.observation[rows], "action_mask": step.action_mask[rows]}
            for callback in callbacks:
                shown = callback.on_observation(first + rows, seat, shown)
            keys, order = keys_for(seat, rows), slice(None) if player.is_built_in else places[rows].argsort()
            games, seen, masks = rows[order], shown["observation"][order], shown["action_mask"][order]
            try:
                actions[games], states[games] = actions_or_forfeits(player, seen, masks, states[games], keys[order])
            except RowError as error:
                raise fault(error, seat, None if error.row is None else int(games[error.row])) from error
            for callback in callbacks:
                for row, conversation in conversations_of(player, keys).items():
                    callback.on_conversation(first + int(rows[row]), conversation, rows_of_view(view, row))
                callback.on_actions(first + rows, seat, view, batch.hidden(seat)[rows], actions[rows])
        history.append(actions)
        step = batch.step(actions, out=step)
        returns += step.rewards
    last = batch.state()
    return Finished(game.layout.read(last, "outcome"), returns, last)
