"""The match runner: it loads agents, plays a list of pairings, and gathers each agent's results."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ..agents.chat.agent import Usage, chat_agent_in, keeping_replies
from ..agents.chat.budgets import calls_a_game, check_sampling_budget
from ..agents.faults import check_apart, forfeiting
from ..agents.loading import AmbiguousAgentError, load
from ..core.console import say
from ..core.errors import InputError
from ..core.files import user_path
from ..core.jit import Array
from ..core.rng import derive_seed
from ..envs.game import Game
from .decisions import Played, Target, writing_decisions
from .exporting import ReplayFolder
from .intervals import Estimate, bounded_mean
from .matches import Match, Metrics, Pairs, Player, as_player, load_player, play_match
from .progress import Job, ProgressFile, Record, identity_of, key_of, open_progress

if TYPE_CHECKING:
    from .das.exact import Grade

MAX_TOTAL_GAMES = 100_000_000


@dataclass
class AgentResults:
    """One agent's results. `scores` and `margins` are [opponent, pair], from its own side."""

    name: str
    scores: list[Array] = field(default_factory=list)
    margins: list[Array] = field(default_factory=list)
    grade: "Grade | None" = None

    def add(self, pairs: Pairs, side: int = 0) -> None:
        self.scores.append(pairs.scores[side])
        self.margins.append(pairs.margins[side].mean(axis=1))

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
        as_player(source, first, played, trust_code)
        if place == leader
        else load_player(played, source, own, trust_code)
        for place, (source, own) in enumerate(zip(sources, seeds, strict=True))
    ]
    check_apart([player.agent for player in players])
    return played, players


@dataclass
class Runner:
    """Plays pairings on the same deals. The fields that `round_robin` also has mean what they do there.

    Entering it checks every output before any game is played. Until it is left, language models keep their replies and
    agents may forfeit, so grade them inside it.
    """

    kind: str  # Names the saved progress.
    game: Game
    players: Sequence[Player]
    pairings: Sequence[Pairing]
    games: int
    seed: int
    replies_key: object  # All that a language model's prompts depend on, except the agents.
    graded: int = 0  # How many of the first players to grade, if the game allows it.
    samples: int | None = None
    metrics: Metrics | None = None  # Of the first player.
    forfeits: bool = False
    ray: bool | str = False
    progress: ProgressFile = False
    same_agents: bool = False
    replays: str | os.PathLike[str] | None = None
    decisions: Target = None
    dataset: bool = False
    posteriors: bool = True

    def __enter__(self) -> Self:
        count, agents = len(self.pairings), [player.agent for player in self.players]
        if count * self.games > MAX_TOTAL_GAMES:
            raise InputError(
                f"{count:,} matches of {self.games:,} games are over the limit of {MAX_TOTAL_GAMES:,} games"
            )
        self._grader, self.graded = self.game.part("grader"), self.graded if self.game.is_solvable else 0
        if self.samples is not None:
            if not self.graded:
                raise InputError(
                    "samples is for exploitability, which is found in single games of Das unless it is skipped, "
                    "and for honesty in Dubh Solus"
                )
            self._grader._checked_samples(self.samples)
        self.results = [AgentResults(player.name) for player in self.players]
        self.usage: dict[str, Usage] = {}  # By name, over the matches in which an agent could forfeit.
        # With no progress, a language model's games are repeated after a failure, and must then find no replays.
        self._saves_last = self.progress is False and any(map(chat_agent_in, agents))
        self._unsaved: list[tuple[int, Match]] = []
        with ExitStack() as stack:
            stack.enter_context(keeping_replies(agents, self.replies_key))
            stack.enter_context(forfeiting(agents, self.forfeits))
            self._table = stack.enter_context(writing_decisions(self.decisions, self.dataset, self.posteriors))
            settings = self.kind, (self.game.as_json(), self.games, self.seed)
            self._progress = stack.enter_context(
                open_progress(settings, self.players, self.progress, self.same_agents, self.ray)
            )
            self._forecast_calls()
            self._folder = None
            if self.replays is not None:
                begun = [Match.from_record(self.game, entry["result"]) for entry in self._progress.saved.values()]
                self._folder = ReplayFolder(self.replays, self.games, count, self.seed, begun)
                stack.push(lambda kind, *_: None if kind else self._save_replays())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    @property
    def decision_table(self) -> Any:
        return self._table and self._table.table

    def play_all(self, on_match: Callable[[int, int], None] | None) -> Iterator[Match]:
        """Yield each pairing's match, from the saved progress or else from the workers."""
        sides = [(player.name, identity_of(player)) for player in self.players]
        records_actions, names = bool(self._folder or self._table), []
        for first, second, number, _ in self.pairings:
            forfeits = ["forfeits"] * any(self.players[place].agent.forfeits_on_fault for place in (first, second))
            names.append(key_of((first, second, number, records_actions, [sides[first], sides[second]], *forfeits)))

        def make_job(index: int) -> Job:
            *places, number, order = self.pairings[index]
            players = [self.players[place] for place in places]
            if self.ray is not False:
                players = [player.for_worker(side, self.seed, number) for side, player in enumerate(players)]
            return partial(
                _record, self.game, *players, self.games, self.seed, ((), ()), number, order, records_actions
            )

        for index, record in enumerate(self._progress.run(names, make_job)):
            yield self._add(index, Match.from_record(self.game, record))
            if on_match:
                on_match(index + 1, len(names))

    def play_here(self) -> Iterator[Match]:
        """Yield each pairing's match from this process, where the metrics can watch it and its last states are kept."""
        assert self.metrics is not None
        record = bool(self.metrics.needs_actions or self._folder or self._table)
        for index, (first, second, number, order) in enumerate(self.pairings):
            agent, opponent, callbacks = self.players[first], self.players[second], self.metrics.callbacks()
            match = play_match(self.game, agent, opponent, self.games, self.seed, callbacks, number, order, record)
            yield self._add(index, match)
            self.metrics.add(match, opponent, order + 1)

    def grade(self) -> None:
        for player, results in zip(self.players[: self.graded], self.results, strict=False):
            results.grade = self._grader.grade_in_evaluation(player.agent, self.game, self.samples, self.seed)

    def _add(self, index: int, match: Match) -> Match:
        places = self.pairings[index][:2]
        for side, place in enumerate(places):
            self.results[place].add(match.pairs, side)
        for name, usage in zip((match.agent, match.opponent), match.usage, strict=False):
            self.usage[name] = usage.plus(self.usage.get(name, Usage()))
        if self._folder:
            self._unsaved.append((index, match))
            if not self._saves_last:
                self._save_replays()
        if self._table:
            agents = [self.players[place].agent for place in places]
            self._table.add(
                Played(replay, f"match {index + 1}, pair {pair}", (agents[seat], agents[1 - seat]))
                for seat, pair, replay in match.replays(self.seed)
            )
        return match

    def _save_replays(self) -> None:
        while self._folder and self._unsaved:
            self._folder.save(*self._unsaved.pop(0))

    def _forecast_calls(self) -> None:
        """Say how many calls each language model will take, and refuse sampling that is over its budget."""
        matches = Counter(place for pairing in self.pairings for place in pairing[:2])
        for place, player in enumerate(self.players):
            if (chat := chat_agent_in(agent := player.agent)) is None:
                continue
            games = self.games * matches[place] * (self.metrics.times_played if self.metrics else 1)
            sampling = self._grader.calls_to_grade(agent, self.game, self.samples) if place < self.graded else 0
            if self.metrics and place == 0:
                sampling += self.metrics.sampling_calls * matches[place]
            playing, cache = games * calls_a_game(self.game), chat.service.cache
            how_long = " until this evaluation finishes." if chat.service.keeps_unfinished else ", and reused."
            if sampling:
                check_sampling_budget(agent, playing + sampling, "this evaluation", "lower the samples or the games")
            say(
                f"{agent.name}: about {playing:,.0f} calls for {games:,} games"
                + f", and up to {sampling:,.0f} to sample its play" * bool(sampling)
                + ". A game that ends early takes fewer, "
                + f"and retries can take {1 + chat.settings.retries} times as many."
                + (f" Replies are kept in {cache.path}{how_long}" if cache else " Replies are not kept."),
                errors=True,
            )


def _record(*arguments: Any) -> Record:
    return play_match(*arguments).as_record()
