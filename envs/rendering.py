"""The render modes of every env. `"human"` shows a game in a notebook's cell, in a window, or else as text."""

import os
import sys
import time
from importlib import import_module
from typing import Any

from ..core.errors import InputError, one_of
from .game import PLAYERS
from .game_state import GameState

RENDER_MODES = ("ansi", "human", "rgb_array", "svg")
RENDER_FPS = 2
VIEWS = (*PLAYERS, "all")


class Renderer:
    """Renders states in an env's `render_mode` and `render_view`."""

    def __init__(self, mode: str | None, view: str | None) -> None:
        self.mode = None if mode is None else one_of("render_mode", mode, RENDER_MODES)
        self.view = None if view is None else one_of("render_view", view, VIEWS)
        self._screen: _Screen | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_screen": None}  # A copy opens its own window.

    def render(self, state: GameState, seat: int | None = None, mode: str | None = None) -> Any:
        """Render a state, as `seat` sees it if no view was chosen. `mode` stands in for the renderer's own."""
        view = self.view or seat
        mode = self.mode if mode is None else one_of("render mode", mode, RENDER_MODES)
        if mode is None:
            raise InputError(f"render() needs an env made with a render_mode: {', '.join(RENDER_MODES)}")
        if mode == "human":
            self._screen = self._screen or _open_screen()
            self._screen.show(state, view)
            return None
        if mode == "rgb_array":
            return state.rgb_array(view)
        return state.svg(view) if mode == "svg" else state.render(view)

    def close(self) -> None:
        if self._screen is not None:
            self._screen.close()
        self._screen = None


class _Screen:
    """Prints text."""

    def show(self, state: GameState, view: str | int | None) -> None:
        print(state.render(view), end="\n\n")

    def close(self) -> None:
        pass


class _Cell(_Screen):
    """One picture in the output of each cell, which is replaced as the game goes on."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._shown: Any = None
        self._cell_number = None

    def show(self, state: GameState, view: str | int | None) -> None:
        picture = {"image/svg+xml": state.svg(view), "text/plain": state.render(view)}
        if self._cell_number == self._shell.execution_count:
            time.sleep(1 / RENDER_FPS)
            self._shown.update(picture, raw=True)
        else:
            self._shown = import_module("IPython.display").display(picture, raw=True, display_id=True)
            self._cell_number = self._shell.execution_count


class _Window(_Screen):
    def __init__(self, figure: Any) -> None:
        self._figure = figure
        self._axes = figure.add_axes((0, 0, 1, 1))
        figure.canvas.manager.set_window_title("Dasolus")
        figure.show()

    def show(self, state: GameState, view: str | int | None) -> None:
        if not import_module("matplotlib.pyplot").fignum_exists(self._figure.number):
            return  # The user has closed it, and the game goes on unseen.
        self._axes.clear()
        self._axes.set_axis_off()
        self._axes.imshow(state.rgb_array(view))
        self._figure.canvas.draw()
        self._figure.canvas.start_event_loop(1 / RENDER_FPS)

    def close(self) -> None:
        import_module("matplotlib.pyplot").close(self._figure)


def _open_screen() -> _Screen:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if getattr(shell, "kernel", None) is not None:
        return _Cell(shell)
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return _Screen()
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=(9.6, 6.72), dpi=100)
    if figure.canvas.required_interactive_framework is None:
        pyplot.close(figure)
        return _Screen()
    return _Window(figure)
