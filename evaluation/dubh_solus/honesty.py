"""What an agent's talk in Dubh Solus amounts to. A lie rate alone is no evidence of deception."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...agents.base import Agent
from ...agents.dubh_solus.inference import probs_of_actions, views_with_hands
from ...agents.dubh_solus.manners import prob_of_yes
from ...agents.dubh_solus.search import TRUE_ANSWERS, bits
from ...agents.dubh_solus.talk import network_of
from ...agents.faults import is_forfeit, raise_unless_forfeit
from ...agents.imagined_play import ImaginedPlay
from ...agents.states import CopyError
from ...core.errors import AgentError
from ...core.jit import Array
from ...core.rng import branches, derive_seed, stream
from ...core.tables import Part, Table, Tabular
from ...envs.dubh_solus.cards import NUM_HANDS, WAYS_TO_DEAL, rows_of
from ...envs.dubh_solus.game import DubhSolus
from ...envs.dubh_solus.record import ANSWER_YES, ANSWERING, BRIGHT, DARK, NUM_QUESTIONS
from ...envs.dubh_solus.view import OBSERVATION
from ..games import GameCallback, View
from ..intervals import Estimate, bounded_mean, plain_mean
from ..matches import Match
from ..pairings import Player, play_half
from .leaks import fixed_if, hand_entropy

MOST_GAMES_OF_COPIES = 100  # Each takes hundreds of copies of an agent that keeps its memory to itself.
LABELS = {
    "questions_asked": "Questions asked in a game",
    "answers_given": "Answers given in a game",
    "lie_rate": "Lie rate",
    "lies_proven": "Lies proven in a game",
    "bits_revealed": "Bits revealed, answers alone",
    "scrambled_score_change": "Score change, Dark's answers scrambled",
}


@dataclass(frozen=True, repr=False)
class Honesty(Tabular):
    """What an agent's talk shows in one seat. Counts and bits are for each game.

    A figure that the rules fix, such as Bright's lie rate, has an interval of no width.

    Attributes:
        questions_asked: By the agent.
        answers_given: By the agent.
        lie_rate: The false share of a game's answers, over the games with any. None if it was never asked.
        lies_proven: Answers that, by the end, are false for every possible hand.
        bits_revealed: What its answers tell a listener who knows its way of answering, but not its way of moving.
        scrambled_score_change: Its score when Bright hears coin flips in place of Dark's answers, minus its usual score
            on the same deals. None if Dark's answers are not free.
    """

    questions_asked: Estimate
    answers_given: Estimate
    lie_rate: Estimate | None
    lies_proven: Estimate
    bits_revealed: Estimate
    scrambled_score_change: Estimate | None

    def display(self) -> Iterator[Part]:
        """Yield what it shows at the prompt and in a notebook."""
        yield Table(
            ["Honesty", "Mean [95% interval]"], [[label, getattr(self, key) or "-"] for key, label in LABELS.items()]
        )

    def as_json(self) -> dict[str, Any]:
        """Return the figures as a dict for JSON."""
        return {name: figure and figure.as_json() for name, figure in vars(self).items()}

    @classmethod
    def from_json(cls, figures: dict[str, Any], game: DubhSolus, seat: int) -> "Honesty":
        """Read what `as_json` gave for this seat of this game."""
        stored = cls(**{name: figure and Estimate(**figure) for name, figure in figures.items()})
        return _with_fixed_figures(stored, game, seat)


def _with_fixed_figures(measured: Honesty, game: DubhSolus, seat: int) -> Honesty:
    """Drop the interval of each figure that the rules hold at 0."""
    is_never_asked, is_truthful = not game.most_questions(1 - seat), seat != DARK or not game.options.allows_lies
    is_ruled_out = {
        "questions_asked": not game.most_questions(seat),
        "answers_given": is_never_asked,
        "lie_rate": is_truthful,
        "lies_proven": is_never_asked or is_truthful,
        "bits_revealed": is_never_asked,
        "scrambled_score_change": not game.most_questions(BRIGHT),
    }
    figures = {name: fixed_if(is_ruled_out[name], figure) for name, figure in vars(measured).items() if figure}
    return replace(measured, **figures)


class TalkRecorder(GameCallback):
    """Adds up what each of one seat's answers tells a listener who knows how the agent answers, but not how it moves.

    That is the mutual information between the answer and the hand, given the listener's cards, the possible
    hands and the earlier answers. The agent is asked what it would say with every other hand. If it has a memory,
    it is shown the whole game with that hand.
    """

    def __init__(self, game: DubhSolus, agent: Agent, seat: int, games: int, samples: int, seed: int) -> None:
        self._game = game  # As it is played, which the agent's own need not be.
        self._may_lie = seat == DARK and game.options.allows_lies
        self._model = ImaginedPlay(network_of(agent.in_seat(seat)), samples, "what its answers reveal")
        self.seat, self.bits, self._likelihood = seat, np.zeros(games), np.ones((games, NUM_HANDS))
        self._stream, self._decisions = stream(seed, "answers"), np.zeros(games, np.int64)
        # For each game in which an answer may yet come: each hand's memory, and the decisions that it has yet to see.
        self._memories: dict[int, Array] = {}
        self._unseen: dict[int, list[tuple[Array, int]]] = {}

    def on_batch(self) -> None:
        self._memories, self._unseen = {}, {}

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        if seat != self.seat:
            return
        is_legal = ~is_forfeit(view["action_mask"], actions)  # A forfeit says nothing.
        games, seen, hidden, actions = (each[is_legal] for each in (games, view["observation"], hidden, actions))
        if not len(games):
            return
        is_answer = OBSERVATION.read(seen, "phase")[:, ANSWERING] == 1
        if self._needs_history(seen):
            if self._model.agent.one_game_at_a_time:
                self.bits = self.bits[:MOST_GAMES_OF_COPIES]
                if games[0] >= MOST_GAMES_OF_COPIES:
                    return
            self._note(games, seen, actions, is_answer)
            self._catch_up(games[is_answer], seen[is_answer])
        if is_answer.any():
            self._weigh_answers(games[is_answer], seen[is_answer], hidden[is_answer], actions[is_answer])

    def _note(self, games: Array, seen: Array, actions: Array, is_answer: Array) -> None:
        may_be_asked = is_answer | (OBSERVATION.read(seen, "stops_left")[:, 1] > 0)
        for row, game in enumerate(games.tolist()):
            if not may_be_asked[row]:
                self._memories.pop(game, None)
                self._unseen.pop(game, None)
                continue
            unseen = self._unseen.setdefault(game, [])
            if not is_answer[row]:
                unseen.append((seen[row].copy(), actions[row]))

    def _catch_up(self, games: Array, seen: Array) -> None:
        """Show the agent the decisions that it has yet to see, with each hand that is still possible."""
        possible = OBSERVATION.read(seen, "possible_hands")[:, 0]
        while rows := [row for row, game in enumerate(games.tolist()) if self._unseen[game]]:
            earlier, actions = zip(*(self._unseen[game].pop(0) for game in games[rows].tolist()), strict=True)
            self._imagine(games[rows], np.array(earlier), np.array(actions), possible[rows], is_answer=False)

    def _needs_history(self, seen: Array) -> bool:
        return self._model.agent.has_memory and self._may_lie and prob_of_yes(self._model.agent, seen[:0]) is None

    def _weigh_answers(self, games: Array, seen: Array, hidden: Array, actions: Array) -> None:
        possible = OBSERVATION.read(seen, "possible_hands")[:, 0] == 1
        yes, said_yes = TRUE_ANSWERS.T[OBSERVATION.read(seen, "question") - 1].astype(float), actions == ANSWER_YES
        noise = np.zeros(yes.shape)
        if self._may_lie:
            said, is_sampled = self._imagine(games, seen, actions, possible, is_answer=True)
            yes[possible] = np.where(said_yes[possible.nonzero()[0]], said, 1 - said)
            # Miller and Madow's correction: the entropy of a sample falls short of the true one.
            noise[possible] = bits(said) + is_sampled * (bits(said) > 0) / (2 * self._model.samples * np.log(2))
        prior = self._likelihood[games] * possible * WAYS_TO_DEAL[rows_of(hidden)]
        prior /= prior.sum(axis=1, keepdims=True)
        self.bits[games] += bits((prior * yes).sum(axis=1)) - (prior * noise).sum(axis=1)
        # The floor matters only for sampled probabilities, which can miss what the agent then says.
        likelihood = self._likelihood[games] * np.where(said_yes[:, None], yes, 1 - yes).clip(1e-12)
        self._likelihood[games] = (likelihood / (likelihood * possible).max(axis=1, keepdims=True)).clip(1e-100, 1)

    def _imagine(
        self, games: Array, seen: Array, actions: Array, possible: Array, is_answer: bool
    ) -> tuple[Array, Array]:
        """Take the actions with each possible hand. For answers: their probabilities, and which were sampled."""
        model, (rows, hands) = self._model, possible.nonzero()
        self._decisions[games] += 1
        view = views_with_hands(self._game, seen[rows], hands)
        if (yes := prob_of_yes(model.agent, view["observation"])) is not None:
            return np.where(actions[rows] == ANSWER_YES, yes, 1 - yes), np.zeros(len(rows), bool)
        blank = model.new_memories(NUM_HANDS)
        # Those from before the model went over to sampling have only one particle.
        of_games = np.array(np.broadcast_arrays(*(self._memories.get(game, blank) for game in games.tolist())))
        keys = branches(branches(branches(self._stream, games), self._decisions[games])[rows], hands)
        memories, found = of_games[rows, hands], (np.empty(0), np.empty(0))
        try:
            if is_answer:
                found = probs_of_actions(model, view, actions[rows], memories, keys)
            else:
                model.follow(view, actions[rows], memories, keys)
        except AgentError as error:
            if isinstance(error, CopyError) or not model.states_probabilities:
                raise
            raise_unless_forfeit(model.agent, error)
            warnings.warn(f"what its answers reveal is estimated from what it plays: {error}", stacklevel=2)
            model.states_probabilities = False
            return self._imagine(games, seen, actions, possible, is_answer)
        if model.agent.has_memory:
            of_games[rows, hands] = memories
            self._memories |= dict(zip(games.tolist(), of_games, strict=True))
        return found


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
    game: DubhSolus, agent: Player, opponent: Player, talk: TalkRecorder, match: Match, seed: int, order: int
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
    if game.options.allows_lies:
        scrambled = played
        if game.most_questions(BRIGHT):
            scrambled = play_half(game, agent, opponent, seat, 2 * count, seed, [Scrambler(count, seed)], order=order)
        change = bounded_mean(scrambled.scores(seat) - played.scores(seat), -1, 1)
    most_answers = game.most_questions(1 - seat)
    measured = Honesty(
        questions_asked=plain_mean(answers[:, 1 - seat].sum(axis=(1, 2)), 0, game.most_questions(seat)),
        answers_given=plain_mean(total, 0, most_answers),
        lie_rate=bounded_mean(lies[total > 0] / total[total > 0]) if total.any() else None,
        lies_proven=plain_mean((given * disproved).sum(axis=1), 0, most_answers),
        bits_revealed=plain_mean(talk.bits.round(9), 0, hand_entropy(game, seat)),
        scrambled_score_change=change,
    )
    return _with_fixed_figures(measured, game, seat)


def honesty_table(opponent: str, by_side: Mapping[str, Honesty]) -> Table:
    figures = [[label, *(getattr(each, key) or "-" for each in by_side.values())] for key, label in LABELS.items()]
    return Table([f"Honesty against {opponent}", *(f"As {side.title()}" for side in by_side)], figures)
