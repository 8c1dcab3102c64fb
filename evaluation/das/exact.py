"""Grading any agent exactly on one game of Das."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ...agents.base import Agent, ExactAgent
from ...agents.chat.agent import chat_agent_in
from ...agents.das.roster import plays_of
from ...agents.das.solver import Evaluated, equilibrium, expected_return, respond
from ...agents.das.strategy import MIDDLE, Strategy, TableAgent, patron_columns, sights
from ...agents.loading import load
from ...core.errors import InputError, one_of, tidy_name, whole_between
from ...core.jit import Array
from ...core.rng import derive_seed
from ...envs.das.game import Das, DasOptions
from ...envs.das.rules import COLUMNS, LAYOUTS, NONE
from ...envs.das.text import column_names
from ...envs.game import Game, seat_of
from .tabulating import Tabulator

SERIES_NOTE = (
    "Exact values, best responses and exploitability exist here only for a single game. In a series the best "
    "layout depends on the standing and on the opponent's habits, and a match can be lost by both, so series "
    "are measured by playing them."
)
_SAMPLING_NOTE = (
    "estimated from {:,} actions at each decision. That is biased upwards, since the response also exploits "
    "sampling noise"
)
_FORFEITS_NOTE = (
    ". It forfeited {:.1%} of the samples, so it is more exploitable than this: they are left out, and a decision "
    "with nothing else counts as uniform play"
)
DEFAULT_SAMPLES = 1000
_MAX_SAMPLES = 100_000


@dataclass(frozen=True)
class Solution:
    """Strategies for both seats, and what they earn: against each other, or against the agent that they answer.

    Attributes:
        game: Das, under the options that were solved.
        seats: Each seat's strategy and values, which the methods read.
        samples: Actions drawn at each decision, if the agent answered was sampled.
    """

    game: Game
    seats: tuple[Evaluated, Evaluated]
    samples: int | None = None

    @property
    def note(self) -> str:
        """`"exact"`, or how the agent was sampled."""
        return "exact" if self.samples is None else _SAMPLING_NOTE.format(self.samples)

    @property
    def value(self) -> float:
        """The host's expected return."""
        return self.seats[0].value

    @property
    def values(self) -> tuple[float, float]:
        """The host's expected return, and the guest's."""
        return self.seats[0].value, self.seats[1].value

    @property
    def patron_values(self) -> Array:
        """The host's expected return once both patrons are known, by its patron's column and then the guest's."""
        return self.seats[0].patron_values.copy()

    def mix(
        self, player: str | int, own_patron: int = NONE, opposing_patron: int = NONE, sensed: Any = None
    ) -> list[dict[str, Any]]:
        """Return the layouts to mix for two patrons, likeliest first.

        Args:
            player: `"player_0"`, `"player_1"`, 0 or 1.
            own_patron: Its patron's column, from 0 to 4. Leave it out in simple Das.
            opposing_patron: Likewise for the opponent.
            sensed: The opposing tiles that a seal leader has seen, by the opponent's column, 0 where unseen.

        Returns:
            For each layout, its `tiles` from their owner's left, its `probability`, and the named `plays` that it is.
        """
        seat, columns = seat_of(player), patron_columns(self.game.options)
        if own_patron not in columns or opposing_patron not in columns:
            raise InputError("patrons are columns from 0 to 4 in standard Das, and are left out in simple Das")
        shown = [0] * 5 if sensed is None else list(sensed)
        seen = sights(self.game.options, seat).tiles.tolist()
        if shown not in seen:
            raise InputError(f"with these seals player_{seat} cannot have sensed {shown}")
        probs = self.seats[seat].strategy.layouts[max(own_patron, 0), max(opposing_patron, 0), seen.index(shown)]
        return [
            {
                "tiles": LAYOUTS[layout].tolist(),
                "probability": float(probs[layout]),
                "plays": plays_of(LAYOUTS[layout].tolist(), own_patron, opposing_patron),
            }
            for layout in np.argsort(-probs, kind="stable")[: np.count_nonzero(probs)]
        ]

    def mixes(self, player: str | int, own_patron: int = NONE, opposing_patron: int = NONE) -> list[dict[str, Any]]:
        """Return `mix` for everything that the player can sense. Without a seal lead that is one entry.

        Args:
            player: `"player_0"`, `"player_1"`, 0 or 1.
            own_patron: Its patron's column, from 0 to 4. Leave it out in simple Das.
            opposing_patron: Likewise for the opponent.

        Returns:
            Dicts with the tiles `sensed`, and the `layouts` for them.
        """
        seen = sights(self.game.options, seat_of(player)).tiles.tolist()
        return [{"sensed": shown, "layouts": self.mix(player, own_patron, opposing_patron, shown)} for shown in seen]

    def wilds(self) -> dict[str, Any] | None:
        """Return the probability of each column on a wild: the `host`'s, and the `guest`'s by the host's patron.

        It is None without patrons.
        """
        host, guest = (seat.strategy.wild.tolist() for seat in self.seats)
        return {"host": host[0], "guest": guest} if self.game.options.patrons else None

    def agent(self, seed: int | None = 0) -> ExactAgent:
        """Make an agent that plays these strategies. It refuses a game with other options.

        Args:
            seed: Of its random stream.
        """
        return TableAgent(self.game, seed, self._strategy)

    def _strategy(self, options: DasOptions, seat: int) -> Strategy:
        if options != self.game.options:
            raise InputError(
                f"this solution is for {self.game.all_option_values()}, and cannot play under other options. "
                "The agent nash plays an equilibrium under any"
            )
        return self.seats[seat].strategy


@dataclass(frozen=True)
class Grade:
    """Exploitability: what a best response earns above the game's value, averaged over the two seats.

    Attributes:
        value: The figure. It is biased upwards if the agent was sampled.
        samples: Actions drawn at each decision. None means that it is exact.
        lower: If it was sampled, what the same response earns against fresh samples, which is biased downwards.
        misfit: Whether it was sampled because its actions do not fit its probabilities.
        forfeited: The share of the samples that it forfeited, which are left out.
    """

    value: float
    samples: int | None = None
    lower: float | None = None
    misfit: bool = False
    forfeited: float = 0.0

    @property
    def note(self) -> str:
        """`"exact"`, or how the agent was sampled and what that biases."""
        if self.samples is None:
            return "exact"
        return (
            f"{_SAMPLING_NOTE.format(self.samples)}. The same response earns {self.lower:.4f} against fresh samples, "
            "which is biased downwards"
            + ". Its actions do not fit its stated probabilities" * self.misfit
            + _FORFEITS_NOTE.format(self.forfeited) * bool(self.forfeited)
        )

    def as_json(self) -> dict[str, Any]:
        """Return the value, the lower estimate and the note as a dict for JSON."""
        return {"exploitability": self.value, "exploitability_lower": self.lower, "exploitability_note": self.note}


def solve(**options: Any) -> Solution:
    """Find an equilibrium of one game of Das, by linear programming.

    Args:
        **options: The game's options. A series is refused.
    """
    game = _single_game(options)
    return Solution(game, equilibrium(game.options))


def best_response(
    agent: Any,
    game_options: Mapping[str, Any] | None = None,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
    *,
    trust_code: bool = False,
) -> Solution:
    """Find the best response to an agent from each seat, in one game of Das.

    Args:
        agent: Anything that `load` takes.
        game_options: The game's options, laid over any that the agent was trained with. A series is refused.
        samples: For an agent without `probabilities`, the actions drawn at each decision, up to 100,000.
        seed: For those draws.
        trust_code: As in `load`.
    """
    tabulator = _tabulator(agent, game_options, seed, trust_code)
    [strategies], sampled = tabulator.strategies(checked_samples(samples), [seed])
    return _respond(tabulator.game, strategies, sampled)


def grade(
    agent: Any,
    game_options: Mapping[str, Any] | None = None,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
    *,
    trust_code: bool = False,
) -> Grade:
    """Measure an agent's exploitability in one game of Das, and say how it was measured.

    Args:
        agent: Anything that `load` takes.
        game_options: The game's options, laid over any that the agent was trained with. A series is refused.
        samples: For an agent without `probabilities`, the actions drawn at each decision, up to 100,000.
        seed: For those draws.
        trust_code: As in `load`.
    """
    return _grade(_tabulator(agent, game_options, seed, trust_code), samples, seed)


def exploitability(
    agent: Any,
    game_options: Mapping[str, Any] | None = None,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
    *,
    trust_code: bool = False,
) -> float:
    """Return what a best response earns above the value of one game of Das, averaged over the two seats.

    It is exact for an agent that plays its `probabilities`. Any other is sampled, and a warning states the bias.

    Args:
        agent: Anything that `load` takes.
        game_options: The game's options, laid over any that the agent was trained with. A series is refused.
        samples: For an agent that is sampled, the actions drawn at each decision, up to 100,000.
        seed: For those draws.
        trust_code: As in `load`.
    """
    result = grade(agent, game_options, samples, seed, trust_code=trust_code)
    if result.samples is not None:
        warnings.warn(f"exploitability is {result.note}", stacklevel=2)
    return result.value


def grade_in_evaluation(agent: Agent, game: Game, samples: int | None, seed: int) -> Grade | None:
    """Grade an agent, but sample it only if the user has chosen the samples, since calls may be paid for."""
    tabulator = Tabulator(agent, game)
    if samples is not None:
        return _grade(tabulator, samples, seed)
    stated = tabulator.stated(seed)
    return None if stated is None else Grade(_mean_gain(_respond(game, stated, None)))


def calls_to_grade(agent: Agent, game: Game, samples: int | None) -> int:
    """Return the calls of a language model that the samples which the user has chosen would take."""
    return Tabulator(agent, game).decisions * samples * 2 if samples and chat_agent_in(agent) else 0


def checked_samples(samples: int) -> int:
    return whole_between("samples", samples, 1, _MAX_SAMPLES)


def _single_game(options: Mapping[str, Any], kind: type[Game] = Das) -> Game:
    game = kind(options)
    if not game.is_solvable:
        raise InputError(SERIES_NOTE)
    return game


def _tabulator(agent: Any, options: Mapping[str, Any] | None, seed: int, trust_code: bool) -> Tabulator:
    """A loaded agent of a subclass of Das is graded in its own game, if that names a grader."""
    is_graded = isinstance(agent, Agent) and isinstance(agent.game, Das) and agent.game.parts.grader is not None
    loaded = load(agent, agent.game.lookup_name if is_graded else Das.name, seed, options, trust_code=trust_code)
    return Tabulator(loaded, _single_game({**loaded.game.all_option_values(), **(options or {})}, type(loaded.game)))


def _grade(tabulator: Tabulator, samples: int, seed: int) -> Grade:
    game, seeds = tabulator.game, [seed, derive_seed(seed, "fresh samples")]
    strategies, sampled = tabulator.strategies(checked_samples(samples), seeds)
    response, fresh = _respond(game, strategies[0], sampled), strategies[-1]
    if sampled is None:
        return Grade(_mean_gain(response))
    earned = [expected_return(game.options, seat, response.seats[seat].strategy, fresh[1 - seat]) for seat in range(2)]
    return Grade(_mean_gain(response), samples, sum(earned) / 2, tabulator.agent.has_probabilities, tabulator.forfeited)


def _mean_gain(response: Solution) -> float:
    """Average a response's returns over the seats. The game's values for the two cancel out."""
    return max(sum(response.values) / 2, 0.0)


def _respond(game: Game, strategies: list[Strategy], samples: int | None) -> Solution:
    as_host, as_guest = strategies
    return Solution(game, (respond(game.options, 0, as_guest), respond(game.options, 1, as_host)), samples)


def patron_pairs(solution: Solution, names: str | None) -> list[tuple[int, int]]:
    """Return the columns that `host,guest` or `all` stands for. By default both patrons are in the middle."""
    options = solution.game.options
    if not options.patrons:
        if names is not None:
            raise InputError("simple Das has no patrons")
        return [(NONE, NONE)]
    if names is None or tidy_name(names) == "all":
        return [(MIDDLE, MIDDLE)] if names is None else list(product(range(COLUMNS), range(COLUMNS)))
    aspects = [name.lower() for name in column_names(options.tribe)]
    if names.count(",") != 1:
        raise InputError(f"patrons must be HOST,GUEST or all, with each of the two from: {', '.join(aspects)}")
    host, guest = (aspects.index(one_of("Aspect", name, aspects)) for name in names.split(","))
    return [(host, guest)]
