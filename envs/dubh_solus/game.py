"""Dubh Solus's options, and the ties between its rules and the shared envs."""

import reprlib
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator

from ...core.errors import InputError
from ...core.jit import Array, kernel
from ...core.settings import AnyCase, Settings, between
from ..game import Game, Parts
from ..kernels import build_kernels
from . import features, features_v2, features_v3, invariants, record, rules, text, view
from .beliefs import belief
from .board import as_sets
from .cards import HANDS, NUM_HANDS, hand_indices, rows_of
from .deals import Deal, allowed_hands, canonical_deal
from .view import HIDDEN, OBSERVATION


class DubhSolusOptions(Settings):
    glas: bool = False
    turn_limit: Annotated[int, between(1, view.MAX_TURN_LIMIT)] = 60
    stops: Annotated[int, between(0, view.MAX_STOPS)] = 3
    questions_per_stop: Annotated[int, between(1, view.MAX_QUESTIONS_PER_STOP)] = 2
    dark_may_lie: bool = True
    return_on_capture: bool = False
    spirits_ignore_cards: bool = False
    reward: Annotated[Literal["outcome", "points"], AnyCase] = "outcome"
    deal: Annotated[Deal, BeforeValidator(canonical_deal)] = "deck"

    def __hash__(self) -> int:
        return hash(self.model_dump_json())  # A deal by side is a dict.


# Those that the record and the observation hold as they are.
RULE_OPTIONS = tuple(name for name in DubhSolusOptions.model_fields if name not in ("reward", "deal"))
_FEATURE_SETS = {1: features, 2: features_v2, 3: features_v3}


@kernel
def _find_choices(games: Array) -> None:
    for index in range(len(games)):
        rules.find_choices(games[index])


class DubhSolus(Game):
    name, title = "dubh_solus", "Dubh Solus"
    env_version = 0
    seat_names = record.SIDES
    num_actions = record.NUM_ACTIONS
    idle_action = record.PASS
    chance_option = "hands"
    options_type = DubhSolusOptions
    unobserved_options = ("deal",)
    record = record.RECORD
    layout = OBSERVATION
    layouts = (OBSERVATION,)
    hidden_layout = HIDDEN
    feature_sets = tuple(_FEATURE_SETS)
    feature_layout, material_feature = features.FEATURES, features.MATERIAL
    has_questions = has_long_turns = True
    num_hands = NUM_HANDS
    parts = Parts(
        roster="dasolus.agents.dubh_solus.roster:ROSTER",
        opponents=("random", "greedy"),
        networks="dasolus.agents.dubh_solus.networks:NETWORKS",
        drawing="dasolus.envs.dubh_solus.drawing.position",
        text="dasolus.envs.text.dubh_solus_guide:DubhSolusGuide",
        captions="dasolus.evaluation.replays.dubh_solus_frames",
        metrics="dasolus.evaluation.dubh_solus.metrics:Metrics",
        columns="dasolus.evaluation.dubh_solus.columns:columns",
        response_search="dasolus.agents.dubh_solus.roster:response_search",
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
    options: DubhSolusOptions

    @property
    def allows_questions(self) -> bool:
        return self.options.stops > 0

    @cached_property
    def allowed_hands(self) -> Array:
        """[side, row of `HANDS`]: whether the deal can give that side that hand."""
        return allowed_hands(self.options.deal)

    @classmethod
    def of_observation(cls, observation: Any) -> Self:
        seen = OBSERVATION.row(observation)
        reward = "points" if OBSERVATION.read(seen, "reward_points") else "outcome"
        return cls({name: int(OBSERVATION.read(seen, name)) for name in RULE_OPTIONS} | {"reward": reward})

    def blank(self, count: int) -> Array:
        records = np.zeros(count, self.record)
        for name in RULE_OPTIONS:
            records[name] = getattr(self.options, name)
        records["reward_points"] = self.options.reward == "points"
        records["deal"] = self._hand_sets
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
        """As `hand_indices`, for pairs of hands that must be in the deal's sets."""
        rows = hand_indices(given, shapes, what)
        if len(outside := np.argwhere(~self.allowed_hands[np.arange(2), rows])):
            side, hand = outside[0, -1], HANDS[rows[tuple(outside[0])]].tolist()
            raise InputError(self._outside_deal(side, "is given", hand))
        return rows

    def rebuild(self, observation: Any, hidden: Any) -> Array:
        for counts in (OBSERVATION.read(OBSERVATION.rows(observation), "hand"), HIDDEN.rows(hidden, "a hand")):
            hand_indices(counts, ((len(counts),),), "a hand is misshapen")
        return super().rebuild(observation, hidden)

    def check(self, records: Array) -> None:
        invariants.check(records[0])

    def draw_hidden(self, observation: Any, key: Array, **settings: Any) -> Array:
        probs = belief(OBSERVATION.row(observation), **settings)
        return HANDS[np.random.default_rng(int(key[0])).choice(NUM_HANDS, p=probs)]

    def features(self, observation: Any) -> Array:
        return _FEATURE_SETS[self.feature_set].features(observation)

    def turns_taken(self, observations: Array) -> Array:
        return (OBSERVATION.read(observations, "turn") + 1 - OBSERVATION.read(observations, "seat")) // 2

    def describe(self, observation: Array, hidden: Array | None = None) -> str:
        return text.describe(observation, hidden)

    def hand_prior(self, observations: Array) -> Array:
        return belief(observations)

    def hand_labels(self, hidden: Array) -> Array:
        return rows_of(hidden)

    def action_name(self, action: int) -> str:
        return text.action_name(self.action_id(action))

    def illegal_action(self, observation: Array) -> int:
        return record.PASS if OBSERVATION.read(observation, "question") else record.ANSWER_NO

    def _use_feature_set(self, feature_set: int) -> None:
        chosen = _FEATURE_SETS[feature_set]
        self.feature_set, self.feature_layout, self.material_feature = feature_set, chosen.FEATURES, chosen.MATERIAL
        self.fields_for_features = () if chosen is features else features_v2.REQUIRED_FIELDS

    @cached_property
    def _hand_sets(self) -> Array:
        return as_sets(self.allowed_hands)

    def _outside_deal(self, side: int, verb: str, hand: list[int]) -> str:
        deal = reprlib.repr(self.all_option_values()["deal"])
        return f"{self.seat_names[side].title()} {verb} the hand {hand}, which deal={deal} does not allow"
