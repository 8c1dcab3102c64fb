"""What a player can work out about the opposing hand, from the observation alone."""

from typing import Any

import numpy as np

from ...core.errors import InputError, from_0_to_1
from ...core.intrinsics import contains, finder, lowest
from ...core.jit import Array, clear, inlined_rule, kernel, rule
from .cards import ALL_HANDS, HAND_INDEX, HAND_SIZE, HANDS, NUM_HANDS, WAYS_TO_DEAL, hands_saying
from .record import NUM_QUESTIONS
from .view import AT, OBSERVATION

# Even full trust leaves a lie some probability, so that the true hand is never ruled out.
_LEAST_ODDS_OF_A_LIE, _MOST_LIES_COUNTED = 1e-9, 30
_OPPOSING_HANDS, _OPPOSING_ANSWERS = AT.possible_hands + NUM_HANDS, AT.answers + 2 * NUM_QUESTIONS
_SUIT_COUNTS = (np.arange(4) * (HAND_SIZE + 1) + HANDS).astype(np.uint8)  # [hand, suit]: its place in a suit belief.
_hands_above, _answers_above = finder(NUM_HANDS), finder(2 * NUM_QUESTIONS)


def belief(observation: Any, trust: float = 0.0) -> Array:
    """Compute the probability of each row of `HANDS` being the opponent's: the deck's odds over the possible hands.

    Args:
        observation: A raw observation or a view, with or without a leading batch axis.
        trust: The probability that any one free answer of Dark's was given honestly rather than by the toss of a coin.
            Even 1 does not rule out a lie.

    Returns:
        `(56,)`, or `(games, 56)` for a batch.
    """
    rows = OBSERVATION.rows(observation)
    if not OBSERVATION.read(rows, "possible_hands")[:, 1].any(axis=1).all():
        raise InputError("the observation leaves the opponent no possible hand")
    probs = np.empty((len(rows), NUM_HANDS))
    _write_beliefs(rows, from_0_to_1("trust", trust), probs)
    return OBSERVATION.shaped_like(observation, probs)


def proven_lies(observation: Any) -> Array:
    """Count the opponent's answers that are false for every possible hand.

    Args:
        observation: A raw observation or a view, with or without a leading batch axis.

    Returns:
        `(4, 5, 2)`, after any batch axis. For the question of at least `n` cards, the axes are its suit, `n - 1`, and
        the answer no or yes.
    """
    rows = OBSERVATION.rows(observation)
    lies = np.zeros((len(rows), 2 * NUM_QUESTIONS), np.int64)
    _write_proven_lies(rows, lies)
    return OBSERVATION.shaped_like(observation, lies.reshape(-1, 4, 5, 2))


@kernel
def _write_beliefs(observations: Array, trust: float, probs: Array) -> None:
    for index in range(len(observations)):
        write_belief(observations[index], trust, probs[index])


@kernel
def _write_proven_lies(observations: Array, lies: Array) -> None:
    for index in range(len(observations)):
        possible = _possible(observations[index])
        for answer in range(2 * NUM_QUESTIONS):
            lies[index, answer] = _times_disproved(observations[index], possible, answer)


@rule
def own_hand(seen: Array) -> int:
    return HAND_INDEX[seen[AT.hand], seen[AT.hand + 1], seen[AT.hand + 2]]


@rule
def _possible(seen: Array) -> int:
    return _hands_above(seen[_OPPOSING_HANDS:], 0)


@rule
def answers_given(seen: Array, place: int) -> int:
    """The set of those that the player (0) or its opponent (1) has given, each as 2 * question + yes."""
    return _answers_above(seen[AT.answers + place * 2 * NUM_QUESTIONS :], 0)


@rule
def likeliest_hand(seen: Array) -> int:
    ways, unchecked, likeliest, most = WAYS_TO_DEAL[own_hand(seen)], _possible(seen), 0, 0.0
    while unchecked:
        hand = lowest(unchecked)
        unchecked &= unchecked - 1
        if ways[hand] > most:
            likeliest, most = hand, ways[hand]
    return likeliest


@rule
def _times_disproved(seen: Array, possible: int, answer: int) -> int:
    given = seen[_OPPOSING_ANSWERS + answer]
    return given if given and not hands_saying(answer // 2, answer % 2 == 1) & possible else 0


@rule
def count_proven_lies(seen: Array) -> int:
    possible, unchecked, total = _possible(seen), answers_given(seen, 1), 0
    while unchecked:
        total += _times_disproved(seen, possible, lowest(unchecked))
        unchecked &= unchecked - 1
    return total


@rule
def does_trust_matter(seen: Array) -> bool:
    """Whether some answer of the opponent's is true for one possible hand and false for another."""
    possible, unchecked, matters = _possible(seen), answers_given(seen, 1), False
    while unchecked:
        saying_yes = hands_saying(lowest(unchecked) // 2, True)
        matters |= (possible & saying_yes != 0) & (possible & ~saying_yes != 0)
        unchecked &= unchecked - 1
    return matters


@rule
def write_belief(seen: Array, trust: float, probs: Array) -> None:
    clear(probs)
    _, total = _weigh_hands(seen, trust, probs)
    for hand in range(NUM_HANDS):
        probs[hand] /= total


@inlined_rule
def write_suit_belief(seen: Array, trust: float, weights: Array, out: Array) -> None:
    """Add to `out`, which is [suit, count] flattened, the probability of each. `weights` is room for one by hand."""
    hands, total = _weigh_hands(seen, trust, weights)
    while hands:
        hand = lowest(hands)
        hands &= hands - 1
        prob = weights[hand] / total
        for suit in range(4):
            out[_SUIT_COUNTS[hand, suit]] += prob


@inlined_rule
def _weigh_hands(seen: Array, trust: float, weights: Array) -> tuple[int, float]:
    """Write the weights of the possible hands alone. Returns that set, and their sum."""
    possible = unweighed = _possible(seen)
    if not possible:  # No game gives such an observation.
        for hand in range(NUM_HANDS):
            weights[hand] = 1
        return ALL_HANDS, float(NUM_HANDS)
    odds_of_a_lie = max((1 - trust) / (1 + trust), _LEAST_ODDS_OF_A_LIE)
    fewest = _count_lies(seen, possible, weights) if trust > 0 else 0.0
    ways, total = WAYS_TO_DEAL[own_hand(seen)], 0.0
    while unweighed:
        hand = lowest(unweighed)
        unweighed &= unweighed - 1
        lies = int(min(weights[hand] - fewest, _MOST_LIES_COUNTED)) if trust > 0 else 0
        weights[hand] = _power(odds_of_a_lie, lies) * ways[hand]
        total += weights[hand]
    return possible, total


@inlined_rule
def _power(base: float, exponent: int) -> float:
    """Raise to a power below 32, without the branches of `**`."""
    result = 1.0
    for bit in range(5):
        result, base = result * (base if contains(exponent, bit) else 1.0), base * base
    return result


@rule
def _count_lies(seen: Array, possible: int, lies: Array) -> float:
    """Write the lies that each possible hand implies, and return the fewest. Forced answers are true for them all."""
    clear(lies)
    unchecked, fewest = answers_given(seen, 1), np.inf
    while unchecked:
        answer = lowest(unchecked)
        unchecked &= unchecked - 1
        lying = possible & ~hands_saying(answer // 2, answer % 2 == 1)
        times = np.float64(seen[_OPPOSING_ANSWERS + answer])
        for hand in range(NUM_HANDS):
            lies[hand] += times if contains(lying, hand) else 0.0
    while possible:
        fewest = min(fewest, lies[lowest(possible)])
        possible &= possible - 1
    return fewest
