"""The compiled passes over a public tree: unrolling it from a graph, reach probabilities, and counterfactual values.

Each public state carries one number for each hand. A *sequence* is a legal action of an information state, and a policy
is a probability for each. They go by public state, then by hand, and then by action.
"""

from typing import NamedTuple

import numpy as np

from ....core.intrinsics import contains, members_of, size
from ....core.jit import Array, Record, inlined_rule, kernel, kernel_without_allocation, rule
from ....envs.dubh_solus.record import BRIGHT, NONE, NUM_ACTIONS

PUBLIC_STATE = np.dtype(
    [
        ("first_sequence", np.int64),
        ("first_state", np.int32),
        ("first_child", np.int32),
        ("parent", np.int32),
        ("node", np.int32),
        ("edge", np.int32),  # From its parent.
    ],
    align=True,
)


class Tree(NamedTuple):
    """A graph, and a public state for each path through it, breadth first. One more closes the last one's ranges."""

    nodes: Array
    edges: Array
    payments: Array
    public: Array
    hands: tuple[Array, Array]  # Each side's rows of `HANDS`. The passes number a side's hands by their places here.
    deals: Array  # [Bright's hand, Dark's]: its probability.


@kernel
def unroll(nodes: Array, edges: Array) -> Array:
    """Return the `public` states of a `Tree`."""
    paths, sequences = np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.int64)
    paths[0] = 1
    for index in range(len(nodes)):
        node = nodes[index]
        for edge in edges[node.first_edge : node.end_edge]:
            sequences[index] += size(edge.hands)
            if edge.child != NONE:
                paths[edge.child] += paths[index]
    public = np.zeros(paths.sum() + 1, PUBLIC_STATE)
    public[0].parent, public[0].edge, public[0].first_child = NONE, NONE, 1
    for index in range(len(public) - 1):
        state, following = public[index], public[index + 1]
        node, child = nodes[state.node], state.first_child
        for edge in range(node.first_edge, node.end_edge):
            if edges[edge].child != NONE:
                public[child].parent, public[child].node, public[child].edge = index, edges[edge].child, edge
                child += 1
        following.first_child = child
        following.first_state = state.first_state + node.decides * size(node.possible[node.owner])
        following.first_sequence = state.first_sequence + node.decides * sequences[state.node]
    return public


@kernel_without_allocation
def write_states(tree: Tree, hands: Array, offsets: Array, actions: Array) -> None:
    """Write each information state's hand and the end of its sequences, and any `actions`."""
    state = sequence = 0
    for public in tree.public[:-1]:
        node = tree.nodes[public.node]
        for hand in members_of(node.possible[node.owner] * node.decides):
            for edge in tree.edges[node.first_edge : node.end_edge]:
                if sequence < len(actions):
                    actions[sequence] = edge.action
                sequence += contains(edge.hands, hand)
            hands[state], offsets[state + 1] = hand, sequence
            state += 1


@rule
def state_at(tree: Tree, public: Record, hand: int) -> int:
    """The information state of the player to act, if it holds this row of `HANDS`."""
    node = tree.nodes[public.node]
    return public.first_state + size(node.possible[node.owner] & (1 << hand) - 1)


@kernel_without_allocation
def write_previous(tree: Tree, offsets: Array, previous: Array) -> None:
    """Write the sequence by which each information state's player last acted."""
    for public in tree.public[:-1]:
        node, below, earlier = tree.nodes[public.node], public, public.parent
        while earlier != NONE:
            last = tree.nodes[tree.public[earlier].node]
            if last.decides and last.owner == node.owner:
                break
            below, earlier = tree.public[earlier], tree.public[earlier].parent
        for hand in members_of(node.possible[node.owner] * node.decides):
            sequence = NONE
            if earlier != NONE:
                sequence = offsets[state_at(tree, tree.public[earlier], hand)]
                for edge in tree.edges[tree.nodes[tree.public[earlier].node].first_edge : below.edge]:
                    sequence += contains(edge.hands, hand)
            previous[state_at(tree, public, hand)] = sequence


@inlined_rule
def _write_probs(tree: Tree, public: Record, policy: Array, probs: Array) -> None:
    """Write the probability of each [edge, hand of the owner]."""
    node, sequence = tree.nodes[public.node], public.first_sequence
    edges, hands = tree.edges[node.first_edge : node.end_edge], tree.hands[node.owner]
    for hand in range(len(hands)):
        total = 0.0
        for edge in range(len(edges)):
            probs[edge, hand] = 0
            if contains(edges[edge].hands, hands[hand]):
                probs[edge, hand] = policy[sequence] if node.decides else 1
                total, sequence = total + probs[edge, hand], sequence + 1
        scale = 1 / total if total else 0.0  # Rounded probabilities would not quite sum to 1.
        for edge in range(len(edges)):
            probs[edge, hand] *= scale


@kernel
def write_reach(tree: Tree, policy: Array, side: int, reach: Array) -> None:
    """Write the probability that one side plays to each [public state, its hand]."""
    _write_reach(tree, policy, side, reach, np.empty((NUM_ACTIONS, reach.shape[1])))


@rule
def _write_reach(tree: Tree, policy: Array, side: int, reach: Array, probs: Array) -> None:
    for hand in range(len(tree.hands[side])):
        reach[0, hand] = 1
    for index in range(len(reach)):
        public = tree.public[index]
        node, children = tree.nodes[public.node], range(public.first_child, tree.public[index + 1].first_child)
        if node.owner == side and len(children):
            _write_probs(tree, public, policy, probs)
        for child in children:
            edge = tree.public[child].edge - node.first_edge
            for hand in range(len(tree.hands[side])):
                reach[child, hand] = reach[index, hand] * (probs[edge, hand] if node.owner == side else 1)


@kernel
def back_up(tree: Tree, policy: Array, seat: int, responds: bool, work: Array, action_values: Array) -> float:
    """Return what a seat earns by its policy or, if it `responds`, by a best response.

    `work` comes with the opponent's reach, and is left with the seat's counterfactual values. Unless `action_values` is
    empty, it gets those of the seat's sequences.
    """
    probs, values = np.empty((2, NUM_ACTIONS, work.shape[1]))
    reach = np.empty(work.shape[1])
    for index in range(len(work) - 1, -1, -1):
        _back_up(tree, index, policy, seat, responds, work, action_values, probs, values, reach)
    return work[0, : len(tree.hands[seat])].sum()


@rule
def _back_up(
    tree: Tree,
    index: int,
    policy: Array,
    seat: int,
    responds: bool,
    work: Array,
    action_values: Array,
    probs: Array,
    values: Array,
    reach: Array,
) -> None:
    public = tree.public[index]
    node, hands, child = tree.nodes[public.node], tree.hands[seat], public.first_child
    edges, is_own = tree.edges[node.first_edge : node.end_edge], node.owner == seat
    if not (is_own and responds):
        _write_probs(tree, public, policy, probs)
    for place in range(len(edges)):
        edge = edges[place]
        for hand in range(len(hands)):
            values[place, hand] = 0 if edge.child == NONE else work[child, hand]
        child += edge.child != NONE
        if edge.payoff or edge.payment:
            for other in range(len(tree.hands[1 - seat])):
                reach[other] = work[index, other] * (1 if is_own else probs[place, other])
            _add_payoffs(tree, edge, seat, reach, values[place])
    sequence = public.first_sequence
    for hand in range(len(hands)):
        expected, best = 0.0, -np.inf
        for place in range(len(edges)):
            value = values[place, hand]
            if not is_own:
                expected += value
            elif contains(edges[place].hands, hands[hand]):
                expected, best = expected + probs[place, hand] * value, max(best, value)
                if node.decides and len(action_values):
                    action_values[sequence] = value
                sequence += 1
        work[index, hand] = best if is_own and responds else expected


@inlined_rule
def _add_payoffs(tree: Tree, edge: Record, seat: int, reach: Array, values: Array) -> None:
    """Add what an edge pays each of the seat's hands, over the opposing hands that the deal and their `reach` give."""
    payments = tree.payments[edge.payment]
    for other in range(len(tree.hands[1 - seat])):
        if reach[other] and seat == BRIGHT:
            for hand in range(len(tree.deals)):
                values[hand] += tree.deals[hand, other] * reach[other] * (edge.payoff + payments[other])
        elif reach[other]:
            for hand in range(len(payments)):
                values[hand] -= tree.deals[other, hand] * reach[other] * (edge.payoff + payments[hand])
