"""Das's options, and the ties between its rules and the shared envs."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np

from ...core.errors import InputError, one_of
from ...core.jit import Array, Record, kernel
from ...core.rng import branches
from ...core.settings import AnyCase, Settings, between
from ..game import Game, Parts
from ..kernels import build_kernels
from ..layout import bare
from . import rules, text, view
from .features import FEATURES, SERIES_FEATURES, features
from .view import HIDDEN, OBSERVATION, SERIES_OBSERVATION

_Seals = Annotated[int, between(0, view.MAX_SEALS)]


class DasOptions(Settings):
    patrons: bool = True
    tribe: Annotated[Literal["gold", "tears", "life", "blood"], AnyCase] = "gold"
    series: Annotated[Literal["game", "match", "final"], AnyCase] = "game"
    seals: tuple[_Seals, _Seals] = (0, 0)
    reward: Annotated[Literal["outcome", "points"], AnyCase] = "outcome"


@kernel
def _open_with_rolls(games: Array, rolls: Array) -> None:
    for index in range(len(games)):
        rules.open_game(games[index], rolls[index, rules.HOST], rolls[index, rules.GUEST])


def sensing_probs(lead: int, rule: Callable[[int, int], float] = rules.sensing_probs) -> Array:
    """Return the probability that a seal leader senses 0, 1, 2, 3 and 4 tiles."""
    probs = [rule(lead, sensed) for sensed in range(rules.MAX_SENSED)]
    return np.array([*probs, 1 - sum(probs) if lead >= rules.MAX_SENSED else 0.0])


def _check_result(game: Record, under_rules: Callable[[Any], Any]) -> None:
    points, is_decided, result = map(under_rules, (rules.points, rules.is_decided, rules.result))
    turned, played = game.tiles.all(), game.games_played
    for seat in range(2):
        scored = points(game.tiles[seat], game.patron[seat], game.tiles[1 - seat], game.tribe)
        if game.points[seat] != scored * turned:
            raise InputError("the points do not follow from the tiles")
    if game.series != rules.GAME:
        remembered = np.arange(rules.REMEMBERED_GAMES) < played
        if (np.sort(game.earlier_tiles) != np.outer(remembered, range(1, 6))[:, None]).any():
            raise InputError("the earlier tiles must be 1 to 5 in each game played, and zeros in the others")
        if game.wins.sum() > played or (game.tile_totals.sum(axis=1) != 15 * played).any():
            raise InputError("the wins and tile totals do not fit the games played")
        if (game.totals > view.MAX_POINTS * played).any():
            raise InputError("the points totals do not fit the games played")
        if is_decided(game) != turned or (game.series == rules.MATCH and max(played - 1, *game.wins) > 2):
            raise InputError("a series ends when it is decided, and only then")
    if game.forfeited.any():
        due = (1 - 2 * game.forfeited).tolist()
    else:
        due = [result(game, seat) if game.over else 0 for seat in range(2)]
    if game.outcome.tolist() != due or game.forfeited.any() > game.over:
        raise InputError("the outcome does not follow from the game")


class Das(Game):
    """Das, version 0. Subclass it to change its rules."""

    name = "das"
    seat_names = text.SEAT_NAMES
    num_actions = rules.NUM_ACTIONS
    idle_action = rules.WAIT
    chance_option = "rolls"
    options_type = DasOptions
    record = rules.RECORD
    layouts = (OBSERVATION, SERIES_OBSERVATION)
    layout_options = ({}, {"series": "match"})
    hidden_layout = HIDDEN
    parts = Parts(
        roster="dasolus.agents.das.roster:ROSTER",
        opponents=("random", "conservative"),
        drawing="dasolus.envs.das.drawing",
        text="dasolus.envs.das.text.guide:DasGuide",
        captions="dasolus.evaluation.das.frames",
        grader="dasolus.evaluation.das.exact",
        columns="dasolus.evaluation.das.columns:columns",
        history="dasolus.agents.das.history",
    )
    kernels = build_kernels(
        rules.begin,
        rules.is_legal,
        rules.play,
        rules.forfeit,
        rules.write_mask,
        view.write_observation,
        view.write_hidden,
        view.restore,
    )
    options: DasOptions

    def __init__(self, options: Mapping[str, Any] | None = None, feature_set: int = 1) -> None:
        super().__init__(options, feature_set)
        in_series = self.options.series != "game"
        self.layout = SERIES_OBSERVATION if in_series else OBSERVATION
        self.feature_layout = SERIES_FEATURES if in_series else FEATURES

    @property
    def is_solvable(self) -> bool:
        return super().is_solvable and self.options.series == "game"

    @property
    def is_zero_sum(self) -> bool:
        """Whether the returns sum to zero. Both players lose a level match."""
        return self.options.series != "match" or self.options.reward == "points"

    @classmethod
    def of_observation(cls, observation: Any) -> Self:
        array = bare(observation)
        layout = view.layout_of(array)
        seen = layout.row(array)
        seals = layout.read(seen, "seals").tolist()
        series = "game" if layout is OBSERVATION else rules.SERIES[1 + layout.read(seen, "series").argmax()]
        return cls._showing(
            patrons=bool(layout.read(seen, "has_patrons")),
            tribe=rules.TRIBES[layout.read(seen, "tribe").argmax()],
            series=series,
            seals=tuple(seals[::-1] if layout.read(seen, "seat") else seals),
            reward="points" if layout.read(seen, "reward_points") else "outcome",
        )

    def blank(self, count: int) -> Array:
        records = super().blank(count)
        records["has_patrons"] = self.options.patrons
        records["tribe"] = rules.TRIBES.index(self.options.tribe)
        records["series"] = rules.SERIES.index(self.options.series)
        records["seals"] = self.options.seals
        records["reward_points"] = self.options.reward == "points"
        return records

    def fix_chance(self, records: Array, given: Any) -> None:
        if not self.options.patrons:
            raise InputError("simple Das has no die, so rolls are allowed only with patrons=True")
        names = np.asarray(given, object)
        faces = [name.lower() for name in text.column_names(self.options.tribe)] + ["wild"]
        if names.shape not in ((2,), (len(records), 2)):
            raise InputError(f"rolls must be [host, guest], or one such pair for each game, from: {', '.join(faces)}")
        rolls = np.reshape([faces.index(one_of("roll", name, faces)) for name in names.flat], names.shape)
        self.open_with_rolls(records, np.array(np.broadcast_to(rolls, (len(records), 2)), order="C"))

    def open_with_rolls(self, records: Array, rolls: Array) -> None:
        """As `fix_chance`, for a pair of valid faces' numbers in each game."""
        self.under_rules(_open_with_rolls)(records, rolls)

    def check(self, records: Array) -> None:
        game, (host_seals, guest_seals) = records[0], self.options.seals
        laid = game["tiles"].any(axis=1)
        first = int(guest_seals < host_seals)
        known = game["patron"] != rules.NONE
        if any(sorted(tiles) != [1, 2, 3, 4, 5] for tiles in game["tiles"][laid]):
            raise InputError("a player's tiles must be 1 to 5, each once")
        if (laid[1 - first] and not laid[first]) or (laid.any() and game["phase"] == rules.CHOOSING):
            raise InputError("tiles have been laid out of turn")
        if laid.all() != (game["over"] and not game["forfeited"].any()):
            raise InputError("the tiles are turned when both players have laid, and only then")
        if game["sensed"] > abs(host_seals - guest_seals) * laid[first]:
            raise InputError("more tiles are sensed than the seal lead allows")
        host_chooses = self.options.patrons and not known[0]
        if known[1] > known[0] or known[0] > self.options.patrons or host_chooses != (game["guest_roll"] >= 0):
            raise InputError("the patrons and the guest's roll do not fit together")
        laid_at_once = host_seals == guest_seals and not laid.any() and known.all() == self.options.patrons
        if game["forfeited"].all() and not laid_at_once:
            raise InputError("both players can forfeit only where they lay their tiles at once")
        _check_result(records.view(np.recarray)[0], self.under_rules)

    def draw_hidden(self, observation: Any, key: Array, **settings: Any) -> Array:
        """Draw unseen tiles uniformly. A view without a mask is taken to be of a player about to act."""
        Settings.parse(settings, "drawing a Das state")
        random = np.random.default_rng(int(branches(key, 0)[0]))
        seen = self.layout.read_all(self.layout.row(observation))
        (own, shown), (own_seals, opposing_seals) = seen["tiles"], seen["seals"].tolist()
        lays_first = (own_seals, int(seen["seat"])) < (opposing_seals, 1 - int(seen["seat"]))
        mask = observation.get("action_mask") if isinstance(observation, Mapping) else None
        waiting = mask is not None and not np.any(mask[: rules.WAIT])
        hidden = np.zeros(HIDDEN.size, np.int16)
        if shown.any() or (seen["phase"][rules.LAYING] and not lays_first and not waiting):
            tiles = shown.copy()
            tiles[shown == 0] = random.permutation(np.setdiff1d(np.arange(1, 6), shown))
            hidden[HIDDEN["opposing_tiles"]] = tiles
        if not lays_first and not shown.all():
            hidden[HIDDEN["sensed"]] = np.count_nonzero(shown)
        elif own.any():
            probs = sensing_probs(abs(own_seals - opposing_seals), self.under_rules(rules.sensing_probs))
            hidden[HIDDEN["sensed"]] = random.choice(len(probs), p=probs)
        host_has_patron = seen["patrons"][seen["seat"]].any()
        if self.options.patrons and not host_has_patron:
            hidden[HIDDEN["guest_roll"]] = random.integers(1, 7)
        return hidden

    def features(self, observation: Any) -> Array:
        return features(observation)

    def describe(self, observation: Array, hidden: Array | None = None) -> str:
        return text.describe(observation, hidden)

    def action_name(self, action: int) -> str:
        return text.action_name(self.action_id(action))

    def is_secret(self, action: int) -> bool:
        return action < rules.CHOOSE_PATRON

    def both_act(self, records: Array) -> bool:
        host_seals, guest_seals = self.options.seals
        host_lays = records["phase"][0] == rules.LAYING and records["player"][0] == rules.HOST
        return bool(host_lays) and host_seals == guest_seals
