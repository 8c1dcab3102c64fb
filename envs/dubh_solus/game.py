"""Dubh Solus's invariants, and the ties between its rules and the shared envs."""

import reprlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core.errors import InputError, unknown
from ...core.intrinsics import contains
from ...core.jit import Array, Record, kernel, rule
from ..game import Game, Parts
from ..kernels import build_kernels
from . import movement, record, rules, text, view
from .beliefs import belief
from .board import HEPTAGON_SIZE, TRIANGLES, as_sets, count_star_triangles
from .cards import HAND_SIZE, HANDS, NUM_HANDS, allowed_hands, hand_indices, hands_saying, rows_of
from .features import by_action, by_move, by_triangle
from .options import QUESTIONS, DubhSolusOptions, starting_triangles
from .record import BRIGHT, COUNT, DARK, FARMER, FORFEIT, KINDS, LANDING, NONE, SIDES
from .scenarios import SCENARIOS
from .view import HIDDEN, OBSERVATION

# Those that the record and the observation hold as they are.
RULE_OPTIONS = ("glas", "turn_limit", "questions_per_stop", "dark_may_lie", "return_on_capture", "spirits_ignore_cards")
_FEATURE_SETS = {1: by_triangle, 2: by_action, 3: by_move}


@kernel
def _find_choices(games: Array) -> None:
    for index in range(len(games)):
        rules.find_choices(games[index])


@rule
def _movable(game: Record, side: int, kind: int) -> int:
    """`movable`, whatever the rules of movement are."""
    found = 0
    for origin in range(TRIANGLES):
        if contains(game.pieces[side, kind], origin) and movement.landings(game, side, kind, origin):
            found |= 1 << origin
    return found


@rule
def _hands_that_reach(game: Record, side: int, kind: int, origin: int, targets: int) -> int:
    """`hands_that_reach`, whatever the rules of movement are."""
    found, held = 0, game.hand[side]
    for hand in range(NUM_HANDS):
        game.hand[side] = hand
        if movement.landings(game, side, kind, origin) & targets:
            found |= 1 << hand
    game.hand[side] = held
    return found


class DubhSolus(Game):
    """Dubh Solus, version 0. Subclass it to change its rules."""

    name = "dubh_solus"
    seat_names = record.SIDES
    num_actions = record.NUM_ACTIONS
    idle_action = record.PASS
    chance_option = "hands"
    options_type = DubhSolusOptions
    unobserved_options = ("deal",)
    later_options = ("setup", "questions", "lie_cost")
    scenarios = SCENARIOS
    record = record.RECORD
    layout = OBSERVATION
    layouts = (OBSERVATION,)
    hidden_layout = HIDDEN
    feature_sets = tuple(_FEATURE_SETS)
    has_questions = has_long_turns = True
    num_hands = NUM_HANDS
    parts = Parts(
        roster="dasolus.agents.dubh_solus.roster:ROSTER",
        opponents=("random", "greedy"),
        networks="dasolus.agents.dubh_solus.networks:NETWORKS",
        drawing="dasolus.envs.dubh_solus.drawing",
        text="dasolus.envs.dubh_solus.text.guide:DubhSolusGuide",
        captions="dasolus.evaluation.dubh_solus.frames",
        grader="dasolus.evaluation.dubh_solus.exact",
        metrics="dasolus.evaluation.dubh_solus.metrics:Metrics",
        columns="dasolus.evaluation.dubh_solus.columns:columns",
        response_search="dasolus.agents.dubh_solus.roster:response_search",
        critic="dasolus.agents.dubh_solus.pattern_critic:PatternCritic",
        history="dasolus.agents.dubh_solus.history",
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
    shortcuts = {movement.movable: _movable, movement.hands_that_reach: _hands_that_reach}  # noqa: RUF012
    options: DubhSolusOptions

    def __init__(self, options: Mapping[str, Any] | None = None, feature_set: int = 1) -> None:
        super().__init__(options, feature_set)
        chosen = _FEATURE_SETS[self.feature_set]
        self.feature_layout, self.material_feature = chosen.FEATURES, chosen.MATERIAL
        self.fields_for_features = chosen.REQUIRED_FIELDS

    @property
    def is_solvable(self) -> bool:
        return super().is_solvable and self.part("grader").is_solvable(self)

    @property
    def allows_questions(self) -> bool:
        return any(self.stops_by_side) and bool(self.allowed_questions.any())

    @property
    def shows_all_at_the_end(self) -> bool:
        return self.options.lie_cost > 0

    @property
    def scenario(self) -> str | None:
        return self.options.scenario

    @property
    def stops_by_side(self) -> tuple[int, int]:
        """Bright's stops and Dark's."""
        stops = self.options.stops
        return (stops, stops) if isinstance(stops, int) else stops

    @cached_property
    def allowed_questions(self) -> Array:
        """By question id, whether it may be asked."""
        allowed = QUESTIONS if self.options.questions is None else self.options.questions
        return np.array([question in allowed for question in QUESTIONS])

    @cached_property
    def army(self) -> Array:
        """[side, kind]: the number of pieces at the start."""
        return np.asarray((self._setup != NONE).sum(axis=2))

    def most_questions(self, seat: int) -> int:
        """Return how many questions the options let a seat ask in a game."""
        stops = min(self.stops_by_side[seat], self.options.turn_limit)
        return stops * self.options.questions_per_stop * self.allows_questions

    @cached_property
    def widest_return(self) -> float:
        most_lies = self.most_questions(BRIGHT) * self.options.allows_lies
        return float(np.float32(super().widest_return + self.options.lie_cost * most_lies))  # Rounded as returns are.

    def unobserved_values(self) -> dict[str, Any]:
        unseen = ("stops", *self.later_options) if isinstance(self.options.stops, tuple) else self.later_options
        stored = self.stored_option_values()
        return super().unobserved_values() | {name: stored[name] for name in unseen if name in stored}

    @cached_property
    def allowed_hands(self) -> Array:
        """[side, row of `HANDS`]: whether the deal can give that side that hand."""
        return allowed_hands(self.options.deal)

    @classmethod
    def of_observation(cls, observation: Any) -> Self:
        seen = OBSERVATION.row(observation)
        options = {name: int(seen[OBSERVATION[name].start]) for name in (*RULE_OPTIONS, "stops")}
        return cls._showing(**options, reward="points" if OBSERVATION.read(seen, "reward_points") else "outcome")

    def blank(self, count: int) -> Array:
        records = super().blank(count)
        for name in RULE_OPTIONS:
            records[name] = getattr(self.options, name)
        records["reward_points"] = self.options.reward == "points"
        records["stops"], records["stops_by_side"] = max(self.stops_by_side), self.stops_by_side
        records["deal"], records["setup"] = self._hand_sets, self._setup
        records["barred_questions"], records["lie_cost"] = as_sets(~self.allowed_questions), self.options.lie_cost
        return records

    def adopt(self, records: Array) -> None:
        outside = records["possible"] & ~self._hand_sets
        if outside.any():
            row, side = np.argwhere(outside)[0]
            hand = HANDS[int(outside[row, side]).bit_length() - 1].tolist()
            raise InputError(f"in a state, {self._outside_deal(side, 'may hold', hand)}: give both the same deal")
        records["deal"] = self._hand_sets

    def fix_chance(self, records: Array, given: Any) -> None:
        shapes = ((2,), (len(records), 2))
        records["hand"] = self.dealt_rows(
            given, shapes, "hands must be [Bright's, Dark's], or such a pair for each game"
        )
        self.under_rules(_find_choices)(records)

    def dealt_rows(self, given: Any, shapes: tuple[tuple[int, ...], ...], what: str) -> Array:
        """Return the rows of `HANDS` for pairs of hands, which must be in the deal's sets."""
        rows = hand_indices(given, shapes, what)
        if len(outside := np.argwhere(~self.allowed_hands[np.arange(2), rows])):
            side, hand = outside[0, -1], HANDS[rows[tuple(outside[0])]].tolist()
            raise InputError(self._outside_deal(side, "is given", hand))
        return rows

    def rebuild(self, observation: Any, hidden: Any) -> Array:
        for counts in (OBSERVATION.read(OBSERVATION.rows(observation), "hand"), HIDDEN.rows(hidden, "a hand")):
            if (counts.sum(axis=1) != HAND_SIZE).any():  # The layouts have checked all else.
                hand_indices(counts, ((len(counts),),), "a hand is misshapen")
        return super().rebuild(observation, hidden)

    def check(self, records: Array) -> None:
        _check(records[0])

    def check_mask(self, mask: Array) -> None:
        offered = mask[record.ASK : record.ANSWER_NO] != 0
        if offered.any() and (offered != self.allowed_questions).any():
            raise InputError("the view's mask offers other questions than the option questions allows")

    def draw_hidden(self, observation: Any, key: Array, **settings: Any) -> Array:
        for name in settings.keys() - {"trust"}:
            raise unknown("keyword", name, ["trust", "scenario", *self.options_type.model_fields])
        probs = belief(OBSERVATION.row(observation), **settings)
        return HANDS[np.random.default_rng(int(key[0])).choice(NUM_HANDS, p=probs)]

    def features(self, observation: Any) -> Array:
        return _FEATURE_SETS[self.feature_set].features(observation)

    def turns_taken(self, observations: Array) -> Array:
        return (OBSERVATION.read(observations, "turn") + 1 - OBSERVATION.read(observations, "seat")) // 2

    def describe(self, observation: Array, hidden: Array | None = None) -> str:
        return text.describe(observation, hidden, self)

    def hand_prior(self, observations: Array) -> Array:
        return belief(observations)

    def hand_labels(self, hidden: Array) -> Array:
        return rows_of(hidden)

    def action_name(self, action: int) -> str:
        return text.action_name(self.action_id(action))

    def illegal_action(self, observation: Array) -> int:
        return record.PASS if OBSERVATION.read(observation, "question") else record.ANSWER_NO

    @cached_property
    def _hand_sets(self) -> Array:
        return as_sets(self.allowed_hands)

    @cached_property
    def _setup(self) -> Array:
        return starting_triangles(self.options.setup)

    def _outside_deal(self, side: int, verb: str, hand: list[int]) -> str:
        deal = reprlib.repr(self.all_option_values()["deal"])
        return f"{self.seat_names[side].title()} {verb} the hand {hand}, which deal={deal} does not allow"


def _check(game: Record) -> None:
    """Raise an InputError unless the invariants of every state that play can reach hold."""
    _check_board(game)
    for side in (BRIGHT, DARK):
        _check_side(game, side)
    side = game["turn"] % 2
    if not game["over"] and game["turn"] >= 2 * game["turn_limit"]:
        raise InputError(f"turn {game['turn']} is past the limit of {game['turn_limit']} for each side")
    if game["asked"] > game["questions_per_stop"] or (game["question"] >= 0 and not game["asked"]):
        raise InputError("the questions asked in this turn do not fit a stop")
    for question in (*game["answers"].nonzero()[1].tolist(), int(game["question"])):
        if question != NONE and game["barred_questions"] >> question & 1:
            raise InputError(f"{list(QUESTIONS[question])} was asked, which the option questions does not allow")
    if game["phase"] == LANDING:
        if not game["count"][side, game["picked_kind"], game["picked_at"]] or not game["landings"]:
            raise InputError("the picked piece is not there, or cannot move")
    elif max(game["picked_kind"], game["picked_at"]) >= 0:
        raise InputError("a piece is picked although none is being landed")
    if game["over"]:
        _check_outcome(game)


def _owned(game: Record, side: int) -> Array:
    """Return a side's own pieces by kind, wherever they are. Turned pieces count as Bright's."""
    turned = np.append([0, 0], game["turned"].sum(axis=1))
    in_line = np.bincount(game["line"][side, : game["waiting"][side]], minlength=4)
    return game["count"][side].sum(axis=1) + in_line + game["lost"][side] + (turned if side == BRIGHT else -turned)


def _check_board(game: Record) -> None:
    shared = np.flatnonzero(game["count"].any(axis=1).all(axis=0))
    if len(shared):
        raise InputError(f"triangle {shared[0]} holds pieces of both sides")
    if (game["turned"] > game["count"][DARK, FARMER:]).any():
        raise InputError("turned pieces must be among Dark's farmers and sailors")
    if game["turned"][:, :HEPTAGON_SIZE].any():
        raise InputError("a turned piece cannot stand on the heptagon")
    if game["glas"] and game["turned"].any():
        raise InputError("no piece is turned under glas rules")


def _check_outcome(game: Record) -> None:
    bright, dark = count_star_triangles(game["count"]).tolist()
    outcome = game["outcome"].tolist()
    if game["ending"] == FORFEIT:
        fits = sorted(outcome) == [-1, 1]
    else:
        lead = (bright > dark) - (bright < dark)
        in_time = game["turn"] == 2 * game["turn_limit"] if game["ending"] == COUNT else bool(bright) != bool(dark)
        fits = in_time and outcome == [lead, -lead]
    if not fits:
        raise InputError("the outcome does not follow from the game")


def _check_side(game: Record, side: int) -> None:
    name, counts = SIDES[side].title(), _owned(game, side)
    as_bright = side == BRIGHT or game["glas"]
    army = (game["setup"][side] != NONE).sum(axis=1)
    for kind in (FARMER, FARMER + 1):
        plain, converted = counts[kind], counts[kind - FARMER]
        changed = army[kind] - plain
        if converted != army[kind - FARMER] + changed or changed < 0 or (changed and not as_bright):
            raise InputError(
                f"{name} has {plain} of kind {KINDS[kind]} and {converted} of kind {KINDS[kind - FARMER]}, but its "
                f"setup has {army[kind]} and {army[kind - FARMER]}, and only conversion turns the first into the "
                "second. If the game has another setup, or a scenario, give that option too"
            )
    clocks = game["clock"][side, : game["waiting"][side]]
    if as_bright and ((clocks < 1).any() or (np.diff(clocks) < 0).any()):
        raise InputError(f"{name}'s waiting pieces need clocks from 1 to 7, the shortest first")
    if not as_bright and (clocks.any() or game["lost"][side].any()):
        raise InputError("Dark's captured pieces have no clock and are never lost")
    if not game["possible"][side] >> game["hand"][side] & 1:
        raise InputError(f"{name}'s hand is not among its possible hands")
    if as_bright or not game["dark_may_lie"]:
        for question, yes in np.argwhere(game["answers"][side]):
            if game["possible"][side] & ~hands_saying(question, yes):
                raise InputError(f"{name} cannot lie, but has a possible hand for which an answer is false")
    questions = game["answers"][1 - side].sum() + (game["question"] >= 0 and game["turn"] % 2 == side)
    if questions > (int(game["stops_by_side"][side]) - game["stops_left"][side]) * int(game["questions_per_stop"]):
        raise InputError(f"{name} has more stops left than the options and its questions allow")
