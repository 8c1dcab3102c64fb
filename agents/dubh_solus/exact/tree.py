"""The public tree of a small game, as arrays for users' own algorithms, and the agent that plays a policy in it."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Self

import numpy as np

from ....core.errors import InputError, as_array
from ....core.jit import Array, kernel, kernel_without_allocation
from ....envs.dubh_solus.cards import ways_to_deal
from ....envs.dubh_solus.game import DubhSolus
from ....envs.dubh_solus.record import BRIGHT, DARK, NONE, NUM_ACTIONS
from ....envs.dubh_solus.view import OBSERVATION
from ...base import Agent, StatefulAgent, View, copy_sharing
from ..search import TRUE_ANSWERS
from .graph import Graph, build_graph, kept_by_options, scratch_games
from .observing import Scratch, look_up, write_views
from .passes import Tree, back_up, unroll, write_previous, write_reach, write_states

_SUM_TOLERANCE = 1e-3
_NOTHING = np.empty(0, np.float32)


class PublicTree:
    """Every information state of a small game of Dubh Solus, and exact values for any policy over them.

    A *policy* is one flat array for both seats, with a probability for each legal action of each state: state `i` has
    `policy[offsets[i]:offsets[i + 1]]`. An entry is called a *sequence*. Every method also takes the form
    `(num_states, 275)`. Each state comes after those that lead to it.

    Attributes:
        game: The game and its options.
        num_states (int): The information states.
        num_sequences (int): The length of a policy.
    """

    def __init__(self, game: DubhSolus, graph: Graph) -> None:
        self.game, self.graph = game, graph
        bright, dark = map(np.flatnonzero, game.allowed_hands)
        ways = ways_to_deal(game.allowed_hands)[np.ix_(bright, dark)]
        self.arrays = Tree(*graph, unroll(graph.nodes, graph.edges), (bright, dark), ways / ways.sum())
        self._public, end = self.arrays.public[:-1], self.arrays.public[-1]
        self.num_states, self.num_sequences = int(end["first_state"]), int(end["first_sequence"])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the game. Another process builds the tree again, once."""
        return tree_of, (self.game,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # It never changes.

    def __repr__(self) -> str:
        sizes = f"{self.num_states:,} information states, {self.num_sequences:,} sequences"
        return f"<PublicTree of {self.game.label(self.game.title)}: {sizes}>"

    @cached_property
    def offsets(self) -> Array:
        """`(num_states + 1,)`: where each state's sequences start."""
        return self._list_states(0)[1]

    @cached_property
    def actions(self) -> Array:
        """`(num_sequences,)`: each sequence's action id. A state's are in rising order."""
        return self._list_states(self.num_sequences)[2]

    @cached_property
    def hand(self) -> Array:
        """`(num_states,)`: the player's hand, as a row of `HANDS`."""
        return self._list_states(0)[0]

    @cached_property
    def seat(self) -> Array:
        """`(num_states,)`: the player who acts, 0 for Bright and 1 for Dark."""
        return self.public_seat[self.public_state]

    @cached_property
    def previous(self) -> Array:
        """`(num_states,)`: the sequence by which the same player last acted, or -1 at its first decision."""
        previous = np.empty(self.num_states, np.int64)
        write_previous(self.arrays, self.offsets, previous)
        return previous

    @cached_property
    def public_state(self) -> Array:
        """`(num_states,)`: the public history, which the states of all of the player's possible hands share."""
        return np.arange(len(self._public), dtype=np.int32).repeat(np.diff(self.arrays.public["first_state"]))

    @property
    def public_parent(self) -> Array:
        """For each public state, the one before it. The first has -1."""
        return self._public["parent"].copy()

    @property
    def public_action(self) -> Array:
        """For each public state, the action that leads to it from its parent, or -1 if nobody acts there."""
        return np.append(NONE, self.graph.edges["action"][self._public["edge"][1:]])

    @property
    def public_seat(self) -> Array:
        """For each public state, who acts. It is -1 where Bright's hand is about to settle whether pieces turn."""
        nodes = self.graph.nodes
        return np.where(nodes["decides"], nodes["owner"], np.int8(NONE))[self._public["node"]]

    def views(self, states: Any = slice(None)) -> View:
        """Return the `observation` and `action_mask` of some states, as a batch. A row takes 2 kB.

        Args:
            states: Their indices, a slice, or a flag for each state. By default, all.
        """
        try:
            publics, hands = np.ravel(self.public_state[states]), np.ravel(self.hand[states])
        except (IndexError, TypeError) as error:
            raise InputError(f"states must pick from the tree's {self.num_states:,}: {error}") from None
        observations = np.empty((len(hands), OBSERVATION.size), np.int16)
        masks = np.empty((len(hands), NUM_ACTIONS), np.int8)
        self.game.under_rules(write_views)(self.arrays, self.new_scratch(), publics, hands, observations, masks)
        return {"observation": observations, "action_mask": masks}

    def uniform(self) -> Array:
        """Return the policy that gives a state's legal actions equal probabilities."""
        counts = np.diff(self.offsets)
        return (1 / counts).astype(np.float32).repeat(counts)

    def value(self, policy: Any) -> float:
        """Return Bright's expected return when both seats play a policy.

        Args:
            policy: A probability for each sequence.
        """
        return self.earned(self.checked(policy), BRIGHT, False)

    def response_values(self, policy: Any) -> tuple[float, float]:
        """Return what a best response earns as Bright, and as Dark.

        Args:
            policy: A probability for each sequence.
        """
        return self._for_both_seats(policy, True, _NOTHING)

    def exploitability(self, policy: Any) -> float:
        """Return what a best response earns above the game's value, averaged over the two seats.

        Args:
            policy: A probability for each sequence.
        """
        return max(sum(self.response_values(policy)) / 2, 0.0)

    def best_response(self, policy: Any) -> Array:
        """Return a best response for both seats. It mixes evenly among equally good actions.

        So it plays at random wherever the policy never leads.

        Args:
            policy: A probability for each sequence.
        """
        self._for_both_seats(policy, True, response := np.empty(self.num_sequences, np.float32))
        _keep_highest(self.offsets, response, True)
        return response

    def action_values(self, policy: Any) -> Array:
        """Return each sequence's counterfactual value to its player, as CFR uses it.

        That is the expected return after its action, times the probability that the deal and the opponent lead there.
        It leaves out the cost of earlier lies, which is the same for all of a state's actions.

        Args:
            policy: A probability for each sequence.
        """
        self._for_both_seats(policy, False, values := np.empty(self.num_sequences, np.float32))
        return values

    def reach(self, policy: Any, own: bool = False) -> Array:
        """Return the probability that a game comes to each state.

        Args:
            policy: A probability for each sequence.
            own: Count only the actions of the state's player, and neither the deal nor the opponent.
        """
        policy, found = self.checked(policy), np.empty(self.num_states)
        reach = [self.side_reach(policy, side)[:, : len(hands)] for side, hands in enumerate(self.arrays.hands)]
        for seat, deals in enumerate((self.arrays.deals, self.arrays.deals.T)):
            states, joint = self.seat == seat, reach[seat] if own else reach[seat] * (reach[1 - seat] @ deals.T)
            found[states] = joint[self.public_state[states], self.hand_places[states]]
        return found

    def likeliest(self, policy: Any) -> Array:
        """Return the policy that always takes the likeliest action, or the first of several.

        Args:
            policy: A probability for each sequence.
        """
        _keep_highest(self.offsets, pure := self.checked(policy).copy(), False)
        return pure

    def truthful(self, policy: Any) -> Array:
        """Return a policy that is the same, except that Dark's answers are true.

        Args:
            policy: A probability for each sequence.
        """
        changed, (_, true, false) = self.checked(policy).copy(), self._answers
        changed[false], changed[true] = 0, 1
        return changed

    def lies(self, policy: Any) -> tuple[float, float]:
        """Return the expected numbers of Dark's false answers, and of all its answers, in a game.

        Args:
            policy: A probability for each sequence.
        """
        policy, (states, true, _) = self.checked(policy), self._answers
        publics, (bright, dark) = self.public_state[states], self.arrays.hands
        asking = self.side_reach(policy, BRIGHT)[publics, : len(bright)] @ self.arrays.deals
        reach = asking * self.side_reach(policy, DARK)[publics, : len(dark)]
        reach = reach[np.arange(len(states)), np.searchsorted(dark, self.hand[states])]
        return float(reach @ (1 - policy[true])), float(reach.sum())

    def agent(self, policy: Any, seed: int | None = 0) -> Agent:
        """Make an agent that plays a copy of a policy. Its state is its place in the tree.

        Args:
            policy: A probability for each sequence.
            seed: Of its random stream.
        """
        return TreeAgent(self, self.checked(policy).copy(), seed)

    def checked(self, policy: Any) -> Array:
        """Return a user's policy as flat float32, or raise an InputError that names a state where it is not one."""
        given, counts = as_array(policy), (self.num_sequences,)
        if given.shape not in (counts, (self.num_states, NUM_ACTIONS)) or given.dtype.kind not in "biuf":
            raise InputError(
                f"a policy must be {self.num_sequences:,} probabilities, one for each legal action of each state, or "
                f"of shape ({self.num_states}, {NUM_ACTIONS}), not {given.dtype} of shape {given.shape}"
            )
        if given.ndim == 2:
            given = given[np.arange(self.num_states).repeat(np.diff(self.offsets)), self.actions]
        given = np.require(given, np.float32, ["C", "W", "E"])
        if (state := _first_fault(self.offsets, given)) != NONE:
            probs = given[self.offsets[state] : self.offsets[state + 1]]
            raise InputError(
                f"the probabilities of a state's legal actions must be zero or more and sum to 1, but state {state}'s "
                f"sum to {probs.sum():.6g}, and the least is {probs.min():.6g}"
            )
        return given

    @cached_property
    def hand_places(self) -> Array:
        """Each state's hand, as the passes number it."""
        places = (self.game.allowed_hands.cumsum(axis=1) - 1).astype(np.int8)
        return places[self.seat, self.hand]

    def side_reach(self, policy: Array, side: int) -> Array:
        """Return the probability that one side plays to each [public state, its hand], with room for either's hands."""
        reach = np.empty((len(self._public), max(self.arrays.deals.shape)))
        write_reach(self.arrays, policy, side, reach, np.zeros((reach.shape[1], NUM_ACTIONS)))
        return reach

    def earned(self, policy: Array, seat: int, responds: bool, out: Array = _NOTHING, reach: Any = None) -> float:
        """Return what a seat earns by its policy or, if it `responds`, by a best response.

        `out` gets the seat's action values. `reach` is the opponent's `side_reach`, if known, and is overwritten.
        """
        reach = self.side_reach(policy, 1 - seat) if reach is None else reach
        back_up(self.arrays, policy, seat, responds, reach, out, np.zeros((2, reach.shape[1], NUM_ACTIONS)))
        return float(reach[0, : len(self.arrays.hands[seat])].sum())

    def new_scratch(self) -> Scratch:
        """Return working room for one call of a kernel, which may run beside others."""
        start, depth = self._start_and_depth
        return start.copy(), np.empty(depth, np.int16), np.empty(OBSERVATION.size, np.int16)

    def _for_both_seats(self, policy: Any, responds: bool, action_values: Array) -> tuple[float, float]:
        policy = self.checked(policy)
        with ThreadPoolExecutor(1) as pool:
            dark = pool.submit(self.earned, policy, DARK, responds, action_values)
            return self.earned(policy, BRIGHT, responds, action_values), dark.result()

    def _list_states(self, num_actions: int) -> tuple[Array, Array, Array]:
        """Return `hand`, `offsets` and so many `actions`. One pass gives them all, so it also caches the first two."""
        hand, offsets = np.empty(self.num_states, np.int8), np.zeros(self.num_states + 1, np.int64)
        write_states(self.arrays, hand, offsets, actions := np.empty(num_actions, np.int16))
        return vars(self).setdefault("hand", hand), vars(self).setdefault("offsets", offsets), actions

    @cached_property
    def _answers(self) -> tuple[Array, Array, Array]:
        """The states where Dark answers, and each one's true and false sequence. A forced answer has one for both."""
        questions = self.graph.nodes["question"][self._public["node"]][self.public_state]
        states = np.flatnonzero(questions != NONE)
        is_yes = TRUE_ANSWERS[self.hand[states], questions[states]]
        no, yes = self.offsets[states], self.offsets[states + 1] - 1
        return states, np.where(is_yes, yes, no), np.where(is_yes, no, yes)

    @cached_property
    def _start_and_depth(self) -> tuple[Array, int]:
        depth, public = 0, len(self._public) - 1
        while public:
            depth, public = depth + 1, self._public["parent"][public]
        return scratch_games(self.game), depth


@kept_by_options(2)
def tree_of(game: DubhSolus) -> PublicTree:
    """Return a game's tree, or refuse one that is too large."""
    return PublicTree(game, build_graph(game))


@kernel_without_allocation
def _first_fault(offsets: Array, policy: Array) -> int:
    for state in range(len(offsets) - 1):
        total = least = 0.0
        for prob in policy[offsets[state] : offsets[state + 1]]:
            total, least = total + prob, min(least, prob)
        if least < 0 or not abs(total - 1) <= _SUM_TOLERANCE:
            return state
    return NONE


@kernel
def _keep_highest(offsets: Array, values: Array, mixes: bool) -> None:
    """Replace each state's values by a policy that takes the highest: evenly if it `mixes`, or else the first."""
    for state in range(len(offsets) - 1):
        own, count = values[offsets[state] : offsets[state + 1]], 0
        highest = own.max()
        for place in range(len(own)):
            own[place] = own[place] == highest and (mixes or not count)
            count += own[place] > 0
        own /= count


class TreeAgent(StatefulAgent):
    """Plays a policy of a public tree. An observation can fit several histories, so it remembers the last one."""

    has_probabilities = reads_opponent = True

    def __init__(self, tree: PublicTree, policy: Array, seed: int | None) -> None:
        super().__init__(tree.game, seed)
        self.tree, self.policy, self.blank_state = tree, policy, np.zeros(1)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy_sharing(self, self.policy, memo)

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        tree, weights, publics = self.tree, np.zeros(masks.shape), states[:, 0].astype(np.int64)
        given = tree.arrays, tree.new_scratch(), tree.offsets, self.policy, observations, publics, weights
        if not tree.game.under_rules(look_up)(*given):
            raise InputError(
                f"agent {self.name!r} has a policy only for the game that it was made for, and this position does not "
                "occur there. Load it with the options that are played"
            )
        return self.from_weights(weights, masks, keys), publics[:, None].astype(np.float64)
