"""The compiled passes over a public tree: unrolling it from a graph, reach probabilities, and counterfactual values.

Each public state carries one number for each hand. A *sequence* is a legal action of an information state, and a policy
is a probability for each. They go by public state, then by hand, and then by action.
"""

from typing import NamedTuple

import numpy as np

from ....core.intrinsics import contains, members_of, size
from ....core.jit import Array, Record, clear, inlined_rule, kernel, kernel_without_allocation, rule
from ....envs.dubh_solus.record import BRIGHT, DARK, NONE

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
    """Return the information state of the player to act, if it holds this row of `HANDS`."""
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
    """Write the probability of each [hand of the owner, edge]."""
    node, sequence = tree.nodes[public.node], public.first_sequence
    edges, hands = tree.edges[node.first_edge : node.end_edge], tree.hands[node.owner]
    for hand in range(len(hands)):
        total = 0.0
        for edge in range(len(edges)):  # Without branches, which the processor would often guess wrongly.
            is_legal = edges[edge].hands >> hands[hand] & 1
            probs[hand, edge] = is_legal * (policy[min(sequence, len(policy) - 1)] if node.decides else 1.0)
            total, sequence = total + probs[hand, edge], sequence + is_legal
        scale = 1 / total if total else 0.0  # Rounded probabilities would not quite sum to 1.
        for edge in range(len(edges)):
            probs[hand, edge] *= scale


@inlined_rule
def _is_reached(reach: Array, index: int, num_hands: int) -> bool:
    total = 0.0
    for hand in range(num_hands):
        total += reach[index, hand]
    return total > 0


@kernel_without_allocation
def write_reach(tree: Tree, policy: Array, side: int, reach: Array, probs: Array) -> None:
    """Write the probability that one side plays to each [public state, its hand]. `probs` is room for a node's."""
    num_hands = len(tree.hands[side])
    for hand in range(num_hands):
        reach[0, hand] = 1
    for index in range(len(reach)):
        public, end = tree.public[index], tree.public[index + 1].first_child
        if public.first_child == end:
            continue
        node = tree.nodes[public.node]
        acts = node.owner == side and _is_reached(reach, index, num_hands)
        if acts:
            _write_probs(tree, public, policy, probs)
        for child in range(public.first_child, end):
            edge = tree.public[child].edge - node.first_edge
            for hand in range(num_hands):
                reach[child, hand] = reach[index, hand] * (probs[hand, edge] if acts else 1)


@kernel_without_allocation
def back_up(
    tree: Tree, policy: Array, seat: int, responds: bool, work: Array, action_values: Array, room: Array
) -> None:
    """Replace the opponent's reach in `work` by a seat's counterfactual values: under the policy, or its best response.

    Unless `action_values` is empty, it gets those of the seat's sequences. `room` is for two arrays of [hand, edge].
    """
    probs, values, hands = room[0], room[1], tree.hands[seat]
    for index in range(len(work) - 1, -1, -1):
        public = tree.public[index]
        node, sequence = tree.nodes[public.node], public.first_sequence
        edges, is_own = tree.edges[node.first_edge : node.end_edge], node.owner == seat
        if not _is_reached(work, index, len(tree.hands[1 - seat])):
            clear(work[index])
            if is_own:
                clear(action_values[sequence : tree.public[index + 1].first_sequence])
            continue
        if not (is_own and responds):
            _write_probs(tree, public, policy, probs)
        _write_edge_values(tree, index, seat, work, probs, values)
        for hand in range(len(hands)):
            expected, best = 0.0, -np.inf
            for edge in range(len(edges)):
                is_legal, value = contains(edges[edge].hands, hands[hand]), values[hand, edge]
                expected += value * probs[hand, edge] if is_own else value
                best = max(best, value if is_legal else -np.inf)
                if is_own and node.decides and len(action_values) and is_legal:
                    action_values[sequence] = value
                    sequence += 1
            # A hand that cannot be held here has no best action, and its value must still be a number.
            work[index, hand] = best if is_own and responds and best > -np.inf else expected


@inlined_rule
def _write_edge_values(tree: Tree, index: int, seat: int, work: Array, probs: Array, values: Array) -> None:
    """Write the value of each [hand of the seat's, edge]: its child's, and what it pays over the opposing hands."""
    public = tree.public[index]
    node, child = tree.nodes[public.node], public.first_child
    edges, num_hands = tree.edges[node.first_edge : node.end_edge], len(tree.hands[seat])
    for edge in range(len(edges)):
        for hand in range(num_hands):
            values[hand, edge] = 0 if edges[edge].child == NONE else work[child, hand]
        child += edges[edge].child != NONE
    for dark in range(len(tree.hands[DARK])):
        if node.owner == DARK and seat == DARK:  # Bright's reach is the same on every edge, so it is summed once.
            weight = 0.0
            for bright in range(len(tree.deals)):
                weight += tree.deals[bright, dark] * work[index, bright]
            for edge in range(len(edges)):
                values[dark, edge] -= weight * _paid(tree, edges[edge], dark)
        elif node.owner == DARK:  # Only the sum over the edges will be read, so the first takes it all.
            paid = 0.0
            for edge in range(len(edges)):
                paid += probs[dark, edge] * _paid(tree, edges[edge], dark)
            for bright in range(len(tree.deals)):
                values[bright, 0] += tree.deals[bright, dark] * work[index, dark] * paid
        else:
            for edge in range(len(edges)):
                paid = _paid(tree, edges[edge], dark)
                for bright in range(len(tree.deals) if paid else 0):
                    if seat == BRIGHT:
                        values[bright, edge] += tree.deals[bright, dark] * work[index, dark] * paid
                    else:
                        values[dark, edge] -= (
                            tree.deals[bright, dark] * work[index, bright] * probs[bright, edge] * paid
                        )


@inlined_rule
def _paid(tree: Tree, edge: Record, dark: int) -> float:
    return edge.payoff + tree.payments[edge.payment, dark]
