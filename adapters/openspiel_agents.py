"""OpenSpiel's policies and bots as agents. Each is asked about a state that is rebuilt from the agent's own views."""

import random
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self

import numpy as np

from ..agents.base import Agent, StatefulAgent
from ..agents.user_agents import RowError, UnnamedGameError, blaming, name_of
from ..core.errors import IllegalActionError, InputError, advice
from ..core.jit import Array
from ..core.rng import derive_seed
from ..envs.game import PLAYERS
from ..envs.game_state import contrast
from ..envs.registry import make_game
from .openspiel import SPIEL_GAMES, SpielGame, policy, pyspiel, resampler
from .openspiel_parameters import parameters_of
from .openspiel_trees import Node

from open_spiel.python.algorithms.ismcts import ISMCTSBot  # isort: skip
from open_spiel.python.bots.policy import PolicyBot  # isort: skip
from open_spiel.python.bots.uniform_random import UniformRandomBot  # isort: skip

_GENERATORS: dict[type, Any] = {
    np.random.RandomState: np.random.RandomState,
    np.random.Generator: np.random.default_rng,
    random.Random: random.Random,
}
_FOR_BOTH_SEATS = "To play both seats, give load the one for player_0, and the other as player_1="


class OpenSpielAgent(StatefulAgent):
    """An OpenSpiel policy or bot as an agent, as `load` returns it. A policy gives it exact `probabilities`.

    It remembers its own views from the start of the game, and rebuilds from them a state with the right information
    state. The hidden part of that state is made up, and for a bot it is drawn anew at each decision. OpenSpiel's
    object is not copied, so the agent follows a policy that goes on learning.
    """

    reads_opponent = True  # It must be shown its true observations.
    needs_whole_games = True

    def __init__(self, spiel: SpielGame, players: Sequence["_Player"], seed: int | None, name: str) -> None:
        super().__init__(spiel.rules, seed)
        self._spiel, self._players, self.name = spiel, players, name
        self.has_probabilities = not any(isinstance(player, _BotPlayer) for player in players)
        self.blank_state = spiel.root.blank_memory().astype(np.float64)

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        weights, memories = masks.astype(np.float64), states.astype(np.int64)
        for row, (observation, mask) in enumerate(zip(observations, masks, strict=True)):
            node = self._retrace(observation, memories[row])
            if np.count_nonzero(mask) > 1:
                weights[row] = self._weights(node, mask, None if keys is None else keys[row])
        return self.from_weights(weights, masks, keys), memories.astype(np.float64)

    def _retrace(self, observation: Array, memory: Array) -> Node:
        with suppress(IllegalActionError):
            if len(observation) == self.game.layout.size and (node := self._spiel.root.retrace(observation, memory)):
                return node
        raise InputError(
            f"agent {self.name!r} cannot rebuild the history of this position in {self._spiel}. It must play under "
            "those options, be reset before each game, and see each of its decisions from the start, forced ones too. "
            "So it cannot play staggered games"
        )

    def _weights(self, node: Node, mask: Array, key: Any) -> Array:
        """Return the probability that the seat's policy or bot gives each action."""
        player, legal, weights = self._players[node.player], node.state.legal_actions(), np.zeros(len(mask))
        if not player.plays(node.player):
            raise InputError(f"agent {self.name!r} was not made for {PLAYERS[node.player]}. {_FOR_BOTH_SEATS}")
        with blaming(self, key):
            given = player.ask(self._spiel, node, key)
            weights[legal] = [given.get(action, 0) for action in legal]
        if not (weights.min() >= 0 and abs(weights.sum() - 1) < 1e-3):
            where = self._spiel.state_after(node.actions).information_state_string()
            raise RowError(
                f"agent {self.name!r} gave {reprlib.repr(given)} at {where!r}, which is no distribution over the legal "
                f"actions. Was it made for this seat, and for {self._spiel}? {_FOR_BOTH_SEATS}",
                key,
            )
        if isinstance(player, _BotPlayer) and not weights[mask != 0].any():
            raise InputError(f"agent {self.name!r} is a bot, and cannot be kept from some of its legal actions")
        return weights


class _Player:
    """OpenSpiel's policy for a seat."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Share it, since most of OpenSpiel's objects cannot be copied. The agent's state holds the memory."""
        return self

    def plays(self, seat: int) -> bool:
        """Whether it does not say that it was made for the other seat alone."""
        seats: Any = getattr(self.inner, "player_ids", getattr(self.inner, "player_id", None))
        return seats is None or seat in np.ravel(seats() if callable(seats) else seats)

    def ask(self, spiel: SpielGame, node: Node, key: Any) -> dict[int, float]:
        return dict(self.inner.action_probabilities(spiel.state_after(node.actions)))


class _BotPlayer(_Player):
    """OpenSpiel's bot for a seat. At each decision it is restarted, and told a game that fits the player's views."""

    def ask(self, spiel: SpielGame, node: Node, key: Any) -> dict[int, float]:
        bot, rng, state = self.inner, np.random.default_rng(derive_seed(int(key), "bot")), spiel.new_initial_state()
        with _seeded(bot, rng):
            bot.restart()
            if self._is_python and type(bot).restart_at is not pyspiel.Bot.restart_at:  # The default one raises.
                bot.restart_at(state.clone())
            can_be_forced = bot.provides_force_action()
            for action in node.resampled_actions(node.player, rng):
                if can_be_forced and state.current_player() == node.player:
                    bot.force_action(state, action)
                else:
                    bot.inform_action(state, state.current_player(), action)
                state.apply_action(action)
            if self._is_python:
                return {bot.step(state): 1.0}
            # A C++ bot's own `step` can crash the interpreter: in the wrong seat, or by releasing the GIL.
            return dict(bot.get_policy(state)) if bot.provides_policy() else {pyspiel.Bot.step(bot, state): 1.0}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle a Python bot by its attributes. Its C++ base holds nothing, but refuses."""
        if self._is_python:
            return _restored_bot, (type(self.inner), vars(self.inner))
        return _BotPlayer, (self.inner,)

    @property
    def _is_python(self) -> bool:
        return type(self.inner).__module__ != "pyspiel"


def _restored_bot(kind: Any, attributes: dict[str, Any]) -> _BotPlayer:
    pyspiel.Bot.__init__(bot := kind.__new__(kind))
    vars(bot).update(attributes)
    return _BotPlayer(bot)


@contextmanager
def _seeded(bot: Any, rng: np.random.Generator) -> Iterator[None]:
    """Replace meanwhile the random generators among a bot's attributes, and among theirs, by ones seeded from `rng`."""
    with ExitStack() as stack:
        if isinstance(bot, ISMCTSBot) and bot._resampler_cb is None:  # It would draw from the operating system.
            bot.set_resampler(resampler(0))
            stack.callback(bot.set_resampler, None)
        for owner in bot, *getattr(bot, "__dict__", {}).values():
            for name, value in getattr(owner, "__dict__", {}).items():
                if make := _GENERATORS.get(type(value)):
                    stack.callback(setattr, owner, name, value)
                    setattr(owner, name, make(int(rng.integers(2**32))))
        yield


def load_openspiel(
    given: Any, game: str | None, seed: int | None, options: Mapping[str, Any] | None, settings: Mapping[str, Any]
) -> Agent:
    """Make an agent of a policy or a bot. The setting `player_1` is another for the second seat."""
    objects = [_checked(each) for each in (given, settings.get("player_1", given))]
    players = [_BotPlayer(each) if isinstance(each, pyspiel.Bot) else _Player(each) for each in objects]
    return OpenSpielAgent(_game_for(objects, game, options, name_of(given)), players, seed, name_of(given))


def _checked(given: Any) -> Any:
    """Return a policy or a bot that can play here. A bot that only samples a policy becomes that policy."""
    if type(given) is UniformRandomBot:
        return pyspiel.UniformPolicy()
    if type(given) is PolicyBot:
        return _checked(given._policy)
    if isinstance(given, pyspiel.ISMCTSBot):
        raise InputError(
            "OpenSpiel's C++ ISMCTSBot cannot resample the states of a Python game: use the one in "
            "open_spiel.python.algorithms.ismcts"
        )
    if not isinstance(given, policy.Policy | pyspiel.Policy | pyspiel.Bot):
        raise InputError(
            f"{type(given).__name__} is neither a Policy nor a Bot of OpenSpiel's. For a solver give its "
            "average_policy(), and for an RL agent an RLAgentPolicy"
        )
    return given


def _game_for(objects: Sequence[Any], name: str | None, options: Mapping[str, Any] | None, who: str) -> SpielGame:
    """Return the game that the objects hold, which must be the one asked for, or else make that one."""
    found = (getattr(each, attribute, None) for each in objects for attribute in ("game", "_game"))
    if not (held := [spiel for spiel in found if isinstance(spiel, pyspiel.Game)]):
        if name is None:
            how = advice("game= and game_options=", "--game and --option")
            raise UnnamedGameError(f"{who} does not say which game it was made for: give {how}")
        if name not in SPIEL_GAMES:
            raise InputError(f"only {' and '.join(SPIEL_GAMES)} are games of OpenSpiel's, and {name} is not")
        return SPIEL_GAMES[name](parameters_of(make_game(name, options)))
    for spiel in held:
        if not isinstance(spiel, SpielGame):
            raise InputError(f"{who} was made for {spiel}, and not for dasolus_das or dasolus_dubh_solus")
        if name not in (None, spiel.rules.lookup_name):
            raise InputError(f"{who} plays {spiel.rules.lookup_name}, not {name}")
        if (wanted := spiel.rules.with_options(options)).options != spiel.rules.options:
            own, asked = contrast(spiel.rules, wanted)
            raise InputError(f"{who} was made for the options {own}, and cannot play under {asked}")
        name, options = wanted.lookup_name, wanted.all_option_values()
    return held[0]
