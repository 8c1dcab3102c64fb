"""Importing this registers `dasolus_das` and `dasolus_dubh_solus` with OpenSpiel."""

import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, ClassVar

import numpy as np

from ..agents.loading import load
from ..core.errors import IllegalActionError, InputError, whole_between
from ..core.extras import require
from ..core.jit import Array, kernel
from ..core.rng import stream
from ..envs.das.game import Das
from ..envs.dubh_solus.game import DubhSolus
from ..envs.game import PLAYERS, Game, seat_of
from .openspiel_parameters import game_of, parameters_of, specification
from .openspiel_trees import TERMINAL, UNSEEN, DasNode, DubhSolusNode, Node

require("pyspiel", "openspiel")

import pyspiel  # noqa: E402
from open_spiel.python import policy  # noqa: E402

_PRIVATE = pyspiel.PrivateInfoType


class SpielGame(pyspiel.Game):
    """What `pyspiel.load_game` returns for `dasolus_das` and `dasolus_dubh_solus`.

    Importing `dasolus.adapters.openspiel` registers both.

    Attributes:
        rules (Game): The game under the options that the parameters name.
    """

    kind: ClassVar[type[Game]]
    node_type: ClassVar[type[Node]]

    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        self.rules = game_of(self.kind, params or {})
        self.root = self.node_type.root(self.rules)
        info = pyspiel.GameInfo(
            num_distinct_actions=self.rules.num_actions,
            max_chance_outcomes=self.node_type.max_chance_outcomes,
            num_players=2,
            min_utility=-self.rules.widest_return,
            max_utility=self.rules.widest_return,
            utility_sum=0.0 if self.rules.is_zero_sum else None,
            max_game_length=self.root.longest_game()[0],
        )
        super().__init__(self.game_type(self.rules.is_zero_sum), info, parameters_of(self.rules))

    def __reduce__(self) -> tuple[type["SpielGame"], tuple[dict[str, Any]]]:
        return type(self), (self.get_parameters(),)

    @cached_property
    def observers(self) -> dict[str, "Observer"]:
        return {"observation_tensor": self.make_py_observer(), "information_state_tensor": RecallObserver(self.root)}

    @classmethod
    def game_type(cls, zero_sum: bool = True) -> pyspiel.GameType:
        kinds = pyspiel.GameType
        return pyspiel.GameType(
            short_name=f"dasolus_{cls.kind.name}",
            long_name=cls.kind.title,
            dynamics=kinds.Dynamics.SEQUENTIAL,
            chance_mode=kinds.ChanceMode.EXPLICIT_STOCHASTIC,
            information=kinds.Information.IMPERFECT_INFORMATION,
            utility=kinds.Utility.ZERO_SUM if zero_sum else kinds.Utility.GENERAL_SUM,
            reward_model=kinds.RewardModel.TERMINAL,
            max_num_players=2,
            min_num_players=2,
            provides_information_state_string=True,
            provides_information_state_tensor=True,
            provides_observation_string=True,
            provides_observation_tensor=True,
            parameter_specification=specification(cls.kind),
        )

    def new_initial_state(self) -> "SpielState":
        """Return the state before any chance or action."""
        return SpielState(self)

    def state_after(self, actions: Iterable[int]) -> "SpielState":
        state = SpielState(self)
        for action in actions:
            state.apply_action(action)
        return state

    def make_py_observer(self, iig_obs_type: Any = None, params: Mapping[str, Any] | None = None) -> "Observer":
        if isinstance(iig_obs_type, Mapping):  # OpenSpiel's default observer passes only the parameters.
            iig_obs_type, params = None, iig_obs_type
        if params:
            raise InputError(f"observers take no parameters, but got {', '.join(params)}")
        if iig_obs_type is None:
            return Observer(self.root, True, _PRIVATE.SINGLE_PLAYER)
        if not iig_obs_type.perfect_recall:
            return Observer(self.root, iig_obs_type.public_info, iig_obs_type.private_info)
        if not iig_obs_type.public_info or iig_obs_type.private_info != _PRIVATE.SINGLE_PLAYER:
            raise InputError("an observer with perfect recall must take the public information and one player's own")
        return RecallObserver(self.root)


class SpielDas(SpielGame):
    kind, node_type = Das, DasNode


class SpielDubhSolus(SpielGame):
    kind, node_type = DubhSolus, DubhSolusNode


class SpielState(pyspiel.State):
    """An OpenSpiel state of either game, with explicit chance. Players' action ids are the envs' own."""

    def __init__(self, game: SpielGame) -> None:
        super().__init__(game)
        self.node = game.root

    def current_player(self) -> int:
        return self.node.player

    def is_terminal(self) -> bool:
        return self.node.player == TERMINAL

    def legal_actions(self, player: int | None = None) -> list[int]:
        if player is None and self.node.player >= 0:  # OpenSpiel's own method would call back into Python four times.
            return self.node.state.legal_actions()
        return super().legal_actions() if player is None else super().legal_actions(player)

    def observation_tensor(self, player: int | None = None) -> list[float]:
        return self._tensor("observation_tensor", player)

    def information_state_tensor(self, player: int | None = None) -> list[float]:
        return self._tensor("information_state_tensor", player)

    def _tensor(self, name: str, player: int | None) -> list[float]:
        """Return a tensor. OpenSpiel's own method would first observe a new game, just to learn the shape."""
        seat = self.node.player if player is None else player
        if type(seat) is not int or seat not in (0, 1):
            return getattr(super(), name)(seat)
        observer = self.get_game().observers[name]
        observer.set_from(self, seat)
        return observer.tensor.tolist()

    def returns(self) -> list[float]:
        return self.node.state.returns

    def chance_outcomes(self) -> list[tuple[int, float]]:
        if self.node.pending_chance is None:
            raise InputError("this is not a chance node")
        return list(self.node.chance_outcomes.items())

    def view(self, player: str | int) -> dict[str, Array]:
        """Return what an env's `observe` does, for our agents and `features`. At a chance node its mask is all zeros.

        Args:
            player: `"player_0"`, `"player_1"`, 0 or 1.
        """
        if self.node.pending_chance is None:
            return self.node.state.observe(player)
        no_actions = np.zeros(self.node.game.num_actions, np.int8)
        return {"observation": self.node.observation(seat_of(player)), "action_mask": no_actions}

    def resample_from_infostate(self, player: int, probability_sampler: Callable[[], float]) -> "SpielState":
        """Draw a state that a player cannot tell from this one, as `resampler` does by default.

        Args:
            player: Its seat.
            probability_sampler: Returns a number from 0 to 1, which seeds the draw.
        """
        return resampler(int(probability_sampler() * 2**53))(self, player)

    def _legal_actions(self, player: int) -> list[int]:
        return self.node.state.legal_actions() if player == self.node.player else []

    def _apply_action(self, action: int) -> None:
        if self.node.pending_chance is not None and action not in self.node.chance_outcomes:
            raise IllegalActionError(f"{action} is not an outcome of the {self.node.pending_chance}")
        self.node = self.node.child(action)

    def _action_to_string(self, player: int, action: int) -> str:
        if player == pyspiel.PlayerId.CHANCE:
            last = self.node.max_chance_outcomes - 1
            return self.node.chance_name(whole_between("a chance outcome", action, 0, last))
        return self.node.game.action_name(action)

    def __str__(self) -> str:
        pending = self.node.pending_chance
        position = self.node.state.render("all") if pending is None else f"Waiting for the {pending}."
        return f"{position}\nHistory: {self.history_str()}"


def _named_tensor(sizes: Mapping[str, int]) -> tuple[Array, dict[str, Array]]:
    """Return a tensor of zeros, and a view of each of its parts."""
    tensor = np.zeros(sum(sizes.values()), np.float32)
    return tensor, dict(zip(sizes, np.split(tensor, np.cumsum(list(sizes.values()), dtype=int)), strict=False))


class Observer:
    """The env's observation, or else its public part as the first seat sees it and the private part of one or both.

    `dict` holds the fields by name.
    """

    def __init__(self, root: Node, is_public: bool, private: Any) -> None:
        self._is_public, self._private = is_public, private
        self._is_whole = is_public and private == _PRIVATE.SINGLE_PLAYER
        fields = {name: span.stop - span.start for name, span in root.game.layout.items()}
        sizes = fields if is_public else {}
        if private != _PRIVATE.NONE and not self._is_whole:
            sizes = sizes | {"private": fields[root.private_field] * (1 + (private == _PRIVATE.ALL_PLAYERS))}
        self.tensor, self.dict = _named_tensor(sizes)
        self._seen, self._mask = root.game.observe(root.state.records, np.zeros(1, np.int64))
        lines = (f"{name}: [{', '.join('#' * size)}]" for name, size in sizes.items())
        self._template = np.frombuffer("\n".join(lines).encode(), np.uint8)

    def set_from(self, state: SpielState, player: int) -> None:
        node = state.node
        if self._is_whole and node.pending_chance is None:  # At almost every step, so it allocates nothing.
            node.state.observe_into(player, self._seen, self._mask)
            self.tensor[...] = self._seen
            return
        layout = node.game.layout
        if self._is_public:
            self.tensor[: layout.size] = node.observation(player) if self._is_whole else node.public_observation()
        if "private" in self.dict:
            seats = (0, 1) if self._private == _PRIVATE.ALL_PLAYERS else (seat_of(player),)
            self.dict["private"][:] = np.hstack([node.observation(seat)[layout[node.private_field]] for seat in seats])

    def string_from(self, state: SpielState, player: int) -> str:
        self.set_from(state, player)
        return _filled(self._template, self.tensor).tobytes().decode()


@kernel
def _filled(template: Array, numbers: Array) -> Array:
    """Write the next of these 16-bit numbers for each # of a text. Python's own formatting is far slower."""
    out, at, used = np.empty(len(template) + 5 * len(numbers), np.uint8), 0, 0
    for letter in template:
        if letter != ord("#"):
            out[at], at = letter, at + 1
            continue
        number, used, place = int(numbers[used]), used + 1, 1
        if number < 0:
            out[at], at, number = ord("-"), at + 1, -number
        while 10 * place <= number:
            place *= 10
        while place > 1:
            out[at], at, number, place = ord("0") + number // place, at + 1, number % place, place // 10
        out[at], at = ord("0") + number, at + 1
    return out[:at]


class RecallObserver(Observer):
    """The information state. Its tensor is scaled for a network."""

    def __init__(self, root: Node) -> None:
        sizes = {"features": root.game.num_features, "observation": root.game.layout.size}
        self.tensor, self.dict = _named_tensor(sizes | {"actions": sum(root.longest_game())})
        ids = range(max(root.game.num_actions, root.max_chance_outcomes))
        self._names = {UNSEEN: "?"} | {action: str(action) for action in ids}

    def set_from(self, state: SpielState, player: int) -> None:
        game, observation = state.node.game, state.node.observation(player)
        seen = np.array(state.node.seen_actions(player))
        self.tensor.fill(0)
        if observation.any():  # It is blank until the cards are dealt.
            self.dict["features"][:] = game.features(observation)
        self.dict["observation"][:] = observation / game.layout.high
        self.dict["actions"][: len(seen)] = np.where(seen == UNSEEN, -1, (seen + 1) / game.num_actions)

    def string_from(self, state: SpielState, player: int) -> str:
        node = state.node
        seen = " ".join([self._names[action] for action in node.seen_actions(player)])
        digits = node.observation(player)[node.game.layout[node.clue]]
        clue = digits.astype(np.uint8).tobytes().hex()[1::2]
        return f"{PLAYERS[player]} [{seen}] {node.clue}={clue}"


class AgentPolicy(policy.Policy):
    """An agent as an OpenSpiel policy, in both seats.

    Args:
        game: From `pyspiel.load_game`.
        agent: Anything that `load` takes, if it has `probabilities`. One with a memory must take it as a state.
        seed: For `load`.
        **settings: Further keywords of `load`.
    """

    def __init__(self, game: SpielGame, agent: Any, seed: int | None = 0, **settings: Any) -> None:
        super().__init__(game, [0, 1])
        self.agent: Any = load(agent, game.rules.lookup_name, seed, game.rules.all_option_values(), **settings)
        if not self.agent.has_probabilities:
            raise InputError(f"agent {self.agent.name!r} has no `probabilities`, which an OpenSpiel policy needs")
        if self.agent.one_game_at_a_time:
            raise InputError(
                f"agent {self.agent.name!r} has reset(), so it may keep a memory of its game, but OpenSpiel asks about "
                "both seats and any position in any order. Give it initial_state() and probabilities(view, state), or "
                "drop reset() if it remembers nothing"
            )

    def action_probabilities(self, state: SpielState, player_id: int | None = None) -> dict[int, float]:
        """Return the probability of each legal action, by its id.

        Args:
            state: The position. An agent with a memory is first shown its earlier decisions in it.
            player_id: The seat. By default, the one to act.
        """
        seat = state.current_player()
        if seat < 0 or (player_id is not None and seat_of(player_id) != seat):
            return {}
        probs = self._probabilities(state, seat)
        return {action: float(probs[action]) for action in state.legal_actions()}

    def _probabilities(self, state: SpielState, seat: int) -> Array:
        if not self.agent.has_memory:
            return self.agent.probabilities(state.view(seat))
        earlier, memory = state.get_game().new_initial_state(), self.agent.initial_state()
        for action in state.history():
            if earlier.current_player() == seat:
                _, memory = self.agent.probabilities(earlier.view(seat), memory)
            earlier.apply_action(action)
        return self.agent.probabilities(state.view(seat), memory)[0]


def resampler(seed: int | None = None, **settings: Any) -> Callable[[SpielState, int], SpielState]:
    """Make a function for `ISMCTSBot.set_resampler`, which draws the opposing hand or tiles with `sample_state`.

    Args:
        seed: For the draws. None takes one from the operating system.
        **settings: Dubh Solus takes `trust`, as `belief` does.
    """
    return _Resampler(np.random.default_rng(int(stream(seed, "resample")[0])), settings)


@dataclass
class _Resampler:
    rng: np.random.Generator  # An attribute, so that a bot which plays as an agent can be seeded.
    settings: dict[str, Any]

    def __call__(self, state: SpielState, player: int) -> SpielState:
        # A replay, since OpenSpiel's own record of the history must not keep the true secrets either.
        return state.get_game().state_after(state.node.resampled_actions(seat_of(player), self.rng, **self.settings))


def _keeping_its_solver(method: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wrap a C++ solver's method, whose policy points into the solver but does not keep it alive."""

    @wraps(method)
    def policy_of(solver: Any) -> Any:
        weakref.finalize(found := method(solver), lambda: solver)
        return found

    return policy_of


# Or a factory that returns `solver.average_policy()` would crash the interpreter, with no way to tell beforehand.
for _solver in (kind for name, kind in vars(pyspiel).items() if "CFR" in name and name.endswith("Solver")):
    for _name in vars(_solver).keys() & {"average_policy", "current_policy"}:
        setattr(_solver, _name, _keeping_its_solver(getattr(_solver, _name)))

SPIEL_GAMES: dict[str, type[SpielGame]] = {game.kind.name: game for game in (SpielDas, SpielDubhSolus)}
for _game in SPIEL_GAMES.values():
    pyspiel.register_game(_game.game_type(), _game)
