"""One player's decision, with the game and the choices that its view shows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...core.checks import as_array
from ...core.errors import InputError
from ..dubh_solus.board import TRIANGLES
from ..dubh_solus.record import LANDING, PICKING
from ..game import Game
from ..registry import one_game_per_layout
from .das_guide import DasGuide
from .dubh_solus_guide import DubhSolusGuide
from .guide import Guide, Seen, View

GUIDES: dict[str, type[Guide]] = {"das": DasGuide, "dubh_solus": DubhSolusGuide}
_GAMES_BY_SIZE = {game.layout.size: type(game) for game in reversed(one_game_per_layout())}


class Decision(NamedTuple):
    guide: Guide
    view: View
    seen: Seen
    choices: dict[str, Any]  # Whole moves, also where the piece has been picked. Then they are that piece's.
    has_picked: bool


def game_of(view: Mapping[str, Any]) -> Game:
    """The game of a view, or of the first in a batch, under the options that it shows."""
    if not isinstance(view, Mapping) or not {"observation", "action_mask"} <= view.keys():
        raise InputError("a view is a dict with 'observation' and 'action_mask', as an env gives it")
    given = as_array(view["observation"])
    observations = np.atleast_2d(given)
    if observations.shape[1] not in _GAMES_BY_SIZE or not len(observations):
        raise InputError(f"no game has observations of shape {given.shape}")
    return _GAMES_BY_SIZE[observations.shape[1]].of_observation(observations[0])


def decision_of(given: Mapping[str, Any]) -> Decision:
    game = game_of(given)
    mask = as_array(given["action_mask"])
    view = {"observation": game.layout.row(given["observation"]), "action_mask": mask}
    if mask.shape != (game.num_actions,) or mask.dtype.kind not in "biuf" or not mask.any():
        raise InputError(f"the view must be of one player who is to act, with a mask of {game.num_actions} actions")
    guide = GUIDES[game.lookup_name](game, int(game.layout.read(view["observation"], "seat")))
    seen = guide.read(view)
    has_picked = bool(seen.get("picked_kind", 0))
    return Decision(guide, view, seen, guide.choices(_before_pick(guide, view) if has_picked else view), has_picked)


def _before_pick(guide: Guide, view: View) -> View:
    """With a mask that offers only the pick that was made."""
    earlier = {"observation": view["observation"].copy(), "action_mask": np.zeros_like(view["action_mask"])}
    seen = guide.read(earlier)
    earlier["action_mask"][(seen["picked_kind"] - 1) * TRIANGLES + seen["picked_triangle"] - 1] = 1
    seen["picked_kind"][()] = seen["picked_triangle"][()] = 0
    seen["phase"][[PICKING, LANDING]] = 1, 0
    return earlier
