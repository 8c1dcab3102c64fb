"""What `evaluate` measures in Dubh Solus beside the score: honesty, leaks, and predictions of the opposing hand."""

from dataclasses import dataclass

from ...agents.base import Agent
from ...agents.imagined_play import DEFAULT_SAMPLES, MAX_SAMPLES
from ...core.errors import whole_between
from ...envs.dubh_solus.game import DubhSolus
from .. import matches
from ..matches import BySeat, Match, Player
from .hand_guesses import GuessRecorder, predicts_hands, sum_up_guesses
from .honesty import TalkRecorder, measure_honesty
from .leaks import games_to_follow, measure_leaks

DEFAULT_LISTENER = "search_fast+credulous"  # Answers show only against an opponent that asks and listens.


@dataclass
class Metrics(matches.Metrics):
    game: DubhSolus

    def __post_init__(self) -> None:
        game, agent, pairs = self.game, self.player.agent, self.games // 2
        self._samples, self._followed = DEFAULT_SAMPLES if self.samples is None else self.samples, [0, 0]
        if self.honesty:
            self._followed = [games_to_follow(agent.in_seat(seat), self.leak_games, pairs) for seat in (0, 1)]
            options, per_game = game.options, DubhSolus.part("text").decisions_per_game(game)
            free_answers = options.stops * options.questions_per_stop * (options.dark_may_lie and not options.glas)
            self.opponents, self.times_played = (DEFAULT_LISTENER,), 2 if free_answers else 1  # Again, scrambled.
            # At most, every hand is sampled at each of Dark's answers, and throughout the games followed.
            decisions = pairs * free_answers + sum(self._followed) * per_game
            most_hands = int(game.allowed_hands.sum(axis=1).max())
            self.sampling_calls = decisions * most_hands * whole_between("samples", self._samples, 1, MAX_SAMPLES)

    def play(
        self, opponent: Player | Agent, order: int = 0, record: bool = False, callbacks: BySeat = ((), ())
    ) -> Match:
        game, agent, pairs, seed = self.game, self.player.agent, self.games // 2, self.seed
        talks = [TalkRecorder(agent, seat, pairs, self._samples, seed) for seat in (0, 1) if self.honesty]
        guesses = [GuessRecorder(agent, seat, pairs) for seat in (0, 1) if predicts_hands(agent)]
        callbacks = [[*callbacks[seat], *(kind[seat] for kind in (talks, guesses) if kind)] for seat in (0, 1)]
        match = super().play(opponent, order, record or any(self._followed), callbacks)
        if guesses:
            self.figures["hand_guesses"].append(sum_up_guesses(*guesses))
        if talks:
            honesty = (measure_honesty(game, self.player, opponent, talk, match, seed, order + 1) for talk in talks)
            self.figures["honesty"].append(tuple(honesty))
        if any(self._followed):
            followed = [games[:count] for games, count in zip(match.actions, self._followed, strict=True)]
            leaks = (
                measure_leaks(game, agent.in_seat(seat), seat, games, seed, self._samples, bool(match.usage))
                for seat, games in enumerate(followed)
            )
            self.figures["leaks"].append(tuple(leaks))
        return match
