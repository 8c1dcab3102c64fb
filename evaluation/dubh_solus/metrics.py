"""What `evaluate` measures in Dubh Solus beside the score: honesty, leaks, and predictions of the opposing hand."""

from collections.abc import Mapping
from typing import Any

from ...agents.base import Agent
from ...agents.imagined_play import DEFAULT_SAMPLES, MAX_SAMPLES
from ...core.errors import whole_between
from ...envs.dubh_solus.game import DubhSolus
from ...envs.dubh_solus.record import BRIGHT
from ..games import GameCallback
from ..matches import Match
from ..pairings import Pairing
from .hand_guesses import GuessRecorder, predicts_hands, sum_up_guesses
from .honesty import Honesty, TalkRecorder, measure_honesty
from .leaks import games_to_follow, measure_leaks

DEFAULT_LISTENER = "search_fast+credulous"  # Answers show only against an opponent that asks and listens.


class Metrics:
    """Dubh Solus's `pairings.Metrics`. The arguments are those of `evaluate`."""

    def __init__(
        self, game: DubhSolus, agent: Agent, games: int, honesty: bool, samples: int | None, leak_games: int | None
    ) -> None:
        self._game, self._agent, self._pairs, self._honesty = game, agent, games // 2, honesty
        self._samples = DEFAULT_SAMPLES if samples is None else samples
        self._followed = [games_to_follow(agent.in_seat(seat), leak_games, self._pairs) for seat in (0, 1) if honesty]
        free_answers = game.most_questions(BRIGHT) if honesty and game.options.allows_lies else 0  # In a game.
        self.opponents = (DEFAULT_LISTENER,) if honesty else ()
        self.times_played, self.needs_actions, self.sampling_calls = 1 + bool(free_answers), any(self._followed), 0.0
        if honesty:  # At most, every hand is sampled at each of Dark's answers, and throughout the games followed.
            answers = self._pairs * free_answers
            decisions = answers + sum(self._followed) * DubhSolus.part("text").decisions_per_game(game)
            most_hands = int(game.allowed_hands.sum(axis=1).max())
            drawn = whole_between("samples", self._samples, 1, MAX_SAMPLES)
            self.sampling_calls = decisions * most_hands * (1 if agent.has_probabilities else drawn)

    def callbacks(self, seat: int, seed: int) -> list[GameCallback]:
        talk = [TalkRecorder(self._game, self._agent, seat, self._pairs, self._samples, seed)] if self._honesty else []
        return [*talk, GuessRecorder(self._agent, seat, self._pairs)] if predicts_hands(self._agent) else [*talk]

    def figures(self, pairing: Pairing, match: Match, callbacks: list[list[Any]]) -> dict[str, Any]:
        game, seed, found = self._game, pairing.seed, dict[str, Any]()
        if predicts_hands(self._agent):
            found["hand_guesses"] = sum_up_guesses(*(guesses for *_, guesses in callbacks))
        if self._honesty:
            found["honesty"] = tuple(
                measure_honesty(game, *pairing.players, talk, match, seed, pairing.order + 1) for talk, *_ in callbacks
            )
        if self.needs_actions:
            followed = [games[:count] for games, count in zip(match.actions, self._followed, strict=True)]
            found["leaks"] = tuple(
                measure_leaks(game, self._agent.in_seat(seat), seat, games, seed, self._samples, bool(match.usage))
                for seat, games in enumerate(followed)
            )
        return found

    def as_record(self, figures: Mapping[str, Any]) -> dict[str, Any]:
        return {side: own.as_json() for side, own in zip(self._game.seat_names, figures["honesty"], strict=True)}

    def from_record(self, record: Mapping[str, Any]) -> dict[str, Any]:
        sides = enumerate(self._game.seat_names)
        return {"honesty": tuple(Honesty.from_json(record[side], self._game, seat) for seat, side in sides)}
