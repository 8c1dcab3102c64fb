"""Ways of answering, listening and asking, which combine with any mover."""

import copy

import numpy as np

from ...core.errors import AgentError, InputError
from ...core.jit import Array
from ...core.rng import branches
from ...envs.dubh_solus.beliefs import proven_lies
from ...envs.dubh_solus.cards import HANDS, WAYS_TO_DEAL, rows_of
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, NUM_ACTIONS, NUM_QUESTIONS, SPIRIT
from ...envs.dubh_solus.view import OBSERVATION
from ..base import Agent, ExactAgent
from ..sampling import sample
from ..user_agents import RowError
from .questions import NO_QUESTION, TRUE_ANSWERS, best_questions
from .search import Searcher

MANNERS = {
    "answers": {
        "honest": "Always answers truthfully.",
        "always_false": "Lies whenever it may.",
        "coin_flip": "Answers at random whenever it may.",
        "bluffer": "Answers for one invented hand, far from its own, that fits the deal and all of its moves.",
    },
    "listens": {
        "credulous": "Takes the opponent to hold a hand that makes the fewest of its answers false.",
        "ignoring": "Does not hear answers that may be lies.",
        "wary": "Credulous until a lie is proven, and ignoring from then on.",
    },
    "asks": {"curious": "Asks the questions that tell it most.", "silent": "Never asks."},
}
_SAMPLED_ANSWERS = 16


def _bluff_ranks(spirits_ignore_cards: bool) -> Array:
    """[hand, invented hand]: higher for one further from it, and -1 unless every kind can go at least as far."""
    ranges = np.where(HANDS == 0, np.inf, HANDS)
    if spirits_ignore_cards:
        ranges[:, SPIRIT] = np.inf
    covers = (ranges[None] >= ranges[:, None]).all(axis=2)
    false_answers = (TRUE_ANSWERS[None] != TRUE_ANSWERS[:, None]).sum(axis=2)
    plausibility = WAYS_TO_DEAL / (WAYS_TO_DEAL.max() + 1)
    return np.where(covers, false_answers + plausibility, -1)


_BLUFF_RANKS = np.array([_bluff_ranks(False), _bluff_ranks(True)])


def _invented_hands(observations: Array, hands: Array) -> Array:
    """The best bluff among the player's own possible hands, which is how the deal shows.

    No move rules it out, so it is the same all game, unless a pass shows that no piece could go further.
    """
    ranks = _BLUFF_RANKS[OBSERVATION.read(observations, "spirits_ignore_cards"), hands]
    return np.where(OBSERVATION.read(observations, "possible_hands")[:, 0], ranks, -1).argmax(axis=1)


def hears_free_answers(observations: Array) -> Array:
    seat, glas, may_lie = (OBSERVATION.read(observations, name) for name in ("seat", "glas", "dark_may_lie"))
    return (seat == 0) & (glas == 0) & (may_lie == 1)


def _as_heard(observations: Array, listens: str | None) -> Array:
    """The observations as a listener of this kind takes them to be. Any mover can act on those."""
    if listens is None:
        return observations
    heard, free = observations.copy(), hears_free_answers(observations)
    answers, possible = OBSERVATION.read(heard, "answers")[:, 1], OBSERVATION.read(heard, "possible_hands")[:, 1]
    trusting = free & (listens != "ignoring")
    if listens == "wary":
        trusting &= ~proven_lies(observations).any(axis=(1, 2, 3))
    said_no, said_yes = answers.reshape(-1, NUM_QUESTIONS, 2).transpose(2, 0, 1).astype(float)
    lies = np.where(possible, said_no @ TRUE_ANSWERS.T + said_yes @ ~TRUE_ANSWERS.T, np.inf)
    possible[trusting] = (lies == lies.min(axis=1, keepdims=True))[trusting]
    answers[free & ~trusting] = 0
    return heard


class MannersWrapper(Agent):
    """A mover, with some of its talking and listening decided for it."""

    def __init__(
        self, mover: Agent, seed: int | None, answers: str | None, listens: str | None, asks: str | None
    ) -> None:
        super().__init__(mover.game, seed)
        self.mover, self.answers, self.listens, self.asks = mover, answers, listens, asks
        self.one_game_at_a_time, self.is_kept_by_factory = mover.one_game_at_a_time, mover.is_kept_by_factory

    @property
    def unwrapped(self) -> object:
        return self.mover.unwrapped

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.mover.reset(seed)

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        talk, rows, offered = self._talk(observations, masks)
        actions = sample(talk, branches(keys, 1))
        if rows.any():
            heard = _as_heard(observations[rows], self.listens)
            try:
                actions[rows] = self.mover.choose(heard, offered, keys[rows])
            except RowError as error:
                if error.observation is not None:  # The caller knows it only as it was before listening.
                    error.observation = observations[rows][(heard == error.observation).all(axis=1).argmax()]
                raise
        return actions

    def prob_of_yes(self, observations: Array) -> Array:
        if self.answers is None:
            return prob_of_yes(self.mover, _as_heard(observations, self.listens))
        if self.answers == "coin_flip":
            return np.full(len(observations), 0.5)
        hands = rows_of(OBSERVATION.read(observations, "hand"))
        if self.answers == "bluffer":
            hands = _invented_hands(observations, hands)
        truth = TRUE_ANSWERS[hands, OBSERVATION.read(observations, "question") - 1]
        return (truth != (self.answers == "always_false")).astype(float)

    def _talk(self, observations: Array, masks: Array) -> tuple[Array, Array, Array]:
        """Weights for the rows that the manners settle, then the rows left to the mover and its masks there."""
        weights, offered = np.zeros(masks.shape), masks.copy()
        if self.answers is not None:
            free = masks[:, ANSWER_NO : ANSWER_YES + 1].all(axis=1)
            yes = self.prob_of_yes(observations[free])
            weights[free, ANSWER_NO], weights[free, ANSWER_YES] = 1 - yes, yes
        if self.asks == "curious":
            questions = best_questions(observations, masks)
            weights[questions != NO_QUESTION, questions[questions != NO_QUESTION]] = 1
        if self.asks is not None:
            offered[:, ASK:ANSWER_NO] = 0
        rows = np.asarray(~weights.any(axis=1))
        return weights, rows, offered[rows]


class ExactMannersWrapper(MannersWrapper, ExactAgent):
    mover: ExactAgent

    @property
    def samples_its_probabilities(self) -> bool:
        return self.mover.samples_its_probabilities

    def weigh(self, observations: Array, masks: Array) -> Array:
        weights, rows, offered = self._talk(observations, masks)
        if rows.any():
            view = {"observation": _as_heard(observations[rows], self.listens), "action_mask": offered}
            weights[rows] = self.mover.probabilities(view)
        return weights


def with_manners(mover: Agent, manners: list[str], seed: int | None) -> Agent:
    if not mover.game.has_questions:
        raise InputError(f"manners such as {manners[0]!r} belong to Dubh Solus: {mover.game.title} has no questions")
    chosen: dict[str, str | None] = {}
    for aspect, group in MANNERS.items():
        given = [manner for manner in manners if manner in group]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} cannot be combined: choose one of {', '.join(group)}")
        chosen[aspect] = given[0] if given else None
    if isinstance(mover, Searcher):
        # It would otherwise repeat the questions whose answers it has been made to forget.
        chosen["asks"] = chosen["asks"] or "curious"
    agent = (ExactMannersWrapper if isinstance(mover, ExactAgent) else MannersWrapper)(mover, seed, **chosen)
    agent.name = "+".join([mover.name, *manners])
    return agent


def prob_of_yes(agent: Agent, observations: Array) -> Array:
    """The probability that an agent that is free to lie says yes to the pending question."""
    if hasattr(agent, "prob_of_yes"):
        return np.asarray(agent.prob_of_yes(observations))
    masks = np.zeros((len(observations), NUM_ACTIONS), np.int8)
    masks[:, ANSWER_NO : ANSWER_YES + 1] = 1
    view = {"observation": observations, "action_mask": masks}
    # These are imagined positions, which must not enter the memory or the random stream of a playing agent.
    double = agent if isinstance(agent, ExactAgent) and not agent.one_game_at_a_time else _copy(agent)
    if isinstance(double, ExactAgent):
        return double.probabilities(view)[:, ANSWER_YES]
    return np.mean([double.act(view) == ANSWER_YES for _ in range(_SAMPLED_ANSWERS)], axis=0)


def _copy(agent: Agent) -> Agent:
    try:
        return copy.deepcopy(agent)
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise AgentError(
            f"honesty is measured on copies, but agent {agent.name!r} cannot be copied: {reason}"
        ) from error


def sampled_answers(agent: Agent) -> int | None:
    """How many samples `prob_of_yes` rests on for this agent. None means that it is exact."""
    if isinstance(agent, MannersWrapper):
        return None if agent.answers else sampled_answers(agent.mover)
    return None if isinstance(agent, ExactAgent | Searcher) else _SAMPLED_ANSWERS
