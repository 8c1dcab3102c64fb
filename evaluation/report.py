"""One agent's evaluation: its matches, and whatever else its game lets us measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..agents.base import Agent
from ..agents.loading import load
from ..envs.catalogue import make_game
from ..envs.checks import InputError
from ..envs.game import Game
from .exact import SERIES_NOTE, Grade, grade
from .matches import Match, count_pairs, play_match

DEFAULT_OPPONENTS = {"das": ("random", "conservative"), "dubh_solus": ("random", "greedy")}


@dataclass(frozen=True)
class Report:
    agent: str
    game: Game
    seed: int
    matches: list[Match]
    grade: Grade | None = None  # For a single game of Das.

    @property
    def exploitability(self) -> float | None:
        return None if self.grade is None else self.grade.value

    def as_json(self) -> dict[str, Any]:
        document = {
            "agent": self.agent,
            "game": self.game.name,
            "env_version": self.game.env_version,
            "game_options": self.game.option_values(),
            "seed": self.seed,
            "results": [match.as_json() for match in self.matches],
        }
        if self.grade is not None:
            document |= self.grade.as_json()
        elif self.game.name == "das":
            document |= {"exploitability": None, "exploitability_note": SERIES_NOTE}
        return document


def line_up(
    agent: Any, against: Any, game: str | None, game_options: Mapping[str, Any] | None
) -> tuple[Game, Agent, list[Agent]]:
    """Load everyone before any game is played, so that a mistake shows at once."""
    loaded = load(agent, game, game_options=game_options)
    played = make_game(loaded.game.name, {**loaded.game.option_values(), **(game_options or {})})
    if against is None:
        against = DEFAULT_OPPONENTS[played.name]
    elif isinstance(against, str) or not isinstance(against, Sequence):
        against = [against]
    opponents = [load(opponent, played.name, game_options=played.option_values()) for opponent in against]
    if loaded.one_game_at_a_time and any(opponent is agent for opponent in against):
        raise InputError(f"agent {loaded.name!r} remembers its game, so each seat needs an object of its own")
    return played, loaded, opponents


def evaluate(
    agent: Any,
    against: Any = None,
    *,
    game: str | None = None,
    games: int = 1000,
    seed: int = 0,
    game_options: Mapping[str, Any] | None = None,
) -> Report:
    """Play `games` paired games against each opponent. Agents are anything that `load` takes."""
    count_pairs(games)
    played, loaded, opponents = line_up(agent, against, game, game_options)
    matches = [play_match(played, loaded, opponent, games, seed) for opponent in opponents]
    is_solved = played.name == "das" and played.options.series == "game"
    exact = grade(loaded, played.option_values(), seed=seed) if is_solved else None
    return Report(loaded.name, played, seed, matches, exact)
