"""Talk modifiers: ways of answering, listening and asking, which combine with any move policy."""

from functools import cached_property
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.jit import Array
from ...core.rng import branches
from ...envs.dubh_solus.beliefs import proven_lies
from ...envs.dubh_solus.cards import HANDS, WAYS_TO_DEAL, rows_of
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, BRIGHT, DARK, FARMER, NUM_QUESTIONS, SPIRIT
from ...envs.dubh_solus.view import OBSERVATION
from ..base import Agent, StatefulAgent, decide_in
from ..sampling import sample
from .search import NO_QUESTION, TRUE_ANSWERS, ScriptedTalkSearcher, best_questions

MANNERS = {
    "answers": {
        "honest": "Always answers truthfully.",
        "always_false": "Lies whenever it may.",
        "coin_flip": "Answers at random whenever it may.",
        "bluffer": "Answers for one invented hand, far from its own, that fits the deal and all of its moves.",
    },
    "listens": {
        "credulous": "Takes the opponent to hold a hand that makes the fewest of its answers false.",
        "contrary": "Takes the opponent to hold a hand that makes the most of its answers false.",
        "ignoring": "Does not hear answers that may be lies.",
        "wary": "Credulous until a lie is proven, and ignoring from then on.",
    },
    "asks": {"curious": "Asks the questions that tell it most.", "silent": "Never asks."},
}


def _bluff_ranks(game: Any, spirits_ignore_cards: bool) -> Array:
    """Rank each [hand, invented hand] by their distance, or as -1 unless each of Dark's kinds can go as far."""
    may_move = game.army[DARK] > 0
    may_move[FARMER:] |= game.army[BRIGHT, FARMER:] > 0  # They may be turned.
    may_move[SPIRIT] &= not spirits_ignore_cards
    ranges, answers = np.where(HANDS == 0, np.inf, HANDS)[:, may_move], TRUE_ANSWERS[:, game.allowed_questions]
    covers = (ranges[None] >= ranges[:, None]).all(axis=2)
    false_answers = (answers[None] != answers[:, None]).sum(axis=2)
    plausibility = WAYS_TO_DEAL / (WAYS_TO_DEAL.max() + 1)
    return np.where(covers, false_answers + plausibility, -1)


def hears_free_answers(observations: Array) -> Array:
    seat, glas, may_lie = (OBSERVATION.read(observations, name) for name in ("seat", "glas", "dark_may_lie"))
    return (seat == 0) & (glas == 0) & (may_lie == 1)


def as_heard(observations: Array, listens: str | None) -> Array:
    """Return the observations as a listener of this kind takes them to be. Any agent can act on those."""
    if listens is None:
        return observations
    heard, free = observations.copy(), hears_free_answers(observations)
    answers, possible = OBSERVATION.read(heard, "answers")[:, 1], OBSERVATION.read(heard, "possible_hands")[:, 1]
    trusting = free & (listens != "ignoring")
    if listens == "wary":
        trusting &= ~proven_lies(observations).any(axis=(1, 2, 3))
    said_no, said_yes = answers.reshape(-1, NUM_QUESTIONS, 2).transpose(2, 0, 1).astype(float)
    if listens == "contrary":
        said_no, said_yes = said_yes, said_no
    lies = np.where(possible, said_no @ TRUE_ANSWERS.T + said_yes @ ~TRUE_ANSWERS.T, np.inf)
    possible[trusting] = (lies == lies.min(axis=1, keepdims=True))[trusting]
    answers[free & ~trusting] = 0
    if listens == "contrary":
        answers[free] = answers[free, ..., ::-1]
    return heard


class MannersWrapper(StatefulAgent):
    """An agent under talk modifiers, which decide some of its talk. One with a state still sees every decision."""

    def __init__(
        self, mover: Agent, seed: int | None, answers: str | None, listens: str | None, asks: str | None
    ) -> None:
        super().__init__(mover.game, seed, [mover])
        self.mover, self.answers, self.listens, self.asks = mover, answers, listens, asks

    @property
    def unwrapped(self) -> object:
        return self.mover.unwrapped

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        talk, states = self._talk(observations, masks), states.copy()
        left = np.asarray(~talk.any(axis=1))
        results = talk if keys is None else sample(talk, branches(keys, 1))
        if (rows := left | self.mover.needs_every_decision).any():
            heard, offered = as_heard(observations, self.listens), without_questions(masks) if self.asks else masks
            results[left] = decide_in(self.mover, rows, heard, offered, states, keys)[left[rows]]
        return results, states

    def prob_of_yes(self, observations: Array) -> Array | None:
        if self.answers is None:
            return prob_of_yes(self.mover, as_heard(observations, self.listens))
        if self.answers == "coin_flip":
            return np.full(len(observations), 0.5)
        hands = rows_of(OBSERVATION.read(observations, "hand"))
        if self.answers == "bluffer":
            hands = self._invented_hands(observations, hands)
        truth = TRUE_ANSWERS[hands, OBSERVATION.read(observations, "question") - 1]
        return (truth != (self.answers == "always_false")).astype(float)

    @cached_property
    def _bluffs(self) -> Array:
        return np.array([_bluff_ranks(self.game, False), _bluff_ranks(self.game, True)])

    def _invented_hands(self, observations: Array, hands: Array) -> Array:
        """Return the best bluff among the player's own possible hands, which is how the deal shows.

        No move rules it out, so it is the same all game, unless a pass shows that no piece could go further.
        """
        ranks = self._bluffs[OBSERVATION.read(observations, "spirits_ignore_cards"), hands]
        return np.where(OBSERVATION.read(observations, "possible_hands")[:, 0], ranks, -1).argmax(axis=1)

    def _talk(self, observations: Array, masks: Array) -> Array:
        """Return probabilities in the rows that the modifiers settle, and zeros in those left to the agent."""
        probs = np.zeros(masks.shape)
        if self.answers is not None:
            free = masks[:, ANSWER_NO : ANSWER_YES + 1].all(axis=1)
            yes = np.asarray(self.prob_of_yes(observations[free]))
            probs[free, ANSWER_NO], probs[free, ANSWER_YES] = 1 - yes, yes
        if self.asks == "curious":
            questions = best_questions(observations, masks)
            probs[questions != NO_QUESTION, questions[questions != NO_QUESTION]] = 1
        return probs


def without_questions(masks: Array) -> Array:
    """Return the masks with no questions, except where a caller has left nothing else."""
    offered = masks.copy()
    offered[:, ASK:ANSWER_NO] = 0
    return np.where(offered.any(axis=1, keepdims=True), offered, masks)


def reads_opponent(agent: Agent) -> bool:
    return getattr(agent.unwrapped, "reads_opponent", False) is True


def with_manners(mover: Agent, manners: list[str], seed: int | None) -> Agent:
    if not mover.game.has_questions:
        raise InputError(f"the talk modifier {manners[0]!r} is for Dubh Solus: {mover.game.title} has no questions")
    chosen: dict[str, str | None] = {}
    for aspect, group in MANNERS.items():
        given = [manner for manner in manners if manner in group]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} cannot be combined: choose one of {', '.join(group)}")
        chosen[aspect] = given[0] if given else None
    if chosen["listens"] and reads_opponent(mover):
        raise InputError("an agent that reads its opponent, as nash and reads= do, takes no listening modifier")
    if isinstance(mover, ScriptedTalkSearcher):
        # It would otherwise repeat the questions whose answers it has been made to forget.
        chosen["asks"] = chosen["asks"] or "curious"
    agent = MannersWrapper(mover, seed, **chosen)
    agent.name = "+".join([mover.name, *manners])
    return agent


def prob_of_yes(agent: Agent, observations: Array) -> Array | None:
    """Return the probability of a yes where it is free to lie, or None unless the observation alone settles that."""
    return agent.prob_of_yes(observations) if hasattr(agent, "prob_of_yes") else None
