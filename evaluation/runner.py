"""The match runner: it loads agents, and plays, saves and records a list of pairings."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from ..agents.chat.agent import Usage, chat_agent_in, check_sampling_budget, keeping_replies
from ..agents.faults import check_apart, forfeiting
from ..agents.loading import load, load_leader
from ..core.concurrency import torch_threads
from ..core.console import say
from ..core.errors import InputError
from ..core.jit import Array
from ..core.rng import derive_seed
from ..envs.game import Game
from .decision_columns import Played
from .decisions import NO_TABLE, TableRequest, writing_decisions
from .exact import calls_to_grade, grade_in_evaluation, over_budget
from .exporting import ReplayFolder
from .grades import Grade
from .matches import Match, Pairs
from .pairings import Pairing, Player, load_player, play_match
from .progress import Job, Progress, Record, identity_of, key_of
from .tabulating import checked_samples

MAX_TOTAL_GAMES = 100_000_000


@dataclass
class AgentResults:
    """One agent's results, from its own side. The lists go by opponent, and the arrays in them by pair of games."""

    name: str
    scores: list[Array] = field(default_factory=list)
    margins: list[Array] = field(default_factory=list)
    grade: Grade | None = None

    def add(self, pairs: Pairs, side: int = 0) -> None:
        self.scores.append(pairs.scores[side])
        self.margins.append(pairs.margins[side].mean(axis=1))

    def on_deals(self, kept: Array) -> "AgentResults":
        return AgentResults(self.name, [each[kept] for each in self.scores], [each[kept] for each in self.margins])

    @property
    def exploitability(self) -> float | None:
        """The value of `grade`, if that is exact."""
        return self.grade.value if self.grade is not None and self.grade.samples is None else None


def pairing_number(first: int, second: int) -> int:
    """Number the pairs with `first < second`, so that one more agent at the end leaves the others their numbers."""
    return second * (second - 1) // 2 + first


def check_total_games(matches: int, games: int) -> None:
    if matches * games > MAX_TOTAL_GAMES:
        raise InputError(f"{matches:,} matches of {games:,} games are over the limit of {MAX_TOTAL_GAMES:,} games")


def as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    if isinstance(given, Set):
        return sorted(given, key=str)
    return list(given) if isinstance(given, Sequence | Iterator) and not isinstance(given, str) else [given]


def load_agents(
    sources: Sequence[Any], game: str | None, options: Mapping[str, Any] | None, seed: int, trust_code: bool
) -> tuple[Game, list[Player]]:
    """Load agents for one game. The first checkpoint settles it and its options, or else the first agent that can."""
    seeds = [derive_seed(seed, "agent", place) for place in range(len(sources))]
    leader, first = load_leader(sources, lambda at: load(sources[at], game, seeds[at], options, trust_code=trust_code))
    played = first.game.with_options(options)
    players = [
        load_player(played, source, seeds[place], trust_code, first if place == leader else None)
        for place, source in enumerate(sources)
    ]
    check_apart([player.agent for player in players])
    return played, players


def run_matches(
    game: Game,
    players: Sequence[Player],
    pairings: Sequence[Pairing],
    seed: int,
    collect: Callable[[int, Match], None],
    progress: Progress | None = None,
    *,
    replies_key: object = None,
    graded: int = 0,
    samples: int | None = None,
    forfeits: bool = False,
    on_match: Callable[[int, int], None] | None = None,
    replays: str | os.PathLike[str] | None = None,
    decisions: TableRequest = NO_TABLE,
    forecast: bool = True,
) -> tuple[list[Grade | None], dict[str, Usage], Any]:
    """Play the pairings. Return each player's grade, the usage by name, and the table of decisions.

    Every output is checked before any game is played. The arguments not listed here are those of `round_robin`.

    Args:
        collect: Called in order with each pairing's index and its match, of which it keeps what it needs.
        progress: Plays the matches on its workers, unless it has them saved. Without it they are played here.
        replies_key: All that a language model's prompts depend on, except the agents.
        graded: How many of the first players to grade, if the game allows it.
        decisions: The table of decisions to write.
        forecast: Whether to say and check a language model's calls first.
    """
    count, total, agents = len(pairings), sum(each.games for each in pairings), [player.agent for player in players]
    check_total_games(count, total // max(count, 1))
    graded = graded if graded and game.is_solvable else 0
    if samples is not None and not graded:
        raise InputError(
            "samples is for exploitability, which is found in single games of Das and small games of Dubh Solus "
            "unless it is skipped, and for honesty"
        )
    if samples is not None:
        checked_samples(samples)
    usage, unsaved = defaultdict[str, Usage](Usage), []
    # With no progress, a language model's games are repeated after a failure, and must then find no replays.
    saves_last = not (progress and progress.is_kept) and any(map(chat_agent_in, agents))
    with keeping_replies(agents, replies_key), forfeiting(agents, forfeits), writing_decisions(decisions) as table:
        for place, player in enumerate(players):
            is_graded = place < graded and not over_budget(player.agent, game)
            grading = calls_to_grade(player.agent, game, samples) if is_graded else 0
            if forecast:
                _forecast_calls(player, pairings, grading)
        begun = (Match.from_record(game, entry["result"]) for entry in (progress.saved.values() if progress else ()))
        folder = None if replays is None else ReplayFolder(replays, total, count, seed, list(begun))
        record = bool(folder or table)
        matches = (
            _play_saving(progress, players, pairings, record)
            if progress
            else (play_match(each, record) for each in pairings)
        )
        for index, (pairing, match) in enumerate(zip(pairings, matches, strict=True)):
            collect(index, match)
            for player, spent in zip(pairing.players, match.usage, strict=False):
                usage[player.name] = usage[player.name].plus(spent)
            if folder and saves_last:
                unsaved.append(partial(folder.save, index, match))
            elif folder:
                folder.save(index, match)
            if table:
                sides = pairing.agent.agent, pairing.opponent.agent
                table.add(
                    Played(replay, f"match {index + 1}, pair {pair}", (sides[seat], sides[1 - seat]))
                    for seat, pair, replay in match.replays(pairing.seed)
                )
            if on_match:
                on_match(index + 1, count)
        with torch_threads(1) if progress else nullcontext():  # As the workers play, whatever the machine's cores.
            grades = [grade_in_evaluation(agent, game, samples, seed) for agent in agents[:graded]]
        for save in unsaved:
            save()
    return grades + [None] * (len(players) - graded), dict(usage), table and table.table


def _play_saving(
    progress: Progress, players: Sequence[Player], pairings: Sequence[Pairing], record: bool
) -> Iterator[Match]:
    """Return each pairing's match, from the saved progress or else from a worker."""
    identity = cache(identity_of)  # It reads the weights.

    def name_of(pairing: Pairing) -> str:
        # Saved files hold only a digest of this, so its form is part of their format.
        sides = [(player.name, identity(player)) for player in pairing.players]
        forfeits = ["forfeits"] * any(player.agent.forfeits_on_fault for player in pairing.players)
        return key_of((*map(players.index, pairing.players), pairing.number, record, sides, *forfeits))

    def make_job(index: int) -> Job:
        return partial(_play_to_record, pairings[index].for_worker() if progress.is_remote else pairings[index], record)

    records = progress.run([pairing.block or name_of(pairing) for pairing in pairings], make_job)
    return (
        Match.from_record(each.game, saved, each.metrics.from_record(saved) if each.metrics else None)
        for each, saved in zip(pairings, records, strict=True)
    )


def _play_to_record(pairing: Pairing, record_actions: bool) -> Record:
    match = play_match(pairing, record_actions)
    # A block's score is no result to show after a stop.
    summary = {} if pairing.block else {"agent": match.agent, "opponent": match.opponent, **match.overall.as_json()}
    return summary | match.as_record() | (pairing.metrics.as_record(match.figures) if pairing.metrics else {})


def calls_to_play(player: Player, pairings: Sequence[Pairing]) -> tuple[float, float]:
    """Estimate a language model's calls before retries: in its games, and at most those that the metrics add."""
    own = [each for each in pairings if player in each.players]
    playing = sum(
        each.games * each.times_played * each.game.required_part("text").decisions_per_game(each.game) for each in own
    )
    return playing, sum(each.metrics.sampling_calls for each in own if each.metrics and each.agent is player)


def _forecast_calls(player: Player, pairings: Sequence[Pairing], grading_calls: int) -> None:
    """If it is a language model, say how many calls it will take, and refuse sampling that is over its budget."""
    if (chat := chat_agent_in(agent := player.agent)) is None:
        return
    games = sum(each.games * each.times_played for each in pairings if player in each.players)
    (playing, sampling), replies, retries = calls_to_play(player, pairings), chat.service.cache, chat.settings.retries
    exact, sampling = (grading_calls, sampling) if agent.has_probabilities else (0, sampling + grading_calls)
    how_long = " until this evaluation finishes." if chat.service.keeps_unfinished else ", and reused."
    if sampling:
        check_sampling_budget(agent, playing + sampling, "this evaluation", "lower the samples or the games")
    say(
        f"{agent.name}: about {playing:,.0f} calls for {games:,} games"
        + f", and up to {sampling:,.0f} to sample its play" * bool(sampling)
        + f", and up to {exact:,} for its exact exploitability" * bool(exact)
        + " if max_calls then allows" * bool(exact and chat.service.max_calls)
        + ". A game that ends early takes fewer"
        + f", and retries can take {1 + retries} times as many" * bool(retries)
        + (f". Replies are kept in {replies.path}{how_long}" if replies else ". Replies are not kept."),
        errors=True,
    )
