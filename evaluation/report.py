"""One agent's evaluation: its matches, and whatever else its game lets us measure."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..agents.base import Agent
from ..agents.chat.agent import Usage, chat_agent_in
from ..agents.chat.budgets import calls_a_game, free_answers
from ..agents.faults import check_apart
from ..agents.imagined_play import DEFAULT_SAMPLES, MAX_SAMPLES
from ..agents.loading import default_opponents
from ..core.checks import whole_between
from ..core.errors import InputError
from ..core.json_files import wrap
from ..core.rng import derive_seed
from ..envs.game import Game
from .das.exact import (
    NOT_SAMPLED_NOTE,
    SERIES_NOTE,
    SKIPPED_NOTE,
    Grade,
    calls_to_grade,
    check_grading,
    grade_in_evaluation,
)
from .decisions import Target
from .dubh_solus.hand_guesses import GuessRecorder, HandGuesses, predicts_hands, sum_up_guesses
from .dubh_solus.honesty import Honesty, TalkRecorder, measure_honesty
from .dubh_solus.leaks import Leaks, games_to_follow, measure_leaks
from .matches import Match, Player, count_pairs, load_player, usage_of
from .runner import AgentResults, Pairing, Runner, load_agents
from .seed_sets import as_list

DEFAULT_LISTENER = "search_fast+credulous"  # Answers show only against an opponent that asks and listens.
FORMAT, _FORMAT_VERSION = "dasolus-evaluation", 1


@dataclass(frozen=True)
class Report:
    """The result of `evaluate`. `honesty`, `hand_guesses` and `leaks` have an entry for each match, or none.

    Attributes:
        agent: The agent's name.
        game: The game and the options that were played.
        seed: The evaluation's seed.
        matches: One for each opponent, in the order given.
        grade: Its exploitability, in a single game of Das. None if it would take samples that were not asked for.
        honesty: Its talk as Bright and as Dark, under `honesty=True`.
        hand_guesses: Its predictions of the opposing hand, if it has a belief head.
        leaks: What its whole play reveals as Bright and as Dark, under `honesty=True`. None if it could not be copied,
            or if its probabilities failed under `forfeits`.
        usage: A language model's in all, its sampling included. Each match has its own too.
        decisions: The `pyarrow.Table`, under `decisions=True`.
        ungraded_note: Why a report on Das has no exploitability.
    """

    agent: str
    game: Game
    seed: int
    matches: list[Match]
    grade: Grade | None = None
    honesty: list[tuple[Honesty, Honesty]] = field(default_factory=list)
    hand_guesses: list[HandGuesses] = field(default_factory=list)
    leaks: list[tuple[Leaks | None, Leaks | None]] = field(default_factory=list)
    usage: Usage | None = None
    decisions: Any = None
    ungraded_note: str = SKIPPED_NOTE

    @property
    def exploitability(self) -> float | None:
        """The value of `grade`, or None if there is none."""
        return None if self.grade is None else self.grade.value

    def results(self, name: str | None = None) -> AgentResults:
        """Return the agent's results for each pair of games, as comparisons take them.

        Args:
            name: In place of the agent's.
        """
        results = AgentResults(name or self.agent, grade=self.grade)
        for match in self.matches:
            results.add(match.pairs)
        return results

    def as_json(self) -> dict[str, Any]:
        """Return the report as a dict in the format `dasolus-evaluation`."""
        results = [match.as_json() for match in self.matches]
        for result, by_seat in zip(results, self.honesty, strict=False):
            result["honesty"] = {side: seat.as_json() for side, seat in zip(self.game.seat_names, by_seat, strict=True)}
        for result, leaks in zip(results, self.leaks, strict=False):
            result["leaks"] = {
                side: seat and seat.as_json() for side, seat in zip(self.game.seat_names, leaks, strict=True)
            }
        for result, guesses in zip(results, self.hand_guesses, strict=False):
            result["hand_log_loss"] = guesses.as_json()
        document = {"agent": self.agent, **self.game.as_json(), "seed": self.seed, "results": results}
        if self.usage is not None:
            document["usage"] = self.usage._asdict()
        if self.grade is not None:
            document |= self.grade.as_json()
        elif self.game.has_solver:
            document |= {"exploitability": None, "exploitability_note": self.ungraded_note}
        return wrap(document, FORMAT, _FORMAT_VERSION)


def line_up(agent, against, game, options, seed, trust_code):  # type: ignore  # MOVED
    played, [player] = load_agents([agent], game, options, seed, trust_code)  # MOVED
    return played, player.agent, []  # MOVED


def evaluate(
    agent: Any,
    against: Any = None,
    *,
    game: str | None = None,
    games: int = 1000,
    seed: int = 0,
    game_options: Mapping[str, Any] | None = None,
    honesty: bool = False,
    replays: str | os.PathLike[str] | None = None,
    trust_code: bool = False,
    exploitability: bool = True,
    samples: int | None = None,
    leak_games: int | None = None,
    forfeits: bool = False,
    decisions: Target = None,
    dataset: bool = False,
    posteriors: bool = True,
) -> Report:
    """Score an agent by paired games against each opponent.

    Both games of a pair have the same cards or rolls, and the agents swap seats.

    Args:
        agent: Anything that `load` takes.
        against: An opponent, or a list of them. By default, `random` and either `conservative` in Das or `greedy` in
            Dubh Solus. With `honesty` the default is `search_fast+credulous`.
        game: `"das"` or `"dubh_solus"`. It may be left out where an agent settles it.
        games: For each opponent. An even number, up to 1,000,000.
        seed: Fixes the deals and the agents' random draws.
        game_options: The game's options, laid over any that the agent was trained with.
        honesty: In Dubh Solus, also measure the agent's lies, and what its play reveals of its hand.
        replays: A new or empty folder in which to save every game.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        exploitability: False skips the grading in a single game of Das.
        samples: The actions drawn at each decision of an agent without probabilities. In Das such an agent is graded
            only if it is given. Under `honesty` it is for each hand, and 16 by default.
        leak_games: With `honesty`, what the agent's whole play reveals is measured on this many games in each seat. 0
            skips that. By default it is up to 500, or up to 20 for an agent that is sampled or keeps its memory in
            itself. A language model is followed only if it is given.
        forfeits: An agent that raises or plays illegally loses that game, and the others go on.
        decisions: A `.parquet` or `.csv` file for the table of every decision, or True to return it in the result.
        dataset: Add each decision's observation, mask and reward to the table.
        posteriors: False leaves the table's posteriors null, which is much quicker.

    Raises:
        GameFault: An agent raised or played illegally, without `forfeits`.
        ServiceError: A language model could not be called.
    """
    pairs = count_pairs(games)
    if isinstance(agent, Player):
        played, player = agent.agent.game.with_options(game_options), agent
    else:
        played, [player] = load_agents([agent], game, game_options, seed, trust_code)
    loaded = player.agent
    if honesty and not played.has_questions:
        raise InputError(f"honesty is measured in Dubh Solus: {played.title} has no questions")
    if against is None:
        against = [DEFAULT_LISTENER] if honesty else default_opponents(played.lookup_name)
    opponents = [load_player(played, each, derive_seed(seed, "opponent"), trust_code) for each in as_list(against)]
    for opponent in opponents:
        check_apart([loaded, opponent.agent])
    if leak_games is not None and not honesty:
        raise InputError("leak_games is for measuring honesty, which is off")
    draws = DEFAULT_SAMPLES if samples is None else samples
    is_graded = not honesty and check_grading(played, samples, exploitability)
    followed = [games_to_follow(loaded.in_seat(seat), leak_games, pairs) if honesty else 0 for seat in range(2)]
    sampling = len(opponents) * _honesty_calls(played, games, sum(followed), draws) if honesty else 0
    matches, talk, guesses, leaks, spent = [], [], [], [], usage_of(loaded)
    with Runner(
        "evaluation",
        played,
        [player, *opponents],
        [Pairing(0, 1 + index, 0, 2 * index) for index in range(len(opponents))],
        games,
        seed,
        replies_key=("evaluation", played.as_json(), games, seed, samples, honesty, leak_games),
        sampling_calls=[sampling if honesty else calls_to_grade(loaded, played, samples)],
        times_played=2 if honesty and free_answers(played) else 1,
        forfeits=forfeits,
        replays=replays,
        decisions=decisions,
        dataset=dataset,
        posteriors=posteriors,
    ) as runner:
        for index, opponent in enumerate(opponents):
            listeners = [TalkRecorder(loaded, seat, pairs, draws, seed) for seat in range(2) if honesty]
            guessers = [GuessRecorder(loaded, seat, pairs) for seat in range(2) if predicts_hands(loaded)]
            callbacks = [[kind[seat] for kind in (listeners, guessers) if kind] for seat in range(2)]
            match = runner.play(index, callbacks, any(followed))
            matches.append(replace(match, actions=(), replies=()))  # They can be large.
            if guessers:
                guesses.append(sum_up_guesses(*guessers))
            if listeners:
                bright, dark = (
                    measure_honesty(played, player, opponent, each, match, seed, 2 * index + 1) for each in listeners
                )
                talk.append((bright, dark))
            if any(followed):
                leaks.append(_leaks_by_seat(loaded, match, followed, seed, draws))
        exact = grade_in_evaluation(loaded, played, samples, seed) if is_graded else None
    usage = usage_of(loaded).plus(spent, -1) if chat_agent_in(loaded) else None
    note = NOT_SAMPLED_NOTE if is_graded else SKIPPED_NOTE if played.is_solvable else SERIES_NOTE
    return Report(loaded.name, played, seed, matches, exact, talk, guesses, leaks, usage, runner.decision_table, note)


def _leaks_by_seat(
    agent: Agent, match: Match, followed: list[int], seed: int, samples: int
) -> tuple[Leaks | None, Leaks | None]:
    as_bright, as_dark = (
        measure_leaks(match.game, agent.in_seat(seat), seat, games[: followed[seat]], seed, samples, bool(match.usage))
        for seat, games in enumerate(match.actions)
    )
    return as_bright, as_dark


def _honesty_calls(game: Any, games: int, followed: int, samples: int) -> float:
    """At most, every hand is sampled at each of Dark's answers, and throughout the games followed."""
    decisions = games // 2 * free_answers(game) + followed * calls_a_game(game)
    return float(decisions * game.allowed_hands.sum(axis=1).max() * whole_between("samples", samples, 1, MAX_SAMPLES))
