"""The public positions of a small game and the actions between them, found by playing the engine's rules.

Every action is public, so all that is hidden at a position is which of its possible hands each side holds. Histories
that lead to the same position share one node.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ....core.console import Notices
from ....core.errors import InputError, advice
from ....core.intrinsics import lowest, members_of
from ....core.jit import Array, Record, clear, kernel_without_allocation, rule
from ....core.rng import branches, stream
from ....envs.dubh_solus.cards import hands_saying
from ....envs.dubh_solus.game import DubhSolus
from ....envs.dubh_solus.record import ANSWER_NO, ANSWERING, BRIGHT, DARK, NONE, NUM_ACTIONS, NUM_QUESTIONS
from ....envs.dubh_solus.rules import find_choices, play, write_mask
from ....envs.dubh_solus.view import MAX_QUESTIONS_PER_STOP, MAX_STOPS, OBSERVATION, write_observation
from ....envs.game_state import GameState
from ...sampling import list_legal

# Memory grows with each. A policy has a number for each legal action, and a pass one for each public state and hand.
LIMITS = {
    "information states": 5e7,
    "legal actions in them": 6e8,
    "public histories": 3e8,
    "pairs of a public state and a hand": 2e8,
}
_BEYOND_ESTIMATE = 1e100
_COUNTS = 1 + max(MAX_STOPS, MAX_QUESTIONS_PER_STOP)
_SAMPLED_NODES, _NODES_AT_ONCE = 500, 256

Result = TypeVar("Result")
NODE = np.dtype(
    [
        ("possible", np.int64, 2),
        ("key", np.int64),  # Equal for equal positions.
        ("first_edge", np.int64),
        ("end_edge", np.int64),
        ("stage", np.int32),  # Equal for positions that have the same turns and talk to come.
        ("owner", np.int8),  # The side on whose hand the edges depend.
        ("decides", np.bool_),  # False where Bright's hand settles whether pieces are turned.
        ("question", np.int8),  # The one that Dark is to answer, or NONE.
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("hands", np.int64),  # The owner's hands that can take it.
        ("child", np.int32),  # NONE at the end of the game.
        ("payoff", np.float32),  # What Bright gets, whatever the hands.
        ("payment", np.int32),  # A row of `payments`, which Bright gets on top.
        ("action", np.int16),  # NONE below a node that is no decision.
    ],
    align=True,
)
# A position's key is a random linear hash of the observation. It leaves out the hand, and what no later play reads.
_UNKEYED = ("hand", "answers", "last_kind", "last_move", "last_events")
_KEY_WEIGHTS = branches(stream(0, "position keys"), np.arange(OBSERVATION.size)).view(np.int64)
_KEY_WEIGHTS[np.r_[tuple(OBSERVATION[name] for name in _UNKEYED)]] = 0


class Graph(NamedTuple):
    """Nodes and their edges. The root is first, and every node comes before its children."""

    nodes: Array
    edges: Array
    payments: Array  # [row, place in Dark's `hands`]. Row 0 is nothing, and then come the costs of Dark's answers.


class _Level(NamedTuple):
    nodes: Array
    edges: Array  # Their `child` counts from the start of the next level.
    size: Array  # Down to this level, by each measure of `LIMITS`.


def build_graph(game: DubhSolus) -> Graph:
    """Find every position, or refuse a game that is too large."""
    if not is_small_enough(game):
        size, example = estimate_size(game), advice('scenario="small"', "scenario=small")
        over = [
            f"{count:.1e} {name} (the limit is {limit:.0e})"
            for place, ((name, limit), count) in enumerate(zip(LIMITS.items(), size, strict=True))
            if count > limit or not place
        ]
        raise InputError(
            "this game is too large to solve or evaluate exactly: it has "
            f"{'more than' if size[0] > _BEYOND_ESTIMATE else 'about'} {' and '.join(over[:2])}. Choose a scenario, "
            f"such as {example}, or a setup with few pieces, turns, hands and questions"
        )
    levels, notices, num_nodes, num_edges = [], Notices(), 0, 0
    for level in _levels(game):
        level.nodes["first_edge"] += num_edges
        level.nodes["end_edge"] += num_edges
        num_nodes, num_edges = num_nodes + len(level.nodes), num_edges + len(level.edges)
        level.edges["child"][level.edges["child"] != NONE] += num_nodes
        levels.append(level)
        notices.say(f"Building the game's tree: {level.size[0]:,.0f} information states so far")
    lying = [~hands_saying(question, yes) for question in range(NUM_QUESTIONS) for yes in (False, True)]
    lies = np.array([0, *lying])[:, None] >> np.flatnonzero(game.allowed_hands[DARK]) & 1
    nodes, edges = joined([level.nodes for level in levels]), joined([level.edges for level in levels])
    return Graph(nodes, edges, (game.options.lie_cost * lies).astype(np.float32))


def kept_by_options(most: int) -> Callable[[Callable[[DubhSolus], Result]], Callable[[Any], Result]]:
    """Cache a function's last results, by the class and the options of its game."""

    def decorate(function: Callable[[DubhSolus], Result]) -> Callable[[Any], Result]:
        kept = lru_cache(most)(lambda kind, options: function(kind(dict(options))))
        return wraps(function)(lambda game: kept(game.__class__, game.options))

    return decorate


@kept_by_options(256)
def is_small_enough(game: DubhSolus) -> bool:
    """Whether the game's estimated size is within the limits."""
    if game.options.setup is None and game.options.turn_limit > 2:  # The full game need not compile anything.
        return False
    limits = list(LIMITS.values())
    return bool((estimate_size(game, limits[0]) <= limits).all())


def estimate_size(game: DubhSolus, enough: float = _BEYOND_ESTIMATE) -> Array:
    """Estimate each measure of `LIMITS`, and stop once the information states are more than `enough`."""
    for level in _levels(game, _SAMPLED_NODES):
        if level.size[0] > enough:
            break
    return level.size


def _levels(game: DubhSolus, most_nodes: float = math.inf) -> Iterator[_Level]:
    """Yield the nodes at each depth. Beyond `most_nodes` a weighted sample stands for them, so counts are estimates."""
    games, rng = scratch_games(game), np.random.default_rng(0)
    nodes, paths, weights = np.zeros(1, NODE), np.zeros((1, 0), np.int16), np.ones(1)
    size, most_hands = np.zeros(len(LIMITS)), game.allowed_hands.sum(axis=1).max()
    game.under_rules(_describe_root)(games, np.empty(OBSERVATION.size, np.int16), nodes)
    while len(nodes):
        edges, children = _expand(game, games, nodes, paths)
        inner = np.flatnonzero(edges["child"] != NONE)
        parents = np.searchsorted(nodes["first_edge"], inner, "right") - 1
        _, firsts, merged = np.unique(children["key"], return_index=True, return_inverse=True)
        edges["child"][inner] = merged
        hands = np.bitwise_count(nodes["possible"][np.arange(len(nodes)), nodes["owner"]])
        actions = np.add.reduceat(np.bitwise_count(edges["hands"]), nodes["first_edge"], dtype=np.int64)
        decisions, branching = weights * nodes["decides"], nodes["end_edge"] - nodes["first_edge"]
        size = np.add(size, [decisions @ hands, decisions @ actions, weights @ branching, weights.sum() * most_hands])
        yield _Level(nodes, edges, size)
        weights = np.asarray(np.bincount(merged, weights[parents]), np.float64)
        if len(firsts) > most_nodes:
            # Each stage gets an equal share of the sample, since a rare one may have the most still to come.
            stages = np.unique(children["stage"][firsts], return_inverse=True)[1]
            totals, order = np.bincount(stages, weights), stages.argsort(kind="stable")
            expected = (weights / totals[stages] * most_nodes / len(totals))[order]
            drawn = np.diff((np.append(0, expected.cumsum()) + rng.random()) // 1)  # Systematic sampling.
            firsts, weights = firsts[order][drawn > 0], (weights[order] * drawn / expected)[drawn > 0]
        nodes, paths = children[firsts], np.column_stack([paths[parents[firsts]], edges["action"][inner[firsts]]])


def _expand(game: DubhSolus, games: Array, nodes: Array, paths: Array) -> tuple[Array, Array]:
    """Return the nodes' edges, and a node for each edge that does not end the game."""
    room = min(len(nodes), _NODES_AT_ONCE) * NUM_ACTIONS
    out, edges, children = (np.empty(room, EDGE), np.empty(room, NODE)), bytearray(), bytearray()
    scratch = np.empty(OBSERVATION.size, np.int16), np.empty(NUM_ACTIONS, np.int8), np.zeros((2, NUM_ACTIONS), np.int64)
    for first in range(0, len(nodes), _NODES_AT_ONCE):
        part = slice(first, first + _NODES_AT_ONCE)
        num_edges, num_children = game.under_rules(_write_edges)(games, nodes[part], paths[part], scratch, out)
        edges += out[0][:num_edges].data
        children += out[1][:num_children].data
    number_edges(nodes, nodes["end_edge"] - nodes["first_edge"])
    return np.frombuffer(edges, EDGE), np.frombuffer(children, NODE)


def joined(parts: list[Array]) -> Array:
    """Concatenate records as bytes, since NumPy would copy them field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def number_edges(nodes: Array, counts: Array) -> None:
    """Give the nodes consecutive ranges of so many edges."""
    nodes["end_edge"] = counts.cumsum()
    nodes["first_edge"] = nodes["end_edge"] - counts


def scratch_games(game: DubhSolus) -> Array:
    """Return the start of the game, and room for two more records. Lies are paid for on the edges, and not there."""
    return GameState.start(game.with_options({"lie_cost": 0}), stream(0, "env"), 0).records.repeat(3)


@rule
def replay(games: Array, path: Array, bright_hand: int, dark_hand: int) -> Record:
    """Play these actions from the start, in the second of the `scratch_games`."""
    games[1] = games[0]
    game = games[1]
    game.hand[BRIGHT], game.hand[DARK] = bright_hand, dark_hand
    for action in path:
        if action != NONE:
            play(game, int(np.int64(action)))
    return game


@rule
def take_hand(game: Record, hand: int) -> None:
    """Give the player to act another of its possible hands."""
    game.hand[game.player] = hand
    find_choices(game)


@rule
def key_of(observation: Array) -> int:
    key = 0
    for index in range(len(_KEY_WEIGHTS)):
        key += _KEY_WEIGHTS[index] * observation[index]
    return key


@rule
def _describe(game: Record, observation: Array, node: Record) -> None:
    clear(observation)
    write_observation(game, game.player, observation)
    node.possible[BRIGHT], node.possible[DARK] = game.possible[BRIGHT], game.possible[DARK]
    node.key, node.owner, node.decides = key_of(observation), game.player, True
    stops = game.stops_left[BRIGHT] * _COUNTS + game.stops_left[DARK]
    node.stage = ((game.turn * _COUNTS**2 + stops) * _COUNTS + game.asked) * _COUNTS + game.phase
    node.question = game.question if game.phase == ANSWERING and game.player == DARK else NONE


@kernel_without_allocation
def _describe_root(games: Array, observation: Array, nodes: Array) -> None:
    _describe(games[0], observation, nodes[0])


@kernel_without_allocation
def _write_edges(
    games: Array, nodes: Array, paths: Array, scratch: tuple[Array, Array, Array], out: tuple[Array, Array]
) -> tuple[int, int]:
    """Write the nodes' edges and children to `out`, and return their numbers."""
    (observation, mask, room), (edges, children) = scratch, out
    num_edges = num_children = 0
    for index in range(len(nodes)):
        node, path = nodes[index], paths[index]
        bright, dark = node.possible[BRIGHT], node.possible[DARK]
        if node.decides:
            count = _write_actions(replay(games, path, lowest(bright), lowest(dark)), mask, room, edges[num_edges:])
        else:
            count = _write_turnings(games, path, bright, lowest(dark), edges[num_edges:])
        node.first_edge, node.end_edge, num_edges = num_edges, num_edges + count, num_edges + count
        for edge in edges[node.first_edge : node.end_edge]:
            if node.decides:
                games[2] = games[1]
                game = games[2]
                game.hand[node.owner] = lowest(edge.hands)
                play(game, int(np.int64(edge.action)))
            else:
                game = replay(games, path, lowest(edge.hands), lowest(dark))
            is_answer = node.question != NONE
            edge.payment = 1 + 2 * node.question + edge.action - ANSWER_NO if is_answer else 0
            child = children[num_children]
            edge.child, edge.payoff = num_children, 0
            if node.owner == DARK and game.possible[BRIGHT] != bright:  # What followed depended on Bright's hand.
                child.possible[BRIGHT], child.possible[DARK] = bright, game.possible[DARK]
                child.stage = -node.stage
                child.key, child.owner, child.decides, child.question = node.key + edge.action + 1, BRIGHT, False, NONE
            elif game.over:
                edge.child, edge.payoff = NONE, game.returns[BRIGHT]
            else:
                _describe(game, observation, child)
            num_children += edge.child != NONE
    return num_edges, num_children


@rule
def _write_actions(game: Record, mask: Array, room: Array, edges: Array) -> int:
    """Write an edge for each action that some possible hand allows, and return their number."""
    allowing, legal = room[0], room[1]
    for hand in members_of(game.possible[game.player]):
        take_hand(game, hand)
        clear(mask)
        write_mask(game, mask)
        for action in legal[: list_legal(mask, legal)]:
            allowing[action] |= 1 << hand
    count = 0
    for action in range(NUM_ACTIONS):
        if allowing[action]:
            edges[count].action, edges[count].hands, allowing[action] = action, allowing[action], 0
            count += 1
    return count


@rule
def _write_turnings(games: Array, path: Array, bright_hands: int, dark_hand: int, edges: Array) -> int:
    """Write an edge for each set of Bright's hands with which the path's last action has the same outcome."""
    count = 0
    while bright_hands:
        alike = replay(games, path, lowest(bright_hands), dark_hand).possible[BRIGHT]
        edges[count].action, edges[count].hands = NONE, alike
        bright_hands &= ~alike
        count += 1
    return count
