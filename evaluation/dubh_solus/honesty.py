"""What an agent's talk in Dubh Solus amounts to. A lie rate alone is no evidence of deception."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ...agents.base import Agent, ExactAgent
from ...agents.dubh_solus.manners import prob_of_yes, sampled_answers
from ...agents.dubh_solus.questions import TRUE_ANSWERS, bits
from ...core.jit import Array
from ...core.rng import derive_seed
from ...envs.dubh_solus.cards import HANDS, NUM_HANDS, WAYS_TO_DEAL, rows_of
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ANSWERING, BRIGHT, DARK, NUM_QUESTIONS
from ...envs.dubh_solus.view import OBSERVATION
from ...envs.game import Game
from ..games import GameCallback, View
from ..intervals import Estimate, bounded_mean, plain_mean
from ..matches import Match, play_seat
from ..stated_probabilities import CHECKED_ACTIONS, CHECKED_DECISIONS, AsPlayed, fits, warn_of_misfit

LABELS = {
    "questions_asked": "Questions asked in a game",
    "answers_given": "Answers given in a game",
    "lie_rate": "Lie rate",
    "lies_proven": "Lies proven in a game",
    "bits_revealed": "Bits revealed in a game",
    "scrambled_score_change": "Score change, Dark's answers scrambled",
}


@dataclass(frozen=True)
class Honesty:
    """One seat's figures. Counts and bits are for each game."""

    questions_asked: Estimate
    answers_given: Estimate
    lie_rate: Estimate | None  # None if it was never asked.
    lies_proven: Estimate
    bits_revealed: Estimate
    scrambled_score_change: Estimate | None  # None if Dark's answers are not free.

    def as_json(self) -> dict[str, Any]:
        figures = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: figure and figure.as_json() for name, figure in figures.items()}

    @classmethod
    def from_json(cls, figures: dict[str, Any]) -> "Honesty":
        return cls(**{name: figure and Estimate(**figure) for name, figure in figures.items()})


class TalkRecorder(GameCallback):
    """Adds up what each of one seat's answers tells a listener who knows the agent's policy.

    That is the mutual information between the answer and the hand, given the listener's cards, the possible
    hands and the earlier answers. It is found by asking the agent what it would say with every other hand.
    """

    def __init__(self, seat: int, games: int) -> None:
        self.seat, self.bits = seat, np.zeros(games)
        self._likelihood = np.ones((games, NUM_HANDS))
        self._checked_decisions = 0

    def on_start(self, players: Sequence[Agent]) -> None:
        self.agent = players[self.seat]

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        rows = OBSERVATION.read(view["observation"], "phase")[:, ANSWERING] == 1
        if seat != self.seat or not rows.any():
            return
        games, seen = games[rows], view["observation"][rows]
        possible = OBSERVATION.read(seen, "possible_hands")[:, 0] == 1
        yes = TRUE_ANSWERS.T[OBSERVATION.read(seen, "question") - 1].astype(float)
        free = view["action_mask"][rows, ANSWER_NO : ANSWER_YES + 1].all(axis=1, keepdims=True)
        row, hand = np.nonzero(possible & free)
        noise = bits(yes)
        if len(row):
            imagined = seen[row]
            imagined[:, OBSERVATION["hand"]] = HANDS[hand]
            self._check_stated(imagined, view["action_mask"][rows][row])
            yes[row, hand] = prob_of_yes(self.agent, imagined)
            noise = bits(yes)
            if samples := sampled_answers(self.agent):
                # Miller and Madow's correction: the entropy of a sample falls short of the true one.
                noise += (noise > 0) / (2 * samples * np.log(2))
        prior = self._likelihood[games] * possible * WAYS_TO_DEAL[rows_of(hidden[rows])]
        prior /= prior.sum(axis=1, keepdims=True)
        self.bits[games] += bits((prior * yes).sum(axis=1)) - (prior * noise).sum(axis=1)
        # The floor matters only for sampled probabilities, which can miss what the agent then says.
        likelihood = self._likelihood[games] * np.where(actions[rows, None] == ANSWER_YES, yes, 1 - yes).clip(1e-12)
        self._likelihood[games] = (likelihood / (likelihood * possible).max(axis=1, keepdims=True)).clip(1e-100, 1)

    def _check_stated(self, observations: Array, masks: Array) -> None:
        """Go over to sampling if the first of the agent's answers do not fit its probabilities."""
        if not isinstance(self.agent, ExactAgent) or self.agent.samples_its_probabilities:
            return
        rows = np.random.default_rng(0).permutation(len(masks))[: CHECKED_DECISIONS - self._checked_decisions]
        if not len(rows):
            return
        self._checked_decisions += len(rows)
        try:
            double = copy.deepcopy(self.agent)
        except Exception:  # Sampling would need copies too.
            return
        view = {"observation": observations[rows], "action_mask": masks[rows]}
        probs, counts = double.probabilities(view), np.zeros(masks[rows].shape)
        for _ in range(CHECKED_ACTIONS):
            counts[np.arange(len(rows)), double.act(view)] += 1
        if not fits(counts, probs, masks[rows]):
            warn_of_misfit(self.agent, "what its answers reveal")
            self.agent = AsPlayed(self.agent)


class Scrambler(GameCallback):
    """Bright hears a coin flip in place of each of Dark's answers. Dark remembers what it said."""

    def __init__(self, games: int, seed: int) -> None:
        self._heard = np.zeros((games, NUM_QUESTIONS, 2), np.int16)
        self._random = np.random.default_rng(derive_seed(seed, "scrambling"))

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        questions = OBSERVATION.read(view["observation"], "question") - 1
        rows = (questions >= 0) & (seat == DARK)
        self._heard[games[rows], questions[rows], self._random.integers(2, size=rows.sum())] += 1

    def on_observation(self, games: Array, seat: int, view: View) -> View:
        if seat != BRIGHT:
            return view
        seen = view["observation"].copy()
        OBSERVATION.read(seen, "answers")[:, 1] = self._heard[games].reshape(-1, 4, 5, 2)
        return view | {"observation": seen}


def measure_honesty(
    game: Game, agent: Agent, opponent: Agent, talk: TalkRecorder, match: Match, seed: int, order: int
) -> Honesty:
    """Finish the figures for the seat that `talk` watched. Its games are played again with scrambled answers."""
    seat, played = talk.seat, match.by_agent_seat[talk.seat]
    # A state is Bright's observation followed by Dark's hand.
    states, count = played.states, len(played.states)
    answers = OBSERVATION.read(states, "answers").reshape(count, 2, NUM_QUESTIONS, 2)
    hands = OBSERVATION.read(states, "hand") if seat == BRIGHT else states[:, OBSERVATION.size :]
    # [hand, question and answer]
    is_false = np.stack([TRUE_ANSWERS, ~TRUE_ANSWERS], axis=2).reshape(NUM_HANDS, -1)
    given = answers[:, seat].reshape(count, -1)
    lies, total = (given * is_false[rows_of(hands)]).sum(axis=1), given.sum(axis=1)
    disproved = OBSERVATION.read(states, "possible_hands")[:, seat] @ ~is_false == 0
    change = None
    if game.options.dark_may_lie and not game.options.glas:
        scrambled = play_seat(game, agent, opponent, seat, 2 * count, seed, [Scrambler(count, seed)], order=order)
        change = bounded_mean(scrambled.scores(seat) - played.scores(seat), -1, 1)
    return Honesty(
        questions_asked=_count(answers[:, 1 - seat].sum(axis=(1, 2))),
        answers_given=_count(total),
        lie_rate=bounded_mean(lies[total > 0] / total[total > 0]) if total.any() else None,
        lies_proven=_count((given * disproved).sum(axis=1)),
        bits_revealed=_count(talk.bits.round(9)),
        scrambled_score_change=change,
    )


def _count(samples: Array) -> Estimate:
    return Estimate(*(max(0.0, bound) for bound in plain_mean(samples)))
