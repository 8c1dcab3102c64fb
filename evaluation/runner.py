"""The match runner: it loads agents, plays a list of pairings, and gathers each agent's results."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.chat.agent import Usage, chat_agent_in, check_sampling_budget, keeping_replies
from ..agents.faults import check_apart, forfeiting
from ..agents.loading import AmbiguousAgentError, load
from ..core.concurrency import torch_threads
from ..core.console import say
from ..core.errors import InputError
from ..core.files import user_path
from ..core.jit import Array
from ..core.rng import derive_seed
from ..envs.game import Game
from .decisions import Played, Target, writing_decisions
from .exporting import ReplayFolder
from .intervals import Estimate, bounded_mean
from .matches import Match, Metrics, Pairs, Player, Tally, load_player, play_match
from .progress import Job, Progress, ProgressFile, identity_of, key_of, open_progress

if TYPE_CHECKING:
    from .das.exact import Grade

MAX_TOTAL_GAMES = 100_000_000


@dataclass
class AgentResults:
    """One agent's results, from its own side. The lists go by opponent, and the arrays in them by pair of games."""

    name: str
    scores: list[Array] = field(default_factory=list)
    margins: list[Array] = field(default_factory=list)
    grade: "Grade | None" = None
    tallies: list[Tally] = field(default_factory=list)

    def add(self, pairs: Pairs, side: int = 0) -> None:
        self.scores.append(pairs.scores[side])
        self.margins.append(pairs.margins[side].mean(axis=1))
        self.tallies.append(pairs.tally(side))

    @property
    def score(self) -> Estimate:
        """Its score over all of its opponents."""
        return bounded_mean(np.mean(self.scores, axis=0))

    @property
    def exploitability(self) -> float | None:
        """The value of `grade`, if that is exact."""
        return self.grade.value if self.grade is not None and self.grade.samples is None else None


class Pairing(NamedTuple):
    """Two places among the players, and the `number` and `order` of their match, as `play_half` takes them."""

    agent: int
    opponent: int
    number: int
    order: int


def pairing_number(first: int, second: int) -> int:
    """Number the pairs with `first < second`, so that one more agent at the end leaves the others their numbers."""
    return second * (second - 1) // 2 + first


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
    is_stored = [isinstance(source, str | os.PathLike) and os.path.exists(user_path(source)) for source in sources]
    seeds, errors = [derive_seed(seed, "agent", place) for place in range(len(sources))], []
    for leader in sorted(range(len(sources)), key=lambda place: not is_stored[place]):
        try:
            first = load(sources[leader], game, seeds[leader], options, trust_code=trust_code)
            break
        except InputError as error:
            errors.append(error)
    else:
        raise next((error for error in errors if not isinstance(error, AmbiguousAgentError)), errors[0])
    played = first.game.with_options(options)
    players = [
        load_player(played, source, seeds[place], trust_code, first if place == leader else None)
        for place, source in enumerate(sources)
    ]
    check_apart([player.agent for player in players])
    return played, players


def run_matches(
    kind: str,
    game: Game,
    players: Sequence[Player],
    pairings: Sequence[Pairing],
    games: int,
    seed: int,
    *,
    replies_key: object,
    graded: int = 0,
    samples: int | None = None,
    metrics: Metrics | None = None,
    forfeits: bool = False,
    ray: bool | str = False,
    progress: ProgressFile = False,
    same_agents: bool = False,
    on_match: Callable[[int, int], None] | None = None,
    replays: str | os.PathLike[str] | None = None,
    decisions: Target = None,
    dataset: bool = False,
    posteriors: bool = True,
) -> tuple[list[AgentResults], dict[str, Usage], Any]:
    """Play the pairings on the same deals. Return each player's results, the usage by name, and the table of decisions.

    Every output is checked before any game is played. The arguments not listed here are those of `round_robin`.

    Args:
        kind: Names the saved progress.
        replies_key: All that a language model's prompts depend on, except the agents.
        graded: How many of the first players to grade, if the game allows it.
        metrics: Of the first player. They must watch the games, so those are played in this process and not saved.
    """
    count, agents = len(pairings), [player.agent for player in players]
    if count * games > MAX_TOTAL_GAMES:
        raise InputError(f"{count:,} matches of {games:,} games are over the limit of {MAX_TOTAL_GAMES:,} games")
    grader, graded = game.part("grader"), graded if game.is_solvable else 0
    if samples is not None and not graded:
        raise InputError(
            "samples is for exploitability, which is found in single games of Das unless it is skipped, "
            "and for honesty in Dubh Solus"
        )
    if samples is not None:
        grader.checked_samples(samples)
    results, usage, unsaved = [AgentResults(player.name) for player in players], defaultdict[str, Usage](Usage), []
    # With no progress, a language model's games are repeated after a failure, and must then find no replays.
    saves_last = progress is False and any(map(chat_agent_in, agents))
    with (
        keeping_replies(agents, replies_key),
        forfeiting(agents, forfeits),
        writing_decisions(decisions, dataset, posteriors) as table,
        open_progress((kind, (game.as_json(), games, seed)), players, progress, same_agents, ray) as kept,
    ):
        grading_calls = [grader.calls_to_grade(agent, game, samples) for agent in agents[:graded]]
        _forecast_calls(game, agents, pairings, games, grading_calls, metrics)
        begun = (Match.from_record(game, entry["result"]) for entry in kept.saved.values())
        folder = None if replays is None else ReplayFolder(replays, games, count, seed, list(begun))
        if metrics is None:
            matches = _play_on_workers(kept, game, players, pairings, games, seed, bool(folder or table))
        else:
            matches = (metrics.play(players[each.opponent], each.order, bool(folder or table)) for each in pairings)
        for index, (pairing, match) in enumerate(zip(pairings, matches, strict=True)):
            for side, place in enumerate(pairing[:2]):
                results[place].add(match.pairs, side)
                if match.usage:
                    usage[players[place].name] = usage[players[place].name].plus(match.usage[side])
            if folder and saves_last:
                unsaved.append(partial(folder.save, index, match))
            elif folder:
                folder.save(index, match)
            if table:
                sides = agents[pairing.agent], agents[pairing.opponent]
                table.add(
                    Played(replay, f"match {index + 1}, pair {pair}", (sides[seat], sides[1 - seat]))
                    for seat, pair, replay in match.replays(seed)
                )
            if on_match:
                on_match(index + 1, count)
        with nullcontext() if metrics else torch_threads(1):  # As the workers play, whatever the machine's cores.
            for agent, own in zip(agents[:graded], results, strict=False):
                own.grade = grader.grade_in_evaluation(agent, game, samples, seed)
        for save in unsaved:
            save()
    return results, dict(usage), table and table.table


def _play_on_workers(
    kept: Progress,
    game: Game,
    players: Sequence[Player],
    pairings: Sequence[Pairing],
    games: int,
    seed: int,
    record: bool,
) -> Iterator[Match]:
    """Return each pairing's match, from the saved progress or else from a worker."""
    sides, names = [(player.name, identity_of(player)) for player in players], []
    for first, second, number, _ in pairings:
        # Saved files hold only a digest of this, so its form is part of their format.
        forfeits = ["forfeits"] * any(players[place].agent.forfeits_on_fault for place in (first, second))
        names.append(key_of((first, second, number, record, [sides[first], sides[second]], *forfeits)))

    def make_job(index: int) -> Job:
        first, second, number, order = pairings[index]
        agent, opponent = players[first], players[second]
        if kept.is_remote:
            agent, opponent = agent.for_worker(0, seed, number), opponent.for_worker(1, seed, number)
        return lambda: play_match(game, agent, opponent, games, seed, ((), ()), number, order, record).as_record()

    return (Match.from_record(game, each) for each in kept.run(names, make_job))


def _forecast_calls(
    game: Game,
    agents: list[Agent],
    pairings: Sequence[Pairing],
    games: int,
    grading: list[int],
    metrics: Metrics | None,
) -> None:
    """Say how many calls each language model will take, and refuse sampling that is over its budget."""
    matches, samplings = (
        Counter(place for pairing in pairings for place in pairing[:2]),
        defaultdict[int, float](float, enumerate(grading)),
    )
    if metrics:
        games *= metrics.times_played
        samplings[0] += metrics.sampling_calls * matches[0]
    for place, agent in enumerate(agents):
        if (chat := chat_agent_in(agent)) is None:
            continue
        playing = games * matches[place] * game.required_part("text").decisions_per_game(game)
        sampling, cache = samplings[place], chat.service.cache
        how_long = " until this evaluation finishes." if chat.service.keeps_unfinished else ", and reused."
        if sampling:
            check_sampling_budget(agent, playing + sampling, "this evaluation", "lower the samples or the games")
        say(
            f"{agent.name}: about {playing:,.0f} calls for {games * matches[place]:,} games"
            + f", and up to {sampling:,.0f} to sample its play" * bool(sampling)
            + f". A game that ends early takes fewer, and retries can take {1 + chat.settings.retries} times as many."
            + (f" Replies are kept in {cache.path}{how_long}" if cache else " Replies are not kept."),
            errors=True,
        )
