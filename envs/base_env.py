"""What the envs share: the game in progress, its spaces and history, seeding and forfeits."""

import copy
import os
import secrets
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from ..core.errors import IllegalActionError, InputError, one_of
from ..core.jit import Array
from ..core.rng import branches, stream
from .game import PLAYERS, Game, seat_of
from .game_state import GameState, read_options, starting_records
from .rendering import RENDER_FPS, RENDER_MODES, Renderer
from .replay import Replay

ILLEGAL_MODES = ("forfeit", "raise")


class Moment(NamedTuple):
    """One entry of a player's history.

    Attributes:
        player: Who acted. None at the start, and when both forfeit at once.
        action: Its id. None in those cases, and for an action that this player did not see.
        observation: What this player saw afterwards.
    """

    player: str | None
    action: int | None
    observation: Array

    def __repr__(self) -> str:
        return f"Moment(player={self.player!r}, action={self.action}, observation=<{len(self.observation)} numbers>)"


class BaseEnv:
    def __init__(
        self, game: Game, render_mode: str | None = None, illegal: str = "forfeit", render_view: str | None = None
    ) -> None:
        self.game = game
        self.metadata: dict[str, Any] = {
            "name": game.env_id,
            "render_modes": list(RENDER_MODES),
            "render_fps": RENDER_FPS,
            "is_parallelizable": False,
        }
        self._renderer = Renderer(render_mode, render_view)
        self.illegal = one_of("value of illegal", illegal, ILLEGAL_MODES)
        self.possible_agents = list(PLAYERS)
        self.agents: list[str] = []
        layout, hidden = game.layout, game.hidden_layout
        self.action_spaces: dict[str, spaces.Space[Any]] = {
            player: spaces.Discrete(game.num_actions) for player in PLAYERS
        }
        self.observation_spaces = {
            player: spaces.Dict(
                observation=spaces.Box(layout.low, layout.high, dtype=np.int16),
                action_mask=spaces.Box(0, 1, (game.num_actions,), np.int8),
            )
            for player in PLAYERS
        }
        self.state_space = spaces.Box(
            np.append(layout.low, hidden.low), np.append(layout.high, hidden.high), dtype=np.int16
        )
        self._seed, self._episode = 0, -1
        self._stream: Array | None = None  # Until a reset brings a seed or draws one.
        self._is_seeded, self._copy_detector = False, CopyDetector()
        self._forfeit_warner = ForfeitWarner()
        self._offenders: tuple[str, ...] = ()  # Who forfeited this game.
        self._origin: dict[str, Any] = {}  # What a replay needs besides the seed and the episode.
        self._started: tuple[GameState, GameState] | None = None  # The first state and the current one.
        self._actions: list[int | None] = []

    @property
    def render_mode(self) -> str | None:
        return self._renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._renderer.mode = Renderer(mode, None).mode

    def observation_space(self, agent: str) -> spaces.Dict:
        """Return the space of a player's views: an int16 `observation` and an int8 `action_mask`.

        Args:
            agent: `"player_0"` or `"player_1"`.
        """
        return self.observation_spaces[PLAYERS[seat_of(agent)]]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """Return the discrete space of a player's action ids.

        Args:
            agent: `"player_0"` or `"player_1"`.
        """
        return self.action_spaces[PLAYERS[seat_of(agent)]]

    def state(self) -> Array:
        """Return everything, hidden parts included: player_0's observation, then what it leaves out."""
        return self._current.vector()

    def clone_state(self) -> GameState:
        """Return an independent copy of the game in progress. `reset(options={"state": ...})` takes it back."""
        return self._current.clone()

    def history(self, player: str | int) -> list[Moment]:
        """Return all that a player has seen and done since the reset, which gives perfect recall.

        Args:
            player: `"player_0"`, `"player_1"`, 0 or 1.

        Returns:
            An entry for the reset, and one for each action since.
        """
        seat, replay = seat_of(player), self._states()[0].clone()
        moments = [Moment(None, None, replay.observe(seat)["observation"])]
        for action in self._actions:
            actor = None if action is None else PLAYERS[replay.player]
            unseen = action is not None and replay.player != seat and self.game.is_secret(action)
            replay.apply_recorded(action)
            moments.append(Moment(actor, None if unseen else action, replay.observe(seat)["observation"]))
        return moments

    def replay(self, players: Sequence[str] | None = None) -> Replay:
        """Return the game since the reset as a replay, finished or not.

        Args:
            players: Names for the two seats.
        """
        self._states()  # It raises before the first reset.
        return Replay(
            self.game,
            self._actions,
            players=players,
            forfeit=True,
            seed=self._seed,
            episode=self._episode,
            **self._origin,
        )

    def render(self) -> Any:
        """Return text, SVG or pixels, as `render_mode` says. Under `"human"`, show the game instead."""
        return self._renderer.render(self._current)

    def close(self) -> None:
        """Close any window that rendering has opened."""
        self._renderer.close()

    def _repr_svg_(self) -> str | None:
        return None if self._started is None else self._current._repr_svg_(self._renderer.view)

    @property
    def _current(self) -> GameState:
        return (self._started or self._states())[1]

    def _states(self) -> tuple[GameState, GameState]:
        if self._started is None:
            raise InputError("call reset() first")
        return self._started

    def _deal(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        """Start a game. Bad input leaves the previous game and the random stream as they were."""
        chance, state = read_options(self.game, options)
        if not self._is_seeded and self._copy_detector.is_new():
            self._stream = None
        key, source, episode = self._seed, self._stream, self._episode + 1
        if seed is not None or source is None:
            key = secrets.randbits(64) if seed is None else seed
            source, episode = branches(stream(key, "env"), 0), 0
        if state is not None:
            first = GameState(self.game, starting_records(self.game, [state]))
            self._origin = {"start": first}
        else:
            first = GameState.start(self.game, source, episode, chance)
            self._origin = {"chance": copy.deepcopy(chance)}
        self._seed, self._is_seeded = key, self._is_seeded or seed is not None
        self._stream, self._episode = source, episode
        self._started, self._actions, self._offenders = (first, first.clone()), [], ()
        self.agents = list(PLAYERS)
        self._show()

    def _play(self, action: int) -> None:
        try:
            self._current.apply(action)
        except IllegalActionError:
            if self.illegal == "raise":
                raise
        else:
            self._actions.append(action)
            return
        self._forfeit(action, (PLAYERS[self._current.player],))

    def _forfeit(self, action: int | None, offenders: tuple[str, ...]) -> None:
        self._forfeit_warner.warn()
        self._current.apply_recorded(action)
        self._actions.append(action)
        self._offenders = offenders

    def _infos(self) -> dict[str, dict[str, Any]]:
        """Return the infos, always with the same keys and numbers as values, since TorchRL fixes them at the reset."""
        first, second = PLAYERS
        return {first: {"forfeit": first in self._offenders}, second: {"forfeit": second in self._offenders}}

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()


class CopyDetector:
    """Tells a copy from its original, so that copies of an env that was never seeded do not share their chance."""

    def __init__(self) -> None:
        self._process: int | None = None

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def is_new(self) -> bool:
        """Whether this is the first call in this object, be it the original, a copy or in a forked child."""
        known, self._process = self._process, os.getpid()
        return known != self._process


# Always the same text, so that Python shows it once for a whole vector of single envs.
_FORFEIT_WARNING = (
    "A game was forfeited by an action that its mask did not offer. Choose only what the action mask allows. In "
    "Stable-Baselines3, take MaskablePPO, evaluate_policy and MaskableEvalCallback from sb3_contrib. "
    'info["forfeit"] marks each forfeit, and illegal="raise" makes it an error that names the action.'
)


class ForfeitWarner:
    """Explains an env's first forfeit."""

    def __init__(self) -> None:
        self._has_warned = False

    def warn(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(_FORFEIT_WARNING, stacklevel=1)
