"""The functions that each versioned env module offers."""

import pkgutil
from typing import Any

from ..core.errors import tidy_name
from .aec import TurnEnv
from .batch import Batch
from .game import Game
from .game_state import GameState
from .parallel import SimultaneousEnv
from .registry import game_type
from .text import PromptSettings


class EntryPoints:
    """The functions of a module such as `das_v0`, for any game.

    Args:
        game: The game's class.
    """

    def __init__(self, game: type[Game]) -> None:
        self._kind = game

    def env(
        self, render_mode: str | None = None, illegal: str = "forfeit", render_view: str | None = None, **options: Any
    ) -> TurnEnv:
        """Make a PettingZoo AEC env. `raw_env` is the same function as `env`.

        Args:
            render_mode: `"ansi"`, `"svg"`, `"rgb_array"`, `"human"` or None.
            illegal: For an action that the mask does not offer: `"forfeit"` loses the game, and `"raise"` raises
                `IllegalActionError`.
            render_view: Whose view to render: `"player_0"`, `"player_1"` or `"all"`. By default, that of the player to
                act.
            **options: The game's options.
        """
        return TurnEnv(self._kind(options), render_mode, illegal, render_view)

    def parallel_env(
        self, render_mode: str | None = None, illegal: str = "forfeit", render_view: str | None = None, **options: Any
    ) -> SimultaneousEnv:
        """Make a PettingZoo Parallel env.

        Args:
            render_mode: `"ansi"`, `"svg"`, `"rgb_array"`, `"human"` or None.
            illegal: For an action that the mask does not offer: `"forfeit"` loses the game, and `"raise"` raises
                `IllegalActionError`.
            render_view: Whose view to render: `"player_0"`, `"player_1"` or `"all"`. By default, that of the player to
                act.
            **options: The game's options.
        """
        return SimultaneousEnv(self._kind(options), render_mode, illegal, render_view)

    def text_env(
        self,
        opponent: Any = None,
        seat: str | int | None = None,
        *,
        trust_code: bool = False,
        render_mode: str | None = None,
        render_view: str | None = None,
        **options: Any,
    ) -> Any:
        """Make a PettingZoo AEC env for language models, in which an action is a reply.

        Args:
            opponent: Plays the other seat inside the env: anything that `load` takes, or a pool as in Gymnasium.
            seat: The model's against an `opponent`, as a player or a seat's name. By default it is drawn for each game.
            trust_code: As in `load`.
            render_mode: As in `env`.
            render_view: As in `env`.
            **options: The game's options, and those of `PromptSettings`.
        """
        of_game = self._kind.options_type
        asking = [key for key in PromptSettings.model_fields if key not in of_game.model_fields]
        of_game.refuse_unknown_keys(options, [*of_game.model_fields, *asking])
        own = {key: options.pop(key) for key in list(options) if tidy_name(key) in asking}
        settings = PromptSettings.parse(own, "the text env's settings")
        make = pkgutil.resolve_name("dasolus.adapters.text_env:TextEnv")  # It loads agents, which this folder cannot.
        return make(self._kind(options), settings, opponent, seat, trust_code, render_mode, render_view)

    def batch(
        self,
        size: int,
        seed: int | None = 0,
        autoreset: bool = True,
        illegal: str = "raise",
        threads: int = 1,
        *,
        stagger: bool | int = False,
        **options: Any,
    ) -> Batch:
        """Make many games that step together. Call `reset` before the first step.

        Args:
            size: The number of games, from 1 to 1,000,000.
            seed: From 0 to 2**64 - 1. None draws one from the operating system.
            autoreset: Whether a finished game restarts within the same step. Otherwise it stands still until a reset.
            illegal: For an action that the mask does not offer: `"raise"` raises `IllegalActionError`, and `"forfeit"`
                loses the game.
            threads: The threads that share each step, from 1 to 256. They change no result.
            stagger: Whether `reset` plays random actions to spread the games from their start to their end, so that a
                short rollout sees every phase. With True, game `i` is `i / size` of the way through a random game. With
                a number, it has played that share of so many steps, and restarted if it ended.
            **options: The game's options.
        """
        return Batch(self._kind(options), size, seed, autoreset, illegal, threads, stagger=stagger)

    def rebuild_state(self, observation: Any, hidden: Any, **options: Any) -> GameState:
        """Rebuild a state from one player's observation and what it leaves out.

        The rolls still to come in a Das series are in neither, and come from a fixed stream.

        Args:
            observation: One raw observation or view. It also gives the options that it shows.
            hidden: `state.hidden(player)` for the same player.
            **options: The game's options. Dubh Solus needs any `scenario`, `setup`, `questions`, `lie_cost` or pair of
                `stops` that the game had, since an observation does not show them.

        Raises:
            InputError: These contradict each other, or break an invariant of the rules.
        """
        return GameState.rebuild(self._kind, observation, hidden, options)

    def sample_state(self, observation: Any, seed: int | None = None, **settings: Any) -> GameState:
        """Draw a state that fits one player's view. It depends on that view and the seed alone.

        In Dubh Solus the opposing hand is drawn from `belief`. In Das unseen tiles are uniform.

        Args:
            observation: One view. In Das a bare observation is taken to belong to a player who is about to act.
            seed: For the draw. None takes one from the operating system.
            **settings: The game's options, as `rebuild_state` needs them. Dubh Solus also takes `belief`'s `trust`.
        """
        return GameState.sample(self._kind, observation, seed, **settings)

    def load_state(self, text: str | bytes) -> GameState:
        """Load a saved state, its future chance included.

        Args:
            text: What `GameState.to_json` returned.

        Raises:
            InputError: It is of another env or a newer format, is malformed, or breaks an invariant of the rules.
        """
        return GameState.from_json(self._kind, text)


def make_env(game: str, **keywords: Any) -> TurnEnv:
    return EntryPoints(game_type(game)).env(**keywords)


def make_parallel_env(game: str, **keywords: Any) -> SimultaneousEnv:
    return EntryPoints(game_type(game)).parallel_env(**keywords)
