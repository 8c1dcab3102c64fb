"""An equilibrium of a small game, by CFR on what is left of its public tree once dominated actions are gone."""

from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import numpy as np

from ....core.console import Notices
from ....core.errors import InputError, is_whole
from ....core.intrinsics import contains, members_of
from ....core.jit import Array, Record, kernel, kernel_without_allocation, rule
from ....envs.dubh_solus.record import BRIGHT, DARK, NONE
from .graph import Graph, joined, number_edges
from .passes import Tree
from .tree import PublicTree, tree_of

DEFAULT_TOLERANCE, LEAST_TOLERANCE = 1e-4, 1e-6
_ALPHA, _GAMMA = 1.5, 4.0  # DCFR+'s discounts of the regrets and of the average. It beat CFR+, DCFR and PDCFR+ here.
_CHECK_EVERY = 10
_OFF_PATH_WEIGHT = 1e-12  # So that a state that its own player avoids gets the average too, and not random play.


class Equilibrium:
    """A policy that is exploitable by no more than a tolerance.

    Attributes:
        value: Bright's expected return under it. The game's value is within twice the exploitability of that.
    """

    def __init__(self, tree: PublicTree, tolerance: float) -> None:
        self.tree = tree
        graph, self._kept, self._is_settled = without_dominated_actions(tree)
        reduced = PublicTree(tree.game, graph)
        self._average, self.exploitability, self.iterations = minimise_regret(reduced, tolerance)
        self.value = reduced.value(self._average)

    def __repr__(self) -> str:
        figures = f"value {self.value:+z.4f}, exploitability {self.exploitability:.2g}"
        return f"<Equilibrium of {self.tree.game.label(self.tree.game.title)}: {figures}>"

    @cached_property
    def policy(self) -> Array:
        """The policy over the whole tree."""
        policy = np.zeros(self.tree.num_sequences, np.float32)
        _write_policy(self.tree.arrays, self._kept, self._is_settled, self._average, policy)
        return policy


_equilibrium = lru_cache(maxsize=2)(Equilibrium)


def equilibrium(game: Any, tolerance: float = DEFAULT_TOLERANCE) -> Equilibrium:
    """Solve a game, or refuse one that is too large. The last two solutions are kept."""
    if not (is_whole(tolerance) or isinstance(tolerance, float | np.floating)) or not LEAST_TOLERANCE <= tolerance <= 1:
        raise InputError(f"tolerance must be a number from {LEAST_TOLERANCE:g} to 1, not {tolerance!r}")
    return _equilibrium(tree_of(game), float(tolerance))


def minimise_regret(tree: PublicTree, tolerance: float) -> tuple[Array, float, int]:
    """Run DCFR+ with alternating updates. Return the average policy, its exploitability and the iterations."""
    policy, notices, counts = tree.uniform(), Notices(), np.diff(tree.offsets)
    values, (regrets, totals) = np.empty_like(policy), np.zeros((2, tree.num_sequences))
    states = [np.flatnonzero(tree.seat == seat) for seat in range(2)]
    places = [(tree.public_state[own], tree.hand_places[own]) for own in states]
    for iteration in count(1):
        discount = iteration**_ALPHA / (iteration**_ALPHA + 1)
        for seat, other in ((BRIGHT, DARK), (DARK, BRIGHT)):
            work = tree.side_reach(policy, other)
            weights = (work[places[other]] + _OFF_PATH_WEIGHT) * iteration**_GAMMA
            _add_to_average(tree.offsets, states[other], weights, policy, totals)
            tree.earned(policy, seat, False, values, work)
            _match_regrets(tree.offsets, states[seat], values, discount, regrets, policy)
        if iteration % _CHECK_EVERY == 0:
            average = (totals / np.add.reduceat(totals, tree.offsets[:-1]).repeat(counts)).astype(np.float32)
            if (exploitability := tree.exploitability(average)) <= tolerance:
                break
            notices.say(
                f"Solving: exploitability {exploitability:.2g} after {iteration:,} iterations, for {tolerance:g}"
            )
    return average, exploitability, iteration


@kernel_without_allocation
def _add_to_average(offsets: Array, states: Array, weights: Array, policy: Array, totals: Array) -> None:
    for place in range(len(states)):
        for sequence in range(offsets[states[place]], offsets[states[place] + 1]):
            totals[sequence] += weights[place] * policy[sequence]


@kernel_without_allocation
def _match_regrets(
    offsets: Array, states: Array, values: Array, discount: float, regrets: Array, policy: Array
) -> None:
    """Add this iteration's regrets, and play in proportion to the totals."""
    for state in states:
        sequences, expected, mass, total = range(offsets[state], offsets[state + 1]), 0.0, 0.0, 0.0
        for sequence in sequences:
            expected, mass = expected + np.float64(policy[sequence]) * values[sequence], mass + policy[sequence]
        expected /= mass
        for sequence in sequences:
            regrets[sequence] = max(regrets[sequence] + values[sequence] - expected, 0.0) * discount
            total += regrets[sequence]
        for sequence in sequences:
            policy[sequence] = regrets[sequence] / total if total > 0 else policy[sequence]


def without_dominated_actions(tree: PublicTree) -> tuple[Graph, Array, Array]:
    """Return an equivalent smaller graph, the hands that still take each of the old edges, and the settled nodes.

    A node is *settled* if best play from it does not depend on beliefs, and pays by Dark's hand alone. Most are, since
    that holds for Dark's last move. An edge to such a node becomes an end of the game, with that payment.
    """
    nodes, edges, costs = joined([tree.graph.nodes]), joined([tree.graph.edges]), tree.graph.payments
    payments = np.concatenate([costs, np.zeros((len(nodes), costs.shape[1]), np.float32)])
    is_settled = np.ones(len(nodes), np.bool_)
    # An edge has room for one payment, and an answer's is taken.
    is_settled[np.append(0, edges["child"][edges["payment"] > 0])] = False
    _settle(nodes, edges, payments, len(costs), tree.arrays.hands[DARK], is_settled)
    is_kept = edges["hands"] != 0
    number_edges(nodes, np.add.reduceat(is_kept, nodes["first_edge"], dtype=np.int64))
    return Graph(nodes, edges.compress(is_kept), payments), edges["hands"].copy(), is_settled


@kernel
def _settle(nodes: Array, edges: Array, payments: Array, first_row: int, dark: Array, is_settled: Array) -> None:
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        own = edges[node.first_edge : node.end_edge]
        for edge in own:
            if edge.child != NONE and is_settled[edge.child]:
                edge.child, edge.payment = NONE, first_row + edge.child
        _drop_dominated(node, own, payments, dark)
        is_settled[index] &= _write_payment(node, own, payments, dark, payments[first_row + index])


@rule
def _drop_dominated(node: Record, edges: Array, payments: Array, dark: Array) -> None:
    """Among the edges that end the game, take from each the hands that do at least as well by another."""
    for place in range(len(edges)):
        edge = edges[place]
        for other in range(len(edges)):
            rival = edges[other]
            if other == place or edge.child != NONE or rival.child != NONE or not edge.hands & rival.hands:
                continue
            worse_for_bright = better_for_bright = 0  # The rival is, against these hands of Dark's.
            for hand in range(len(dark)):
                gain = rival.payoff + payments[rival.payment, hand] - edge.payoff - payments[edge.payment, hand]
                worse_for_bright |= (gain < 0) << dark[hand]
                better_for_bright |= (gain > 0) << dark[hand]
            if node.owner == DARK:
                edge.hands &= ~rival.hands | better_for_bright
            elif not worse_for_bright & node.possible[DARK]:
                edge.hands &= ~rival.hands


@rule
def _write_payment(node: Record, edges: Array, payments: Array, dark: Array, out: Array) -> bool:
    """Write what Bright gets at this node for each of Dark's hands. False if that depends on anything else."""
    for hand in range(len(dark)):
        is_known = False
        for edge in edges:
            if edge.hands and contains(edge.hands if node.owner == DARK else node.possible[DARK], dark[hand]):
                paid = edge.payoff + payments[edge.payment, hand]
                if edge.child != NONE or (is_known and paid != out[hand]):
                    return False
                out[hand], is_known = paid, True
    return True


@kernel_without_allocation
def _write_policy(tree: Tree, kept: Array, is_settled: Array, reduced: Array, policy: Array) -> None:
    """Spread the reduced tree's policy over the whole one, which has its states in the same order."""
    sequence = source = 0
    for public in tree.public[:-1]:
        node = tree.nodes[public.node]
        for hand in members_of(node.possible[node.owner] * node.decides):
            for edge in range(node.first_edge, node.end_edge):
                if contains(kept[edge], hand):
                    policy[sequence] = 1 if is_settled[public.node] else reduced[source]
                    source += not is_settled[public.node]
                sequence += contains(tree.edges[edge].hands, hand)
