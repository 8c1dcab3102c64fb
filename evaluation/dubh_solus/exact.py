"""The grader of Dubh Solus: exact solutions of small games. A policy is an array over the public tree."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...agents.base import Agent
from ...agents.dubh_solus.exact.graph import is_small_enough
from ...agents.dubh_solus.exact.solver import DEFAULT_TOLERANCE, Equilibrium, equilibrium
from ...agents.dubh_solus.exact.tree import PublicTree, tree_of
from ...agents.loading import load
from ...core.errors import InputError
from ...core.jit import Array
from ...core.tables import Part, Table
from ...envs.dubh_solus.cards import HANDS
from ...envs.dubh_solus.game import DubhSolus
from ...envs.dubh_solus.record import BRIGHT, DARK, LAND
from ...envs.game import Game
from ..exact import grade_of, tabulator_of
from ..grades import FIGURES, Grade, Solution
from .tabulating import TreeTabulator

Tabulator, is_solvable = TreeTabulator, is_small_enough
_LEAST_SHOWN = 0.0005
_OFF_PATH_REACH = 1e-100  # Where no member leads, they count by their weights alone.
UNSOLVABLE_NOTE = ""  # Nobody expects exploitability in the full game.


class Mixture(NamedTuple):
    """The policy of a population. Made truthful it is not that of truthful members, whose answers reveal less."""

    policy: Array
    members: list[Array]
    weights: Array


class TreeSolution(Solution):
    """A `Solution` of a small game of Dubh Solus.

    Attributes:
        tree (PublicTree): The game's.
    """

    def __init__(
        self,
        tree: PublicTree,
        values: tuple[float, float],
        source: Equilibrium | Mixture | Array,
        samples: int | None = None,
    ) -> None:
        super().__init__(tree.game, values, samples)
        self.tree, self._source = tree, source  # What the solver found, or the policy that is answered.

    @cached_property
    def policy(self) -> Array:
        """Both seats' probabilities, as an array over `tree`."""
        if isinstance(self._source, Equilibrium):
            return self._source.policy.copy()  # The agent `nash` plays from the original.
        return self.tree.best_response(_as_array(self._source))

    @cached_property
    def exploitability(self) -> float:
        """That of `policy` itself. An equilibrium's `value` is within twice this of the game's."""
        source = self._source
        return source.exploitability if isinstance(source, Equilibrium) else self.tree.exploitability(self.policy)

    @cached_property
    def lie_rate(self) -> float | None:
        """The false share of Dark's answers when `policy` plays itself, as in a `Grade`."""
        return _lie_rate(self.tree, self.policy)

    @property
    def num_states(self) -> int:
        """The number of information states."""
        return self.tree.num_states

    @property
    def note(self) -> str:
        is_solved = isinstance(self._source, Equilibrium)
        return f"solved to exploitability {self.exploitability:.2g}" if is_solved else super().note

    def opening(self) -> list[dict[str, Any]]:
        """Return how Bright starts with each hand: by a question, a whole move or a pass.

        Returns:
            Dicts with the `hand`, and its `choices`, likeliest first. Each has its `actions` as ids, their `name` in
            words, and its `probability`.
        """
        firsts = np.flatnonzero(self.tree.public_state == 0).tolist()
        return [{"hand": HANDS[self.tree.hand[state]].tolist(), "choices": self._choices(state)} for state in firsts]

    def agent(self, seed: int | None = 0) -> Agent:
        agent = self.tree.agent(self.policy, seed)
        agent.name = "equilibrium" if isinstance(self._source, Equilibrium) else "best_response"
        return agent

    def display(self, against: str = "the agent") -> Iterator[Part]:
        is_solved, (bright, dark) = isinstance(self._source, Equilibrium), self.values
        kind = "Equilibrium" if is_solved else f"Best response to {against}"
        yield f"{kind} in {self.game.label(self.game.title)}"
        yield f"Information states: {self.num_states:,}"
        yield f"Value: {bright:+z.4f} as Bright, {dark:+z.4f} as Dark ({self.note})"
        if not is_solved:
            yield from (f"{FIGURES[key]} of {against}: {value:z.4f}" for key, value in self._figures.items())
        elif self.lie_rate is not None:
            yield f"Dark's lie rate: {self.lie_rate:.1%}"
        rows = [
            [" ".join(map(str, mix["hand"])) * (index == 0), f"{choice['probability']:.1%}", choice["name"]]
            for mix in self.opening()
            for index, choice in enumerate(mix["choices"])
            if choice["probability"] >= _LEAST_SHOWN
        ]
        yield Table(["Bright's fire, water, earth, air", "How often", "Opens with"], rows, (1,))

    def as_json(self, against: str | None = None) -> dict[str, Any]:
        return self.game.as_json() | {
            "against": against,
            "value": self.value,
            "note": self.note,
            "values": list(self.values),
            "num_states": self.num_states,
            **dict.fromkeys(FIGURES) | self._figures,
            "opening": self.opening(),
        }

    @cached_property
    def _figures(self) -> dict[str, float]:
        """Those of the equilibrium, or of the policy that is answered."""
        if isinstance(self._source, Equilibrium):
            return Grade(self.exploitability, lie_rate=self.lie_rate).figures
        return grade_of(self).figures

    def _choices(self, state: int) -> list[dict[str, Any]]:
        tree, choices = self.tree, []
        for sequence in range(*tree.offsets[state : state + 2]):
            if not (prob := float(self.policy[sequence])):
                continue
            action = int(tree.actions[sequence])
            name, is_pick = self.game.action_name(action), action < LAND
            choices += [
                {
                    "actions": [action, *landing["actions"]],
                    "name": f"{name}, {landing['name']}",
                    "probability": prob * landing["probability"],
                }
                for landing in (self._choices(int((tree.previous == sequence).argmax())) if is_pick else ())
            ] or [{"actions": [action], "name": name, "probability": prob}]
        return sorted(choices, key=lambda choice: -choice["probability"])


def public_tree(**options: Any) -> PublicTree:
    """Return the tree of a small game of Dubh Solus, with its information states as arrays.

    Args:
        **options: The game's options, such as `scenario="small"`. A game that is too large is refused.
    """
    return tree_of(DubhSolus(options))


def policy_of(agent: Any, game_options: Mapping[str, Any] | None = None, *, trust_code: bool = False) -> Array:
    """Ask an agent for its probabilities at every state of a `PublicTree`, and return them as a policy.

    Args:
        agent: Anything that `load` takes for Dubh Solus. It must play probabilities that it states.
        game_options: The game's options, laid over any that the agent was trained with.
        trust_code: As in `load`.
    """
    game = agent.game.lookup_name if isinstance(agent, Agent) and isinstance(agent.game, DubhSolus) else DubhSolus.name
    loaded = load(agent, game, 0, game_options, trust_code=trust_code)
    if (policy := tabulator_of(loaded, loaded.game.with_options(game_options), everywhere=True).stated(0)) is None:
        raise InputError(f"agent {loaded.name!r} does not play probabilities that it states, so it has no exact policy")
    return _as_array(policy)


def check_solvable(game: Game) -> None:
    tree_of(game)


def checked_policy(game: Game, given: Array) -> Array:
    return tree_of(game).checked(given)


def solve(game: Game, tolerance: float | None) -> TreeSolution:
    found = equilibrium(game, DEFAULT_TOLERANCE if tolerance is None else tolerance)
    return TreeSolution(found.tree, (found.value, -found.value), found)


def mixed(game: Game, policies: list[Array], weights: Array) -> Mixture:
    return Mixture(_behavioural(tree_of(game), policies, weights), policies, weights)


def respond(game: Game, policy: Mixture | Array, samples: int | None) -> TreeSolution:
    tree = tree_of(game)
    return TreeSolution(tree, tree.response_values(_as_array(policy)), policy, samples)


def honesty(response: TreeSolution) -> dict[str, float | None]:
    tree, source = response.tree, response._source
    if isinstance(source, Mixture):
        truthful = _behavioural(tree, map(tree.truthful, source.members), source.weights)
    else:
        truthful = tree.truthful(source)
    cost = tree.earned(truthful, BRIGHT, True) - response.value
    return {"cost_of_honesty": cost, "lie_rate": _lie_rate(tree, _as_array(source))}


def earned(response: TreeSolution, policy: Mixture | Array) -> float:
    tree, policy = response.tree, _as_array(policy)
    bright, dark = (tree.value(_replacing(tree, policy, seat, response.policy)) for seat in (BRIGHT, DARK))
    return (bright - dark) / 2


def _as_array(policy: Equilibrium | Mixture | Array) -> Array:
    return policy if isinstance(policy, np.ndarray) else policy.policy


def _behavioural(tree: PublicTree, policies: Iterable[Array], weights: Array) -> Array:
    """Mix policies by Kuhn's theorem: at each state, by the probability that each one plays its way there."""
    total, counts = np.zeros(tree.num_sequences), np.diff(tree.offsets)
    for policy, weight in zip(policies, weights, strict=True):
        total += (weight * (tree.reach(policy, own=True) + _OFF_PATH_REACH)).repeat(counts) * policy
    return np.asarray(total / np.add.reduceat(total, tree.offsets[:-1]).repeat(counts), np.float32)


def _lie_rate(tree: PublicTree, policy: Array) -> float | None:
    false, answers = tree.lies(policy)
    if not answers:
        false, answers = tree.lies(_replacing(tree, policy, BRIGHT, tree.uniform()))
    return round(false / answers, 12) if answers else None


def _replacing(tree: PublicTree, policy: Array, seat: int, other: Array) -> Array:
    """Return the policy with one seat's part taken from another."""
    return np.where((tree.seat == seat).repeat(np.diff(tree.offsets)), other, policy)
