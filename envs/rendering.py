"""The render modes, for every kind of env."""

from typing import Any

from gymnasium import logger

from ..core.checks import one_of
from .game import PLAYERS
from .game_state import GameState
from .screens import Screen, open_screen

RENDER_MODES = ("ansi", "human", "rgb_array", "svg")
RENDER_FPS = 2
VIEWS = (*PLAYERS, "all")


class Renderer:
    def __init__(self, mode: str | None, view: str | None) -> None:
        self.mode = None if mode is None else one_of("render_mode", mode, RENDER_MODES)
        self.view = None if view is None else one_of("render_view", view, VIEWS)
        self._screen: Screen | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_screen": None}  # A copy opens its own window.

    def render(self, state: GameState, seat: int | None = None, mode: str | None = None) -> Any:
        """`seat` is whose view to show if none was chosen. `mode` stands in for the renderer's own."""
        view = self.view or seat
        mode = self.mode if mode is None else one_of("render mode", mode, RENDER_MODES)
        if mode is None:
            logger.warn(f"render() needs an env made with a render_mode: {', '.join(RENDER_MODES)}")
            return None
        if mode == "human":
            self._screen = self._screen or open_screen(1 / RENDER_FPS)
            self._screen.show(state, view)
            return None
        if mode == "rgb_array":
            return state.rgb_array(view)
        return state.svg(view) if mode == "svg" else state.render(view)

    def close(self) -> None:
        if self._screen is not None:
            self._screen.close()
        self._screen = None
