"""Pictures of both games. They are drawn from one player's observation, so they show only what that player sees."""

from typing import Any, cast

from ..core.errors import InputError
from ..core.jit import Array
from ..core.raster import DEFAULT_WIDTH, to_pixels
from ..core.scene import Scene, to_svg
from .game import Game
from .layout import bare
from .registry import built_in_game, one_game_per_layout
from .text import checked_game

__all__ = ["rgb_array", "svg"]


def svg(observation: Any, hidden: Any = None, game: Game | None = None) -> str:
    """Draw one player's view of either built-in game, as an SVG document.

    Args:
        observation: One raw observation or view.
        hidden: `state.hidden(player)`, to show everything.
        game: The env's `game`, to show the options that an observation does not, such as `lie_cost`.
    """
    return to_svg(_scene_of(observation, hidden, game))


def rgb_array(observation: Any, hidden: Any = None, width: int = DEFAULT_WIDTH, game: Game | None = None) -> Array:
    """Draw the same picture as `svg`, as `(height, width, 3)` bytes.

    Args:
        observation: One raw observation or view.
        hidden: `state.hidden(player)`, to show everything.
        width: In pixels, from 160 to 8,000. The height is seven tenths of it.
        game: As in `svg`.
    """
    return to_pixels(_scene_of(observation, hidden, game), width)


def _scene_of(observation: Any, hidden: Any, given: Game | None) -> Scene:
    game = checked_game(given) or _built_in_game(observation)
    parts = None if hidden is None else game.hidden_layout.row(hidden, "the hidden part")
    return cast(Scene, game.required_part("drawing").scene(game.layout.row(observation), parts, game=given))


def _built_in_game(observation: Any) -> Game:
    shape = bare(observation).shape
    if len(shape) != 1 or (kind := built_in_game(shape[0])) is None:
        sizes = ", ".join(str(each.layout.size) for each in one_game_per_layout())
        raise InputError(f"a picture needs one raw observation of either game ({sizes} numbers), not the shape {shape}")
    return kind.of_observation(observation)
