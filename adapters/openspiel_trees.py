"""Both games as trees in which every deal, roll and sensing is a node of its own.

The kernels draw chance for themselves. A node overwrites each such draw before anyone can see it.
"""

from abc import ABC, abstractmethod
from functools import cached_property, lru_cache, partial, reduce
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..core.jit import Array
from ..core.rng import branches, stream
from ..envs.das import rules as das_rules
from ..envs.das.game import sensing_probs
from ..envs.das.text import column_names
from ..envs.dubh_solus import record
from ..envs.dubh_solus.board import AS_SEEN, TRIANGLES
from ..envs.dubh_solus.cards import HANDS, NUM_HANDS, SUITS, rows_of, ways_to_deal
from ..envs.game import Game
from ..envs.game_state import GameState

UNSEEN = -1
CHANCE, TERMINAL = -1, -4  # OpenSpiel's ids for whoever acts where no player does.
_HOST_ROLL, _GUEST_ROLL, _SENSING, _LAYOUT, _DEAL = "host's roll", "guest's roll", "sensing", "layout", "deal"
_MOST_GAMES = {"game": 1, "match": 3, "final": das_rules.MAX_GAMES}
_ALL_BUT_PICKS = range(record.LAND, record.NUM_ACTIONS)
_FAIR_DIE = np.full(das_rules.WILD + 1, 1 / (das_rules.WILD + 1))


class Secret(NamedTuple):
    step: int
    kind: str
    kept_from: tuple[int, ...]


class Node(ABC):
    """A point in the tree. It never changes, so that clones can share it."""

    max_chance_outcomes: ClassVar[int]
    clue: ClassVar[str]  # The observation's field that, with the actions seen, settles all that a player has seen.
    private_field: ClassVar[str]  # The only one that the other player cannot work out.

    def __init__(
        self,
        state: GameState,
        actions: tuple[int, ...] = (),
        pending_chance: str | None = None,
        secrets: tuple[Secret, ...] = (),
    ) -> None:
        self.state, self.actions, self.pending_chance, self.secrets = state, actions, pending_chance, secrets
        self.player = CHANCE if pending_chance else TERMINAL if state.over else state.player

    def __setstate__(self, saved: dict[str, Any]) -> None:
        """Work out the rest from these four, which a serialised state of any release has."""
        state: GameState = saved["state"]
        if state.records.dtype != state.game.record:  # Another release's. The actions settle all chance too.
            state = reduce(Node.child, saved["actions"], self.root(state.game)).state
        Node.__init__(self, state, saved["actions"], saved["pending_chance"], saved["secrets"])

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @classmethod
    def root(cls, game: Game) -> Self:
        return cls(GameState.start(game, branches(stream(0, "env"), 0), 0))._before_opening_chance()

    @property
    def game(self) -> Any:
        return self.state.game

    @cached_property
    def chance_outcomes(self) -> dict[int, float]:
        """The probability of each possible outcome of the pending event."""
        return {outcome: prob for outcome, prob in enumerate(self.chance_probs().tolist()) if prob > 0}

    def observation(self, seat: int) -> Array:
        return self.state.observe(seat)["observation"]

    def public_observation(self) -> Array:
        """Return what both players know, as the first seat sees it."""
        observation = self.observation(0)
        observation[self.game.layout[self.private_field]] = 0
        return observation

    def seen_actions(self, seat: int) -> list[int]:
        seen = list(self.actions)
        for secret in self.secrets:
            if seat in secret.kept_from:
                seen[secret.step] = UNSEEN
        return seen

    def child(self, action: int) -> Self:
        if self.pending_chance is not None:
            return _after_chance(self, action)
        state = self.state.clone()
        state.apply(action)
        return self._followed_by(action, state)

    def resampled_actions(self, seat: int, rng: np.random.Generator, **settings: Any) -> list[int]:
        """Draw actions that lead from the root to a node that `seat` cannot tell from this one."""
        actions = self.seen_actions(seat)
        for secret in self.secrets:
            if seat in secret.kept_from:
                actions[secret.step] = self._guess(secret, seat, rng, settings)
        return actions

    def _shows(self, seat: int, observation: Array) -> bool:
        return self.player == seat and np.array_equal(self.observation(seat), observation)

    def _sample_hidden(self, seat: int, rng: np.random.Generator, settings: dict[str, Any]) -> Array:
        key = branches(stream(int(rng.integers(2**63)), "resample"), 0)
        return np.asarray(self.game.draw_hidden(self.state.observe(seat), key, **settings))

    @abstractmethod
    def longest_game(self) -> tuple[int, int]:
        """Return the most decisions, and the most chance nodes."""

    @abstractmethod
    def blank_memory(self) -> Array:
        """Return the whole numbers that `retrace` starts a game with."""

    @abstractmethod
    def retrace(self, observation: Array, memory: Array) -> "Node | None":
        """Find a way from this root to a player's observation, or return None. Fixed values stand in for the secrets.

        It must be called at each of that player's decisions in turn, and updates `memory` in place. A memory of another
        game may raise `IllegalActionError`.
        """

    @abstractmethod
    def chance_probs(self) -> Array:
        """Return the probability of each outcome of the pending event."""

    @abstractmethod
    def chance_name(self, outcome: int) -> str: ...

    @abstractmethod
    def _before_opening_chance(self) -> Self:
        """Return this node, which nobody shares yet, with the kernel's own deal or rolls taken back."""

    @abstractmethod
    def _followed_by(self, action: int, state: GameState) -> Self:
        """Return the next node. `state` is a copy, in which a player's action has already been applied."""

    @abstractmethod
    def _guess(self, secret: Secret, seat: int, rng: np.random.Generator, settings: dict[str, Any]) -> int:
        """Draw the action at a secret's step, from what `seat` has seen."""


@lru_cache(maxsize=4096)  # Enough for every deal. All games start from the root's few rolls or deals.
def _after_chance(node: Any, outcome: int) -> Any:
    return node._followed_by(outcome, node.state.clone())


class DasNode(Node):
    max_chance_outcomes = len(_FAIR_DIE)
    clue = private_field = "tiles"

    def longest_game(self) -> tuple[int, int]:
        games = _MOST_GAMES[self.game.options.series]
        return 4 * games, 3 * games

    def blank_memory(self) -> Array:
        """Return for each game: whether the player had a wild, the tiles sensed, both patrons and both layouts."""
        return np.zeros(6 * _MOST_GAMES[self.game.options.series], np.int64)

    def retrace(self, observation: Array, memory: Array) -> Node | None:
        """Replay each game. No observation shows an opponent's wild, so it is taken to have rolled its patron."""
        seen, games = self.game.layout.read_all(observation), memory.reshape(-1, 6)
        seat, played = int(seen["seat"]), int(seen.get("games_played", 0))
        by_seat = [seat, 1 - seat]
        if played:
            layouts = map(_layout_with, seen["earlier_tiles"][0, by_seat])
            games[played - 1, 2:] = *(seen["earlier_patrons"][0, by_seat] - 1), *layouts
        had_wild, is_leader = games[played, 0] or seen["phase"][das_rules.CHOOSING], seen["seals"].argmin() == 1
        sensed = np.count_nonzero(seen["tiles"][1]) if is_leader else min(self._lead(), das_rules.MAX_SENSED)
        layouts = map(_layout_with, seen["tiles"][by_seat])
        games[played] = had_wild, sensed, *seen["patrons"][by_seat].argmax(axis=1), *layouts
        node: Node = self
        for action in (action for game in games[: played + 1].tolist() for action in self._actions_in(game, seat)):
            if node._shows(seat, observation):
                break
            node = node.child(action)
        return node if node._shows(seat, observation) else None

    def _actions_in(self, remembered: list[int], seat: int) -> list[int]:
        had_wild, sensed, *rolls, first, second = remembered
        if had_wild:
            rolls.append(das_rules.CHOOSE_PATRON + rolls[seat])
            rolls[seat] = das_rules.WILD
        host_seals, guest_seals = self.game.options.seals
        if guest_seals < host_seals:
            first, second = second, first
        return [*rolls * self.game.options.patrons, first, *[sensed] * (host_seals != guest_seals), second]

    def public_observation(self) -> Array:
        are_turned = self.state.records["tiles"].all()
        return self.observation(0) if are_turned else super().public_observation()

    def chance_probs(self) -> Array:
        return self._probs_of(self.pending_chance)

    def chance_name(self, outcome: int) -> str:
        face = [*column_names(self.game.options.tribe), "wild"][outcome].lower()
        return f"sense {outcome} tiles" if self.pending_chance == _SENSING else f"roll {face}"

    def _probs_of(self, kind: str | None) -> Array:
        return sensing_probs(self._lead()) if kind == _SENSING else _FAIR_DIE

    def _lead(self) -> int:
        host_seals, guest_seals = self.game.options.seals
        return abs(host_seals - guest_seals)

    def _roll(self, state: GameState, host: int = das_rules.WILD, guest: int = das_rules.WILD) -> None:
        """Open a game with these rolls. A wild stands in for one that is still to come, since it shows no patron."""
        self.game.open_with_rolls(state.records, np.array([[host, guest]], np.int64))

    def _before_opening_chance(self) -> Self:
        if self.state.over or not self.game.options.patrons:
            return self
        self._roll(self.state)
        return type(self)(self.state, self.actions, _HOST_ROLL, self.secrets)

    def _followed_by(self, action: int, state: GameState) -> Self:
        step, actions, node = len(self.actions), (*self.actions, action), type(self)
        # The next decision reveals a roll or a layout, but the other player never learns what was sensed.
        lasting = tuple(secret for secret in self.secrets if secret.kind == _SENSING)
        if self.pending_chance == _HOST_ROLL:
            self._roll(state, action)
            return node(state, actions, _GUEST_ROLL, lasting)
        if self.pending_chance == _GUEST_ROLL:
            self._roll(state, self.actions[-1], action)
            held_back = (Secret(step, _GUEST_ROLL, (0, 1)),) if self.actions[-1] == das_rules.WILD else ()
            return node(state, actions, None, lasting + held_back)
        if self.pending_chance == _SENSING:
            state.records["sensed"] = action
            return node(state, actions, None, (*self.secrets, Secret(step, _SENSING, (1 - state.player,))))
        if not self.game.is_secret(action):
            return node(state, actions, None, lasting)
        if state.records["games_played"][0] > self.state.records["games_played"][0]:
            return node(state, actions, None, lasting)._before_opening_chance()
        state.records["sensed"] = 0
        layout = Secret(step, _LAYOUT, (state.player,))
        return node(state, actions, _SENSING if self._lead() else None, (*lasting, layout))

    def _guess(self, secret: Secret, seat: int, rng: np.random.Generator, settings: dict[str, Any]) -> int:
        if secret.kind != _LAYOUT:
            probs = self._probs_of(secret.kind)
            return int(rng.choice(len(probs), p=probs))
        return _layout_with(self.game.hidden_layout.read(self._sample_hidden(seat, rng, settings), "opposing_tiles"))


def _layout_with(tiles: Array) -> int:
    """Return the first layout that has these tiles, of which 0 is any."""
    return int(((das_rules.LAYOUTS == tiles) | (tiles == 0)).all(axis=1).argmax())


class DubhSolusNode(Node):
    max_chance_outcomes = NUM_HANDS
    # Actions alone do not show whether a piece was turned. Any hand that is still possible replays that too.
    clue = "possible_hands"
    private_field = "hand"

    def longest_game(self) -> tuple[int, int]:
        """Count for each side a pick and a landing in each turn, its questions with their answers, and a deal."""
        options = self.game.options
        return sum(
            2 * (options.turn_limit + stops * options.questions_per_stop) for stops in self.game.stops_by_side
        ), 2

    def blank_memory(self) -> Array:
        """Return room for the actions up to the player's latest decision."""
        return np.full(self.longest_game()[0], UNSEEN)

    def retrace(self, observation: Array, memory: Array) -> Node | None:
        """Replay the remembered actions under a possible opposing hand, and search for the few that came since."""
        read = partial(self.game.layout.read, observation)
        seat, hands = int(read("seat")), (int(rows_of(read("hand"))), int(read("possible_hands")[1].argmax()))
        # The fields hold numbers + 1, and the opponent's ids number the triangles by their mirror images.
        origin, target = AS_SEEN[record.DARK, read("last_move") - 1].tolist()
        own = {TRIANGLES * (int(read("picked_kind")) - 1) + int(read("picked_triangle")) - 1, *_ALL_BUT_PICKS}
        move = TRIANGLES * (int(read("last_kind")) - 1) + origin, record.LAND + target, record.CONVERT + target
        opposing = {*move, record.ASK + int(read("question")) - 1, record.ANSWER_NO, record.ANSWER_YES, record.PASS}

        def search(node: Node, may_act: bool) -> Node | None:
            if node._shows(seat, observation):
                return node
            tried = opposing if node.player == 1 - seat else own if node.player == seat and may_act else set()
            found = (search(node.child(action), False) for action in node.state.legal_actions() if action in tried)
            return next(filter(None, found), None)

        known: list[int] = [hands[seat], hands[1 - seat], *memory[memory != UNSEEN].tolist()]
        if node := search(reduce(Node.child, known, self), True):
            memory[: len(node.actions) - 2] = node.actions[2:]
        return node

    def observation(self, seat: int) -> Array:
        return super().observation(seat) if self.pending_chance is None else np.zeros(self.game.layout.size, np.int16)

    def chance_probs(self) -> Array:
        pairs = ways_to_deal(self.game.allowed_hands)
        ways = pairs[self.actions[0]] if self.actions else pairs.sum(axis=1)
        return ways / ways.sum()

    def chance_name(self, outcome: int) -> str:
        return "deal " + ", ".join(f"{count} {suit}" for count, suit in zip(HANDS[outcome], SUITS, strict=True))

    def _before_opening_chance(self) -> Self:
        return type(self)(self.state, pending_chance=_DEAL)

    def _followed_by(self, action: int, state: GameState) -> Self:
        actions = self.actions + (action,)  # noqa: RUF005 (unpacking copies a long game twice)
        if self.pending_chance is None:
            return type(self)(state, actions, None, self.secrets)
        seat = len(self.actions)
        if seat == 1:
            self.game.fix_chance(state.records, HANDS[list(actions)])
        secrets = (*self.secrets, Secret(seat, _DEAL, (1 - seat,)))
        return type(self)(state, actions, _DEAL if seat == 0 else None, secrets)

    def _guess(self, secret: Secret, seat: int, rng: np.random.Generator, settings: dict[str, Any]) -> int:
        if self.pending_chance is not None:
            return int(rng.choice(NUM_HANDS, p=self.root(self.game).chance_probs()))
        return int(rows_of(self._sample_hidden(seat, rng, settings)))
