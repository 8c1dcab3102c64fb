"""One agent's evaluation: its matches, and whatever else its game lets us measure."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..agents.chat.agent import Usage, chat_agent_in
from ..agents.faults import check_apart
from ..core.errors import InputError, advice
from ..core.files import wrap
from ..core.rng import derive_seed
from ..core.tables import Part, Table, Tabular
from ..envs.game import PLAYERS, Game
from .decisions import TableRequest, Target
from .dubh_solus.hand_guesses import HandGuesses
from .dubh_solus.honesty import Honesty, honesty_table
from .dubh_solus.leaks import Leaks, leak_tables
from .exact import over_budget
from .grades import Grade
from .matches import WITHOUT_FORFEITS, BothSeats, Match, forfeit_tables, score_tables, usage_tables
from .pairings import Metrics, Pairing, count_pairs, load_player, usage_of
from .runner import AgentResults, as_list, load_agents, run_matches

FORMAT, _FORMAT_VERSION = "dasolus-evaluation", 1
_SAMPLES = "--samples, or in Python samples="  # A stored note may be read by either. A shown one has only the caller's.
_NOT_SAMPLED_NOTE = (
    "Exploitability was skipped, since the agent does not play probabilities that it states. To estimate it from "
    f"many more calls, give {_SAMPLES}"
)


@dataclass(frozen=True, repr=False)
class Report(Tabular):
    """The result of `evaluate`. `honesty`, `hand_guesses` and `leaks` have an entry for each match, or none.

    Attributes:
        agent: The agent's name.
        game: The game and the options that were played.
        seed: The evaluation's seed.
        matches: One for each opponent, in the order given.
        grade: Its exploitability and cost of honesty, in a game that can be solved. None if it would take samples that
            were not asked for.
        honesty: Its talk as Bright and as Dark, under `honesty=True`.
        hand_guesses: Its predictions of the opposing hand, if it has a belief head.
        leaks: What its whole play reveals as Bright and as Dark, under `honesty=True`. None if it could not be copied,
            or if its probabilities failed under `forfeits`.
        usage: A language model's in all, its sampling included. Each match has its own too.
        decisions: The `pyarrow.Table`, under `decisions=True`.
        ungraded_note: Why it has no grade. It is empty if it has one, or the game is too large for one.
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
    ungraded_note: str = ""

    @property
    def exploitability(self) -> float | None:
        """The value of `grade`, or None if there is none."""
        return None if self.grade is None else self.grade.value

    def results(self, name: str | None = None) -> AgentResults:
        """Return the agent's results for each pair of games, as comparisons take them."""
        results = AgentResults(name or self.agent, grade=self.grade)
        for match in self.matches:
            results.add(match.pairs)
        return results

    def display(self) -> Iterator[Part]:
        yield f"{self.agent} on {self.game.label()}, seed {self.seed}"
        yield from score_tables(self.matches)
        yield from forfeit_tables({match.opponent: match.overall for match in self.matches})
        usage: dict[str, Usage] = {}
        for match in self.matches:
            usage |= dict(zip((f"Against {match.opponent}", match.opponent), match.usage, strict=False))
        yield from usage_tables(usage | ({"In all, with any sampling": self.usage} if self.usage else {}))
        note = self.ungraded_note.replace(_SAMPLES, advice("samples=", "--samples"))
        yield from self.grade.display() if self.grade else filter(None, [note])
        for match, guesses in zip(self.matches, self.hand_guesses, strict=False):
            losses = f"belief head {guesses.head}, deck's odds {guesses.deck_odds}"
            yield f"Log loss on the hand of {match.opponent}: {losses}"
        for match, by_seat in zip(self.matches, self.honesty, strict=False):
            yield honesty_table(match.opponent, dict(zip(self.game.seat_names, by_seat, strict=True)))
        for match, leaks in zip(self.matches, self.leaks, strict=False):
            yield from leak_tables(match.opponent, dict(zip(self.game.seat_names, leaks, strict=True)))

    @property
    def tables(self) -> list[Table]:
        """The tables that it shows, and then that of its exploitability."""
        return super().tables + (self.grade.tables if self.grade else [])

    def as_rows(self) -> Iterator[Sequence[object]]:
        """Yield the rows of its CSV: the headings, and then one for each opponent and seat."""
        scores = "wins", "draws", "losses", "score", "score_low", "score_high", "mean_return"
        both_seats = [f"won_both_seats_{who}" for who in BothSeats._fields]
        counted = Usage._fields * any(match.usage for match in self.matches)
        apart = WITHOUT_FORFEITS * bool(counted)
        yield "agent", "opponent", "seat", *scores, "margin", "margin_low", "margin_high", *both_seats, *counted, *apart
        for match in self.matches:
            for seat, tally in zip(("both", *PLAYERS), (match.overall, *map(match.in_seat, (0, 1))), strict=True):
                counts = tally.wins, tally.draws, tally.losses
                twice = tally.won_both_seats or [None] * len(both_seats)
                usage = match.usage[0] if match.usage and seat == "both" else [None] * len(counted)
                figures = *counts, *tally.score, tally.mean_return, *tally.margin, *twice, *usage
                rest = tally.without_forfeits
                figures += (rest.games, *rest.score) if rest else (None,) * len(apart)
                yield self.agent, match.opponent, seat, *figures

    def as_json(self) -> dict[str, Any]:
        """Return the report as a dict in the format `dasolus-evaluation`."""
        results, sides = [match.as_json() for match in self.matches], self.game.seat_names
        for key, by_match in dict[str, Any](honesty=self.honesty, leaks=self.leaks).items():
            for result, by_seat in zip(results, by_match, strict=False):
                result[key] = {side: own and own.as_json() for side, own in zip(sides, by_seat, strict=True)}
        for result, guesses in zip(results, self.hand_guesses, strict=False):
            result["hand_log_loss"] = guesses.as_json()
        document = {"agent": self.agent, **self.game.as_json(), "seed": self.seed, "results": results}
        if self.usage is not None:
            document["usage"] = self.usage._asdict()
        if self.grade is not None:
            document |= self.grade.as_json()
        elif self.ungraded_note:
            document |= {"exploitability": None, "exploitability_note": self.ungraded_note}
        return wrap(document, FORMAT, _FORMAT_VERSION)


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
    prompts: bool = False,
) -> Report:
    """Score an agent by paired games against each opponent.

    Both games of a pair have the same cards or rolls, and the agents swap seats.

    Args:
        agent: Anything that `load` takes.
        against: An opponent, or a list of them. A dict of weights is one opponent. By default, `random` and either
            `conservative` in Das or `greedy` in Dubh Solus. With `honesty` the default is `search_fast+credulous`.
        game: `"das"` or `"dubh_solus"`. It may be left out where an agent settles it.
        games: For each opponent. An even number, up to 1,000,000.
        seed: Fixes the deals and the agents' random draws.
        game_options: The game's options, laid over any that the agent was trained with.
        honesty: In Dubh Solus, also measure the agent's lies, and what its play reveals of its hand.
        replays: A new or empty folder in which to save every game.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        exploitability: False skips the exact evaluation in a single game of Das or a small game of Dubh Solus.
        samples: The actions drawn at each decision of an agent without probabilities. Such an agent gets an
            exploitability only if it is given. Under `honesty` it is instead for each hand, and 16 by default.
        leak_games: With `honesty`, what the agent's whole play reveals is measured on this many games in each seat. 0
            skips that. By default it is up to 500, or up to 20 for an agent that is sampled or keeps its memory in
            itself. A language model is followed only if it is given.
        forfeits: An agent that raises or plays illegally loses that game, and the others go on.
        decisions: A `.parquet` or `.csv` file for the table of every decision, or True to return it in the result.
        dataset: Add each decision's observation, mask and reward to the table.
        posteriors: False leaves the table's posteriors null, which is much quicker.
        prompts: Add each decision's messages, its seat's return and whether it was a lie to the table.

    Raises:
        GameFault: An agent raised or played illegally, without `forfeits`.
        ServiceError: A language model could not be called.
    """
    count_pairs(games)
    played, [player] = load_agents([agent], game, game_options, seed, trust_code)
    if honesty and not (played.has_questions and played.parts.metrics):
        reason = "names no metrics among its parts" if played.has_questions else "has no questions"
        raise InputError(f"honesty is measured in Dubh Solus: {played.title} {reason}")
    if leak_games is not None and not honesty:
        raise InputError("leak_games is for measuring honesty, which is off")
    make_metrics = played.part("metrics")
    metrics: Metrics | None = make_metrics and make_metrics(played, player.agent, games, honesty, samples, leak_games)
    sources = (metrics and metrics.opponents) or played.parts.opponents if against is None else as_list(against)
    opponents = [load_player(played, source, derive_seed(seed, "opponent"), trust_code) for source in sources]
    for opponent in opponents:
        check_apart([player.agent, opponent.agent])
    spent, matches = usage_of(player.agent), list[Match]()
    [grade, *_], _, table = run_matches(
        played,
        [player, *opponents],
        # Odd orders are for the metrics.
        [Pairing(played, player, each, games, seed, 0, 2 * index, metrics) for index, each in enumerate(opponents)],
        seed,
        lambda _, match: matches.append(replace(match, actions=(), replies=(), prompts=())),  # Those can be large.
        replies_key=("evaluation", played.as_json(), games, seed, samples, honesty, leak_games),
        graded=1 if exploitability else 0,
        samples=None if honesty else samples,
        forfeits=forfeits,
        replays=replays,
        decisions=TableRequest(decisions, dataset, posteriors, prompts),
    )
    if grade:
        note = ""
    elif not played.is_solvable:
        note = played.part("grader").UNSOLVABLE_NOTE if played.parts.grader else ""
    elif not exploitability:
        note = "Exploitability was skipped."
    elif reason := over_budget(player.agent, played):
        note = f"Exploitability was skipped, since {reason}"
    else:
        note = _NOT_SAMPLED_NOTE + ", without honesty" * honesty
    usage = usage_of(player.agent).plus(spent, -1) if chat_agent_in(player.agent) else None
    figures = {name: [match.figures[name] for match in matches] for first in matches[:1] for name in first.figures}
    return Report(
        player.name, played, seed, matches, grade, usage=usage, decisions=table, ungraded_note=note, **figures
    )
