"""One game of Das as tables: its payoffs, what a seal leader can see, strategies, and the agent that plays one."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from ...core.jit import Array, kernel
from ...envs.das import rules
from ...envs.das.game import Das, DasOptions, sensing_probs
from ...envs.das.rules import CHOOSE_PATRON, CHOOSING, COLUMNS, GUEST, HOST, LAYING, LAYOUTS, NONE, WAIT
from ...envs.das.view import OBSERVATION
from ...envs.game import Game
from ...envs.layout import Layout
from ..base import ExactAgent, copy_sharing

NUM_LAYOUTS = len(LAYOUTS)
MIDDLE = COLUMNS // 2
TIE = 1e-9
_SETTINGS = np.r_[tuple(OBSERVATION[name] for name in ("seat", "seals", "has_patrons", "tribe", "reward_points"))]
Decision = tuple[Array, Array]  # An observation and its mask.


@kernel
def _write_points(layouts: Array, patron: int, tribe: int, table: Array) -> None:
    for own in range(len(layouts)):
        for opposing in range(len(layouts)):
            table[own, opposing] = rules.points(layouts[own], patron, layouts[opposing], tribe)


@cache
def _points(tribe: str, patron: int) -> Array:
    table = np.empty((NUM_LAYOUTS, NUM_LAYOUTS))
    _write_points(LAYOUTS, patron, rules.TRIBES.index(tribe), table)
    return table


def margins(tribe: str, own_patron: int, opposing_patron: int) -> Array:
    """Return own points minus the opponent's, by [own layout, opposing layout]."""
    return _points(tribe, int(own_patron)) - _points(tribe, int(opposing_patron)).T


def payoffs(options: DasOptions, own_patron: int, opposing_patron: int) -> Array:
    margin = margins(options.tribe, own_patron, opposing_patron)
    return margin if options.reward == "points" else np.sign(margin)


def patron_columns(options: DasOptions) -> list[int]:
    return list(range(COLUMNS)) if options.patrons else [NONE]


class Sights(NamedTuple):
    """Everything that a player can see of the opposing tiles before laying."""

    tiles: Array  # [sight, column], 0 where unseen
    probs: Array  # [sight, opposing layout]: the probability of the sight, given that layout

    def index_of(self, shown: Array) -> Array:
        """Return the index of each row of seen tiles among the sights."""
        return (shown[:, None] == self.tiles).all(axis=2).argmax(axis=1)


@cache
def _sights(lead: int) -> Sights:
    tiles, probs = [], []
    for sensed, prob in enumerate(sensing_probs(lead)[: lead + 1]):
        shown = np.where(LAYOUTS > 5 - sensed, LAYOUTS, 0)
        distinct = np.unique(shown, axis=0)
        tiles.append(distinct)
        probs.append(prob * (distinct[:, None] == shown).all(axis=2))
    return Sights(np.concatenate(tiles), np.concatenate(probs))


def sights(options: DasOptions, seat: int) -> Sights:
    return _sights(max(options.seals[seat] - options.seals[1 - seat], 0))


def best(values: Array) -> Array:
    """Return uniform probabilities over the highest entries along the last axis."""
    tied = values >= values.max(axis=-1, keepdims=True) - TIE
    return tied / tied.sum(axis=-1, keepdims=True)


def best_column(values: Array) -> Array:
    """Return `best`, or only the middle column whenever it is among them."""
    tied = best(values)
    return np.where(tied[..., MIDDLE, None] > 0, np.eye(COLUMNS)[MIDDLE], tied)


class Strategy(NamedTuple):
    """One seat's probabilities at every decision. Simple Das has a single entry along each patron axis."""

    wild: Array  # [opposing patron, column]. The host chooses before the guest has one, so its rows are alike.
    layouts: Array  # [own patron, opposing patron, sight, layout]


class DasView(NamedTuple):
    """What a batch of observations says about the game being played."""

    seat: Array
    laying: Array
    patrons: Array  # [row, own or opposing]: a column or NONE
    shown: Array  # [row, column]: the opposing tiles that have been sensed

    @classmethod
    def read(cls, layout: Layout, observations: Array) -> "DasView":
        patrons = layout.read(observations, "patrons")
        return cls(
            layout.read(observations, "seat"),
            layout.read(observations, "phase")[:, LAYING] == 1,
            np.where(patrons.any(axis=2), patrons.argmax(axis=2), NONE),
            layout.read(observations, "tiles")[:, 1],
        )


def as_actions(laying: Array, layouts: Array, columns: Array) -> Array:
    """Return weights over all actions: those of `layouts` in rows where tiles are laid, else those of `columns`."""
    weights = np.zeros((len(laying), rules.NUM_ACTIONS))
    weights[:, :CHOOSE_PATRON] = layouts * laying[:, None]
    weights[:, CHOOSE_PATRON:WAIT] = columns * ~laying[:, None]
    return weights


class TableAgent(ExactAgent):
    """Plays each game, in a series too, from the tables for the options that the observation shows."""

    def __init__(self, game: Game, seed: int | None, strategy_for: Callable[[DasOptions, int], Strategy]) -> None:
        super().__init__(game, seed)
        self._strategy_for = strategy_for

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy_sharing(self, self._strategy_for, memo)

    def weigh(self, observations: Array, masks: Array) -> Array:
        layout, weights = self.game.layout, np.zeros(masks.shape)
        settings = observations[:, _SETTINGS]
        pending = np.ones(len(observations), bool)
        while pending.any():
            first = pending.argmax()
            rows = (settings == settings[first]).all(axis=1)
            pending &= ~rows
            options = _options_shown(settings[first].tobytes())
            now = DasView.read(layout, observations[rows])
            strategy = self._strategy_for(options, int(now.seat[0]))
            own, opposing = now.patrons.clip(min=0).T
            layouts = strategy.layouts[own, opposing, sights(options, now.seat[0]).index_of(now.shown)]
            weights[rows] = as_actions(now.laying, layouts, strategy.wild[opposing])
        return weights


@lru_cache(maxsize=1024)
def _options_shown(settings: bytes) -> DasOptions:
    observation = np.zeros(OBSERVATION.size, np.int16)
    observation[_SETTINGS] = np.frombuffer(settings, np.int16)
    return Das.of_observation(observation).options


def tabulate(game: Game, seat: int, probs_of: Callable[[dict[str, Array]], Array]) -> Strategy:
    """Ask a policy for its probabilities at every decision that this seat can face."""

    def ask(records: Array) -> Array:
        observations, masks = game.observe(records, np.full(len(records), seat))
        return probs_of({"observation": observations, "action_mask": masks})

    columns, seen = patron_columns(game.options), sights(game.options, seat).tiles
    own, opposing, sight = (axis.ravel() for axis in np.meshgrid(columns, columns, range(len(seen)), indexing="ij"))
    records = game.blank(len(own))
    records["phase"], records["player"] = LAYING, seat
    records["patron"][:, seat], records["patron"][:, 1 - seat] = own, opposing
    records["tiles"][:, 1 - seat], records["sensed"] = seen[sight], np.count_nonzero(seen[sight], axis=1)
    layouts = ask(records)[:, :NUM_LAYOUTS]
    wild = np.full((len(columns), COLUMNS), 1 / COLUMNS)
    if game.options.patrons:
        records = game.blank(COLUMNS if seat == GUEST else 1)
        records["phase"], records["player"], records["patron"] = CHOOSING, seat, NONE
        if seat == GUEST:
            records["patron"][:, HOST] = columns
        wild[:] = ask(records)[:, CHOOSE_PATRON:WAIT]
    return Strategy(wild, layouts.reshape(len(columns), len(columns), len(seen), NUM_LAYOUTS))


def averaged_over_wilds(decision: Decision, probs_along: Callable[[Sequence[Decision]], Sequence[Array]]) -> Array:
    """Return the probabilities of an agent with a memory, given the observation alone.

    All that it can remember when it lays its tiles is whether it rolled its patron or chose it on a wild. The opponent
    never learns which, so the average over the two does exactly as well against anyone. `probs_along` gives the
    probabilities at each of a new game's decisions in turn.
    """
    [after_roll] = probs_along([decision])
    if (wild := wild_before(decision)) is None:
        return after_roll
    at_wild, after_wild = probs_along([wild[0], decision])
    odds = at_wild[wild[1]]  # The die shows a wild as often as it shows that patron.
    return (after_roll + odds * after_wild) / (1 + odds)


def wild_before(decision: Decision) -> tuple[Decision, int] | None:
    """Return the choice on a wild that could have come before this decision, and the action that leads to it."""
    observation, mask = decision
    if not OBSERVATION.read(observation, "has_patrons") or not OBSERVATION.read(observation, "phase")[LAYING]:
        return None
    seen, legal = observation.copy(), np.zeros_like(mask)
    seen[OBSERVATION["phase"]] = np.arange(3) == CHOOSING
    seen[OBSERVATION["tiles"]] = 0
    # The host chooses before the guest has a patron.
    OBSERVATION.read(seen, "patrons")[: 2 if OBSERVATION.read(seen, "seat") == HOST else 1] = 0
    legal[CHOOSE_PATRON:WAIT] = 1
    return (seen, legal), CHOOSE_PATRON + int(OBSERVATION.read(observation, "patrons")[0].argmax())
