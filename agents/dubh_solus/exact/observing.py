"""From the information states of a public tree to their observations, and back."""

import numpy as np

from ....core.intrinsics import contains, lowest
from ....core.jit import Array, Record, clear, kernel_without_allocation, rule
from ....envs.dubh_solus.beliefs import own_hand
from ....envs.dubh_solus.record import BRIGHT, DARK, NONE
from ....envs.dubh_solus.rules import write_mask
from ....envs.dubh_solus.view import write_observation
from .graph import key_of, replay, take_hand
from .passes import Tree, state_at

Scratch = tuple[Array, Array, Array]  # The `scratch_games`, and room for the longest path and for an observation.


@rule
def _replay_to(tree: Tree, scratch: Scratch, public: int) -> Record:
    games, path, _ = scratch
    node, start = tree.nodes[tree.public[public].node], len(path)
    while public:
        start -= 1
        path[start], public = tree.edges[tree.public[public].edge].action, tree.public[public].parent
    return replay(games, path[start:], lowest(node.possible[BRIGHT]), lowest(node.possible[DARK]))


@rule
def _observe(game: Record, hand: int, observation: Array) -> None:
    take_hand(game, hand)
    clear(observation)
    write_observation(game, game.player, observation)


@kernel_without_allocation
def write_views(tree: Tree, scratch: Scratch, publics: Array, hands: Array, observations: Array, masks: Array) -> None:
    game = scratch[0][1]
    for row in range(len(publics)):
        if row == 0 or publics[row] != publics[row - 1]:
            game = _replay_to(tree, scratch, int(np.int64(publics[row])))
        _observe(game, int(np.int64(hands[row])), observations[row])
        clear(masks[row])
        write_mask(game, masks[row])


@kernel_without_allocation
def look_up(
    tree: Tree, scratch: Scratch, offsets: Array, policy: Array, observations: Array, publics: Array, weights: Array
) -> bool:
    """Move `publics` on to the observations, and write their policies. False if one is nowhere in the tree."""
    for row in range(len(observations)):
        seen, last = observations[row], min(max(publics[row], 0), len(tree.public) - 2)
        found = _find(tree, scratch, seen, last)
        if found == NONE and last:  # A new game, for which the agent was not reset.
            found = _find(tree, scratch, seen, int(np.int64(0)))
        if found == NONE:
            return False
        publics[row], hand = found, own_hand(seen)
        sequence = offsets[state_at(tree, tree.public[found], hand)]
        node = tree.nodes[tree.public[found].node]
        for edge in tree.edges[node.first_edge : node.end_edge]:
            if contains(edge.hands, hand):
                weights[row, edge.action] = policy[sequence]
                sequence += 1
    return True


@rule
def _find(tree: Tree, scratch: Scratch, seen: Array, start: int) -> int:
    """Return the first public state, among `start` and its descendants, in which a player could see this."""
    key, hand, room, first, last = key_of(seen), own_hand(seen), scratch[2], start, start + 1
    while first < last:
        for public in range(first, last):
            node = tree.nodes[tree.public[public].node]
            if node.key == key and node.decides and contains(node.possible[node.owner], hand):
                _observe(_replay_to(tree, scratch, public), hand, room)
                differences = 0
                for index in range(len(seen)):
                    differences += room[index] != seen[index]
                if not differences:
                    return public
        first, last = int(np.int64(tree.public[first].first_child)), int(np.int64(tree.public[last].first_child))
    return NONE
