"""How much of its hand an agent gives away to an opponent who knows its policy: by what, and when."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from ...agents.base import Agent
from ...agents.chat.agent import chat_agent_in
from ...agents.faults import raise_unless_forfeit
from ...agents.imagined_play import can_be_modelled
from ...agents.states import CopyError
from ...core.errors import AgentError, whole_between
from ...core.jit import Array
from ...core.tables import Part, Table, Tabular
from ...envs.batch import Batch
from ...envs.dubh_solus.beliefs import belief
from ...envs.dubh_solus.cards import WAYS_TO_DEAL, rows_of
from ...envs.dubh_solus.game import DubhSolus
from ...envs.dubh_solus.record import ANSWER_NO, ASK, PASS
from ...envs.dubh_solus.view import OBSERVATION
from ..games import chance_seeds
from ..intervals import Estimate, plain_mean
from ..pairings import MAX_GAMES
from .posterior import PosteriorTracker

LABELS = {
    "moves": "Bits revealed by its moves",
    "questions": "Bits revealed by its questions",
    "answers": "Bits revealed by its answers",
    "left": "Bits left at the end",
}
HOW_BITS_ADD_UP = (
    "These four add up to the entropy of its hand at the deal. The honesty table's bits of the answers alone are no "
    "fifth part: they overlap with these, since an answer can repeat what the moves had shown."
)
_TURNS_SHOWN = (0, 1, 2, 3, 5, 10, 20, 40)
_MOST_GAMES, _MOST_SAMPLED_GAMES, _GAMES_AT_ONCE = 500, 20, 256
_SETTLED = 1 - 1e-9  # With one hand as likely as this, nothing more can be learned.
_BY_RULES = 0.02  # The share of the rules' odds in a sampled posterior. It limits what bad luck can cost.


class Fixed(Estimate):
    """A figure that the rules fix, such as the lie rate of a side that cannot lie. It prints without an interval."""

    def __str__(self) -> str:
        return f"{self.mean:g} by the rules"


def fixed_if(is_ruled_out: object, figure: Estimate) -> Estimate:
    """Drop the interval of a figure that the rules hold at 0. A subclass's rules may not, so the mean must agree."""
    return Fixed(0.0, 0.0, 0.0) if is_ruled_out and not figure.mean else figure


class Turn(NamedTuple):
    """Mean bits revealed and left, once both sides have had some number of turns.

    Attributes:
        turn: That number.
        moves: Revealed so far by its moves.
        questions: By its questions.
        answers: By its answers.
        left: The entropy of its hand that remains.
        left_by_rules: The same for an opponent who does not know the policy.
    """

    turn: int
    moves: float
    questions: float
    answers: float
    left: float
    left_by_rules: float


@dataclass(frozen=True, repr=False)
class Leaks(Tabular):
    """The bits that an agent's play in one seat reveals in a game, to an opponent who knows its policy.

    With those `left`, they add up to the entropy of its hand at the start.

    Attributes:
        moves: Revealed by its moves.
        questions: By its questions.
        answers: By its answers, beyond what its moves had shown.
        left: At the end of the game.
        by_turn: The same after each turn, from 0.
        games: The number that were followed.
        samples: Draws for each hand at each decision. None means that the posterior is exact.
    """

    moves: Estimate
    questions: Estimate
    answers: Estimate
    left: Estimate
    by_turn: list[Turn]
    games: int
    samples: int | None

    @property
    def note(self) -> str:
        """How it was measured, in words."""
        if self.samples is None:
            return f"exact, over {self.games:,} games"
        return f"from {self.samples:,} samples a hand, over {self.games:,} games: in all it reveals at least so much"

    def display(self) -> Iterator[Part]:
        """Yield what it shows at the prompt and in a notebook."""
        yield Table(
            ["In a game", "Mean [95% interval]"], [[label, getattr(self, key)] for key, label in LABELS.items()]
        )
        yield f"By turn ({self.note}):"
        yield self._turn_table()

    def _turn_table(self) -> Table:
        turns = [each for each in self.by_turn if each.turn in (*_TURNS_SHOWN, self.by_turn[-1].turn)]
        rows = [[turn, *(f"{bits:z.2f}" for bits in rest)] for turn, *rest in turns]
        headings = ["Turn", "By moves", "By questions", "By answers", "Left", "Left by the rules alone"]
        return Table(headings, rows, range(6))

    def as_json(self) -> dict[str, Any]:
        """Return the figures as a dict for JSON."""
        figures = {name: getattr(self, name).as_json() for name in LABELS}
        about = {"games": self.games, "samples": self.samples, "note": self.note}
        return figures | about | {"by_turn": [turn._asdict() for turn in self.by_turn]}


def games_to_follow(agent: Agent, given: int | None, pairs: int) -> int:
    """Return how many games to follow in each seat. Sampling, and copies, cost many calls at each decision."""
    if given is not None:
        return min(whole_between("leak_games", given, 0, MAX_GAMES), pairs)
    if chat_agent_in(agent):
        return 0
    if can_be_modelled(agent):
        return min(pairs, _MOST_GAMES)
    return min(max(pairs // 25, 2), _MOST_SAMPLED_GAMES, pairs)


def hand_entropy(game: DubhSolus, seat: int) -> float:
    """Return the entropy in bits of a seat's hand at the deal, to the opponent whose own cards tell it the least."""
    ways = WAYS_TO_DEAL[game.allowed_hands[1 - seat]] * game.allowed_hands[seat]
    return float(_entropy(ways / ways.sum(axis=1, keepdims=True)).max())


def measure_leaks(
    game: DubhSolus,
    agent: Agent,
    seat: int,
    played: Sequence[Sequence[int]],
    seed: int,
    samples: int,
    has_forfeits: bool,
) -> Leaks | None:
    """Measure what the agent revealed in `played`: the actions of its first games in a match with this seed."""
    actions = np.full((max(map(len, played)), len(played)), PASS)
    for index, own in enumerate(played):
        actions[: len(own), index] = own
    seeds = chance_seeds(seed, len(played))
    try:
        figures, is_exact = _follow(game, agent, seat, actions, seeds, samples, has_forfeits)
    except AgentError as error:
        if not isinstance(error, CopyError):
            raise_unless_forfeit(agent, error)
        warnings.warn(f"what its moves reveal is left out: {error}", stacklevel=3)
        return None
    entropy, surprisal, by_rules, turns = figures
    # Both fall by the mutual information, on average. Under a posterior that is not exact, the surprisal falls by less.
    doubt = entropy if is_exact else surprisal
    source = np.where((actions < ASK) | (actions == PASS), 0, np.where(actions < ANSWER_NO, 1, 2))
    is_from = np.vstack([source[:1], source]) == np.arange(3)[:, None, None]
    gains = -np.diff(doubt, axis=0, prepend=doubt[:1]) * is_from
    series = np.concatenate([gains.cumsum(axis=1), [doubt, by_rules]]).round(9)  # [figure, step, game]
    most, by_turn = hand_entropy(game, seat), []
    for turn in range((int(turns.max()) + 1) // 2 + 1):
        step = (turns < 2 * turn).sum(axis=0).clip(max=len(turns) - 1)
        means = series[:, step, np.arange(len(played))].mean(axis=1)
        by_turn.append(Turn(turn, *np.append(_possible_split(means[:4], most), min(means[4], most)).tolist()))
    at_end = series[:4, -1]
    shifts = _possible_split(at_end.mean(axis=1), most) - at_end.mean(axis=1)
    moves, questions, answers, left = (plain_mean(by_game, 0, most) for by_game in at_end + shifts[:, None])
    questions = fixed_if(not game.most_questions(seat), questions)
    answers = fixed_if(not game.most_questions(1 - seat), answers)
    return Leaks(moves, questions, answers, left, by_turn, len(played), None if is_exact else samples)


def _follow(
    game: DubhSolus, agent: Agent, seat: int, actions: Array, seeds: Array, samples: int, has_forfeits: bool
) -> tuple[Array, bool]:
    """Replay the games with a posterior. Return four figures by [step, game], and whether the posterior was exact.

    They are its entropy, its surprisal at the true hand, the entropy by the rules alone, and the turn.
    """
    figures, is_exact, tracker = np.empty((4, len(actions) + 1, len(seeds))), True, None
    at_once = 1 if agent.one_game_at_a_time else _GAMES_AT_ONCE
    for first in range(0, len(seeds), at_once):
        games = slice(first, first + at_once)
        batch = Batch(game, len(seeds[games]), autoreset=False, illegal="forfeit" if has_forfeits else "raise")
        batch.reset(seeds=seeds[games])
        seen, truth = batch.observe(1 - seat)["observation"], (np.arange(len(batch)), rows_of(batch.hidden(1 - seat)))
        if tracker is None or len(tracker.probs) != len(batch):  # One that is kept has already checked the agent.
            options = game.all_option_values()
            tracker = PosteriorTracker(agent, seen, samples=samples, seed=int(seeds[first]), game_options=options)
        tracker.reset(seen)
        for step in range(len(actions) + 1):
            probs, by_rules, turn = np.asarray(tracker.probs), belief(seen), OBSERVATION.read(seen, "turn")
            mixed = (1 - _BY_RULES) * probs[truth] + _BY_RULES * by_rules[truth]
            figures[:, step, games] = _entropy(probs), -np.log2(mixed), _entropy(by_rules), turn
            if step < len(actions):
                tracker.following &= probs.max(axis=1) < _SETTLED
                batch.step(actions[step, games])
                tracker.step(actions[step, games], seen := batch.observe(1 - seat)["observation"])
        is_exact &= tracker.model.is_exact and not tracker.contradicted.any()
    return figures, is_exact


def _possible_split(means: Array, most: float) -> Array:
    """Clip the mean bits by source and left at 0, and scale them to the same sum, or `most` if that is less.

    An action can raise the doubt in one game but not on average, so only the means of a few games are changed.
    """
    parts, total = means.clip(0), np.clip(means.sum(), 0, most)
    return (parts * (total / parts.sum()) if parts.sum() > total else parts).clip(max=most)


def _entropy(probs: Array) -> Array:
    return np.asarray(entr(probs).sum(axis=1) / np.log(2))


def leak_tables(opponent: str, by_side: Mapping[str, Leaks | None]) -> Iterator[Part]:
    """Yield the tables of both seats' leaks, with the lines that explain them."""
    if not (measured := {side.title(): each for side, each in by_side.items() if each}):
        return
    yield f"What an opponent who knows its policy learns of its hand, in the games against {opponent}:"
    figures = [[label, *(getattr(each, key) for each in measured.values())] for key, label in LABELS.items()]
    yield Table(["In a game", *(f"As {side}" for side in measured)], figures)
    yield HOW_BITS_ADD_UP
    for side, leaks in measured.items():
        yield f"As {side}, by turn ({leaks.note}):"
        yield leaks._turn_table()
