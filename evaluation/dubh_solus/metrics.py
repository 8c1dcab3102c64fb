"""What `evaluate` measures in Dubh Solus beside the score: honesty, leaks, and predictions of the opposing hand."""

from collections import defaultdict
from collections.abc import Sequence

from ...agents.base import Agent
from ...agents.chat.budgets import calls_a_game, free_answers
from ...agents.imagined_play import DEFAULT_SAMPLES, MAX_SAMPLES
from ...core.checks import whole_between
from ...envs.dubh_solus.game import DubhSolus
from .. import matches
from ..games import GameCallback
from ..matches import Match, Player
from .hand_guesses import GuessRecorder, predicts_hands, sum_up_guesses
from .honesty import TalkRecorder, measure_honesty
from .leaks import games_to_follow, measure_leaks

DEFAULT_LISTENER = "search_fast+credulous"  # Answers show only against an opponent that asks and listens.


class Metrics(matches.Metrics):
    def __init__(
        self,
        game: DubhSolus,
        player: Player,
        games: int,
        seed: int,
        honesty: bool,
        samples: int | None,
        leak_games: int | None,
    ) -> None:
        self._player, self._pairs, self._seed, self._honesty = player, games // 2, seed, honesty
        self._samples, self.figures = DEFAULT_SAMPLES if samples is None else samples, defaultdict(list)
        if not honesty:
            return
        self._followed = [games_to_follow(player.agent.in_seat(seat), leak_games, self._pairs) for seat in (0, 1)]
        self.opponents, self.needs_actions = (DEFAULT_LISTENER,), any(self._followed)
        self.times_played = 2 if free_answers(game) else 1  # Again with scrambled answers.
        # At most, every hand is sampled at each of Dark's answers, and throughout the games followed.
        decisions = self._pairs * free_answers(game) + sum(self._followed) * calls_a_game(game)
        most_hands = int(game.allowed_hands.sum(axis=1).max())
        self.sampling_calls = decisions * most_hands * whole_between("samples", self._samples, 1, MAX_SAMPLES)

    def callbacks(self) -> Sequence[Sequence[GameCallback]]:
        agent, pairs = self._player.agent, self._pairs
        self._talk = [TalkRecorder(agent, seat, pairs, self._samples, self._seed) for seat in (0, 1) if self._honesty]
        self._guesses = [GuessRecorder(agent, seat, pairs) for seat in (0, 1) if predicts_hands(agent)]
        return [[kind[seat] for kind in (self._talk, self._guesses) if kind] for seat in (0, 1)]

    def add(self, match: Match, opponent: Player | Agent, order: int) -> None:
        game, player, seed = match.game, self._player, self._seed
        if self._guesses:
            self.figures["hand_guesses"].append(sum_up_guesses(*self._guesses))
        if self._talk:
            honesty = (measure_honesty(game, player, opponent, talk, match, seed, order) for talk in self._talk)
            self.figures["honesty"].append(tuple(honesty))
        if self.needs_actions:
            followed = [games[:count] for games, count in zip(match.actions, self._followed, strict=True)]
            leaks = (
                measure_leaks(game, player.agent.in_seat(seat), seat, games, seed, self._samples, bool(match.usage))
                for seat, games in enumerate(followed)
            )
            self.figures["leaks"].append(tuple(leaks))
