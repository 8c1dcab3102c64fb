"""Choosing the question that tells the most."""

import numpy as np
from scipy.special import entr

from ...core.jit import Array
from ...envs.dubh_solus.beliefs import belief
from ...envs.dubh_solus.cards import HAND_SIZE, HANDS
from ...envs.dubh_solus.record import ANSWER_NO, ASK

# [hand, question]: whether the true answer is yes
TRUE_ANSWERS = (HANDS[:, :, None] > np.arange(HAND_SIZE)).reshape(len(HANDS), -1)
NO_QUESTION = -1
_LEAST_BITS = 0.01


def bits(prob_of_yes: Array) -> Array:
    """The entropy of an answer."""
    prob = np.clip(prob_of_yes, 0, 1)
    return (entr(prob) + entr(1 - prob)) / np.log(2)


def best_questions(observations: Array, masks: Array, beliefs: Array | None = None) -> Array:
    """For each row, the action whose true answer is least predictable, or NO_QUESTION if none is worth asking.

    Without `beliefs`, earlier answers are taken at their word, so that no question is wasted on what has been claimed.
    """
    actions = np.full(len(masks), NO_QUESTION)
    rows = np.flatnonzero(masks[:, ASK:ANSWER_NO].any(axis=1))
    if len(rows):
        probs = belief(observations[rows], trust=1) if beliefs is None else beliefs[rows]
        # Rounded, so that the order of sums cannot choose between equally good questions.
        worth = bits(probs @ TRUE_ANSWERS).round(9) * masks[rows, ASK:ANSWER_NO]
        actions[rows] = np.where(worth.max(axis=1) > _LEAST_BITS, ASK + worth.argmax(axis=1), NO_QUESTION)
    return actions
