"""The named agents of Das. A named play fixes some tiles, and lays the rest conservatively."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from ...core.jit import Array
from ...envs.das.game import DasOptions
from ...envs.das.rules import COLUMNS, LAYOUTS, NONE, REMEMBERED_GAMES, TRIBES, column_of, facing, worth
from ...envs.das.view import SERIES_OBSERVATION
from ..base import Entry, ExactAgent
from ..pretrained import pretrained_entry
from .solver import equilibrium, respond
from .strategy import MIDDLE, DasView, Strategy, TableAgent, as_actions, best, margins, patron_columns, sights

_TIE_BREAK = 1e-4  # Small enough that the second aim only orders equals.
Placement = dict[int, int]  # Column to tile.

# For the own and the opposing patron, the placements that a play chooses among.
PLAYS: dict[str, Callable[[int, int], list[Placement]]] = {
    "conservative": lambda own, opposing: [{}],
    "jun_pyo": lambda own, opposing: [{facing(opposing): 5}],
    # When the patrons face each other the later entry wins, which keeps the 5 on the player's own.
    "gem_dee": lambda own, opposing: [{facing(opposing): 1, own: 5}],
    "boh_chi": lambda own, opposing: [{column: 5} for column in (own - 1, own + 1) if 0 <= column < COLUMNS],
    "min_lew": lambda own, opposing: [{own: 1}],
    "soft_min_lew": lambda own, opposing: [{own: 2}, {own: 3}],
    "xen": lambda own, opposing: [dict(enumerate(tiles)) for tiles in ((1, 2, 3, 4, 5), (5, 4, 3, 2, 1))],
}


def _placements(play: str, own: int, opposing: int) -> list[Placement]:
    """Return the placements that a play chooses among. Without patrons only `xen` has any."""
    return [] if own == NONE and play != "xen" else PLAYS[play](own, opposing)


def _completions(placement: Placement, own: int, opposing: int) -> Array:
    """Flag the layouts that keep to a placement, with the other tiles higher on the columns that matter more."""
    fits = np.ones(len(LAYOUTS), bool)
    for column, tile in placement.items():
        fits &= LAYOUTS[:, column] == tile
    rank = {c: (worth(c, own), worth(facing(c), opposing)) for c in range(COLUMNS) if c not in placement}
    for high in rank:
        for low in rank:
            if rank[high] > rank[low]:
                fits &= LAYOUTS[:, high] > LAYOUTS[:, low]
    return fits


@cache
def layout_probs(play: str, own: int, opposing: int) -> Array:
    completions = np.array([_completions(each, own, opposing) for each in _placements(play, own, opposing) or [{}]])
    return np.mean(completions / completions.sum(axis=1, keepdims=True), axis=0)


@cache
def play_strategy(play: str, options: DasOptions, seat: int) -> Strategy:
    """Return a named play's strategy. It takes the middle column on a wild, and ignores sensed tiles."""
    columns = patron_columns(options)
    layouts = np.array([[layout_probs(play, own, opposing) for opposing in columns] for own in columns])
    by_sight = np.repeat(layouts[:, :, None], len(sights(options, seat).tiles), axis=2)
    return Strategy(np.tile(np.eye(COLUMNS)[MIDDLE], (len(columns), 1)), by_sight)


def plays_of(tiles: Sequence[int], own_patron: int = NONE, opposing_patron: int = NONE) -> list[str]:
    """List the named plays whose defining tiles this layout has, given the patrons' columns."""

    def fits(placement: Placement) -> bool:
        if not placement:  # The conservative play is defined by its order alone.
            return list(tiles) in LAYOUTS[_completions({}, own_patron, opposing_patron)].tolist()
        return all(tiles[column] == tile for column, tile in placement.items())

    return [play for play in PLAYS if any(map(fits, _placements(play, own_patron, opposing_patron)))]


class Faa(ExactAgent):
    """The Faa Favorite: a best response to the layouts that the opponent has shown in this series."""

    def weigh(self, observations: Array, masks: Array) -> Array:
        layout = self.layout_of(observations)
        now = DasView.read(layout, observations)
        layouts = np.array([layout_probs("conservative", *patrons) for patrons in now.patrons.tolist()])
        if "games_played" in layout:
            for row in np.flatnonzero(now.laying & (layout.read(observations, "games_played") > 0)):
                layouts[row] = self._answer(observations[row], now.patrons[row], now.shown[row])
        return as_actions(now.laying, layouts, np.eye(COLUMNS)[MIDDLE])

    def _answer(self, seen: Array, patrons: Array, shown: Array) -> Array:
        layout = SERIES_OBSERVATION
        tribe = int(layout.read(seen, "tribe").argmax())
        expected = self._layouts_so_far(seen, tribe)
        # Sensed tiles are certain, so they overrule a habit that they contradict.
        fitting = ((LAYOUTS == shown) | (shown == 0)).all(axis=1)
        expected = expected * fitting if (expected * fitting).any() else fitting.astype(float)
        margin = margins(TRIBES[tribe], *patrons)
        wins, points = np.sign(margin) @ expected, margin @ expected
        plays_for_points = layout.read(seen, "series")[1] or layout.read(seen, "reward_points")
        return best(points + _TIE_BREAK * wins if plays_for_points else wins + _TIE_BREAK * points)

    def _layouts_so_far(self, seen: Array, tribe: int) -> Array:
        """Count how often the opponent has used each layout.

        Games older than the last three are seen only as totals, so each counts as the layout that ranks the
        Aspects as those totals do.
        """
        layout = SERIES_OBSERVATION
        recent = layout.read(seen, "earlier_tiles")[:, 1]
        counts = (recent[:, None] == LAYOUTS).all(axis=2).sum(axis=0).astype(float)
        older_games = int(layout.read(seen, "games_played")) - REMEMBERED_GAMES
        if older_games > 0:
            totals = np.zeros(COLUMNS)
            totals[[column_of(aspect, tribe) for aspect in range(COLUMNS)]] = layout.read(seen, "tile_totals")[1]
            counts += older_games * best(LAYOUTS @ (totals - recent.sum(axis=0)))
        return counts


@cache
def _counter(options: DasOptions, seat: int) -> Strategy:
    return respond(options, seat, play_strategy("conservative", options, 1 - seat)).strategy


def _nash(options: DasOptions, seat: int) -> Strategy:
    return equilibrium(options)[seat].strategy


def _from_tables(strategy_for: Callable[[DasOptions, int], Strategy], summary: str) -> Entry:
    return Entry(partial(TableAgent, strategy_for=strategy_for), summary)


_PLAY_SUMMARIES = {
    "conservative": "Higher tiles on the Aspects worth more.",
    "jun_pyo": "The 5 faces the opposing patron.",
    "gem_dee": "The 5 on its own patron, and the 1 facing the opposing one.",
    "boh_chi": "The 5 on a sub patron.",
    "min_lew": "The 1 on its own patron.",
    "soft_min_lew": "The 2 or the 3 on its own patron.",
    "xen": "1 to 5 in order, from either end.",
}
ROSTER = {
    **{play: _from_tables(partial(play_strategy, play), summary) for play, summary in _PLAY_SUMMARIES.items()},
    "tra_gar": _from_tables(partial(play_strategy, "conservative"), "Another name for conservative."),
    "faa": Entry(Faa, "Best answers the opponent's earlier layouts in a series; conservative until it has seen one."),
    "counter": _from_tables(_counter, "The best response to conservative play."),
    "nash": _from_tables(_nash, "An equilibrium of the single game."),
    "pretrained": pretrained_entry("das", "A network that has learned the standard game by self-play."),
    "pretrained_2": pretrained_entry(
        "das_2", "A network close to an equilibrium under every tribe and small seal leads."
    ),
}
