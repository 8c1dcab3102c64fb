"""Equilibria, best responses and exploitability, in any game that is small enough.

The work is done by the game's `grader` part, a module with:

- `Tabulator`, which asks an agent for its policy, and `checked_policy(game, array)` for a user's own;
- `mixed(game, policies, weights)`, the policy of drawing one of several for each game and seat. Without it a
  population is asked as any other agent is;
- `solve(game, tolerance)` and `respond(game, policy, samples)`, which return a `Solution`;
- `honesty(response)` for the further fields of a `Grade`, and `earned(response, policy)`, a response's mean return
  against another policy;
- `check_solvable(game)`, and `UNSOLVABLE_NOTE` for an evaluation where that fails.
"""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numpy as np

from ..agents.base import Agent
from ..agents.chat.agent import calls_allowed, chat_agent_in
from ..agents.loading import fitting_games, is_openspiel, load
from ..agents.populations import Population, is_weights
from ..agents.rosters import agent_path, is_named, split_manners
from ..agents.user_agents import UnnamedGameError
from ..core.errors import InputError
from ..core.jit import Array
from ..core.rng import derive_seed
from ..envs.game import Game
from ..envs.registry import GAMES, make_game
from .grades import Grade, Solution
from .tabulating import OnCalls, PopulationTabulator, Tabulator


def solve(game: str | None = None, *, tolerance: float | None = None, **options: Any) -> Any:
    """Find an equilibrium: of one game of Das by linear programming, or of a small game of Dubh Solus by CFR.

    Args:
        game: `"das"` or `"dubh_solus"`. By default Das, unless the options settle it.
        tolerance: In Dubh Solus, the exploitability at which to stop. By default 0.0001.
        **options: The game's options, such as `scenario="small"`. A series is refused, as is a game that is too large.

    Returns:
        A `DasSolution` or a `TreeSolution`.
    """
    played = make_game(chosen_game(game, options), options)
    return grader_of(played).solve(played, tolerance)


def best_response(
    agent: Any,
    game_options: Mapping[str, Any] | None = None,
    samples: int | None = None,
    seed: int = 0,
    *,
    game: str | None = None,
    trust_code: bool = False,
) -> Any:
    """Find the best response to an agent from each seat.

    Args:
        agent: As in `grade`.
        game_options: The game's options, laid over any that the agent was trained with.
        samples: As in `grade`.
        seed: For those draws.
        game: As in `grade`.
        trust_code: As in `load`.

    Returns:
        A `DasSolution` or a `TreeSolution`.
    """
    loaded, played = load_with_game(agent, game, game_options, seed, trust_code)
    if isinstance(loaded, np.ndarray):
        return _respond_to_array(played, loaded.copy())  # The user may change theirs.
    [policy], sampled = tabulator_of(loaded, played).policies(samples, [seed])
    return grader_of(played).respond(played, policy, sampled)


def grade(
    agent: Any,
    game_options: Mapping[str, Any] | None = None,
    samples: int | None = None,
    seed: int = 0,
    *,
    game: str | None = None,
    trust_code: bool = False,
) -> Grade:
    """Measure an agent's exploitability, in Dubh Solus also its cost of honesty, and say how it was measured.

    Args:
        agent: Anything that `load` takes, or in Dubh Solus a policy of the `PublicTree` as a NumPy array. The response
            to a dict of weights knows the weights, but not which member was drawn.
        game_options: The game's options, laid over any that the agent was trained with. A series is refused, as is a
            game that is too large.
        samples: For an agent without `probabilities`, the actions drawn at each decision, up to 100,000. By default
            1,000, but in Dubh Solus it must be given if those could take over 2,000,000 calls.
        seed: For those draws.
        game: `"das"` or `"dubh_solus"`. By default Das, unless the agent or the options settle it.
        trust_code: As in `load`.
    """
    return _grade(*load_with_game(agent, game, game_options, seed, trust_code), samples, seed)[0]


def exploitability(
    agent: Any,
    game_options: Mapping[str, Any] | None = None,
    samples: int | None = None,
    seed: int = 0,
    *,
    game: str | None = None,
    trust_code: bool = False,
) -> float:
    """Return what a best response earns above the game's value, averaged over the two seats.

    It is exact for an agent that plays its `probabilities`. Any other is sampled, and a warning states the bias.

    Args:
        agent: As in `grade`.
        game_options: The game's options, laid over any that the agent was trained with.
        samples: As in `grade`.
        seed: For those draws.
        game: As in `grade`.
        trust_code: As in `load`.
    """
    result, _ = _grade(*load_with_game(agent, game, game_options, seed, trust_code), samples, seed, honesty=False)
    if result.samples is not None:
        warnings.warn(f"exploitability is {result.note}", stacklevel=2)
    return result.value


def grade_in_evaluation(
    agent: Agent, game: Game, samples: int | None, seed: int, on_calls: OnCalls | None = None
) -> Grade | None:
    """Find an agent's exploitability, but sample it only if given `samples`, since calls may be paid for."""
    if over_budget(agent, game):
        return None
    if samples is not None:
        return _grade(agent, game, samples, seed)[0]
    tabulator = tabulator_of(agent, game)
    tabulator.on_calls = on_calls
    return None if (policy := tabulator.stated(seed)) is None else grade_of(grader_of(game).respond(game, policy, None))


def grade_and_response(agent: Agent, game: Game, seed: int) -> tuple[Grade | None, Sequence[float | None]]:
    """Return exploitability and a best response's returns, or Nones unless the default samples allow both."""
    if game.is_solvable:
        tabulator, grader = tabulator_of(agent, game), grader_of(game)
        if samples := tabulator.default_samples:
            found, response = _grade(agent, game, samples, seed)
            return found, response.values
        if (policy := tabulator.stated(seed)) is not None:
            return grade_of(response := grader.respond(game, policy, None)), response.values
    return None, (None, None)


def calls_to_grade(agent: Agent, game: Game, samples: int | None) -> int:
    """Refuse samples that would take too many calls, and return those that a language model would take."""
    if agent.has_probabilities:
        return tabulator_of(agent, game).stated_calls if chat_agent_in(agent) else 0
    if samples is None:
        return 0
    calls = tabulator_of(agent, game).checked_calls(samples, 2)
    return calls if chat_agent_in(agent) else 0


def has_stated_policy(agent: Agent) -> bool:
    """Whether it states probabilities, or every member does, so that it can be evaluated without samples."""
    return all(each.has_probabilities for each in (agent.members if isinstance(agent, Population) else [agent]))


def over_budget(agent: Agent, game: Game) -> str:
    """If it is a language model with probabilities whose budget does not cover its exact evaluation, say so."""
    if not (agent.has_probabilities and (chat := chat_agent_in(agent))):
        return ""
    calls, allowed = tabulator_of(agent, game).stated_calls, calls_allowed(chat)
    return f"it could take {calls:,} calls, and {allowed:,} are allowed: give a larger max_calls" * (calls > allowed)


def grader_of(game: Game) -> Any:
    """Return a game's grader, or refuse a game that cannot be solved."""
    if (grader := game.part("grader")) is None:
        raise InputError(
            f"{game.env_id} cannot be solved or evaluated exactly, since it names no grader among its parts"
        )
    grader.check_solvable(game)
    return grader


def tabulator_of(agent: Agent, game: Game, **settings: Any) -> Tabulator:
    """Return what asks an agent for its policy. A population's members are asked one by one."""
    grader = grader_of(game)
    if isinstance(agent, Population) and hasattr(grader, "mixed"):
        members = [grader.Tabulator(member, game, **settings) for member in agent.members]
        return PopulationTabulator(agent, members, partial(grader.mixed, game, weights=agent.weights))
    return cast(Tabulator, grader.Tabulator(agent, game, **settings))


def load_with_game(
    agent: Any, game: str | None, options: Mapping[str, Any] | None, seed: int, trust_code: bool
) -> tuple[Any, Game]:
    """Load an agent, and return the game in which to evaluate it. A policy array stays as it is."""
    if isinstance(agent, np.ndarray):
        return agent, make_game(chosen_game(game, options), options)
    loaded = None
    if game is None and _may_settle_game(agent):
        with suppress(UnnamedGameError):
            loaded = load(agent, None, seed, options, trust_code=trust_code)
    if loaded is None:
        loaded = load(agent, chosen_game(game, options), seed, options, trust_code=trust_code)
    return loaded, loaded.game.with_options(options)


def chosen_game(game: str | None, options: Mapping[str, Any] | None) -> str:
    """Return the game that was named, or else the one that knows most of the options' names. Das wins a tie."""
    return fitting_games(GAMES, options)[0] if game is None else game


def grade_of(response: Solution, honesty: bool = True) -> Grade:
    """Return the figures of the policy that a best response answers. The seats' values of the game cancel out."""
    figures = grader_of(response.game).honesty(response) if honesty and response.samples is None else {}
    return Grade(max(sum(response.values) / 2, 0.0), **figures)


def _may_settle_game(agent: Any) -> bool:
    if is_weights(agent):
        return any(map(_may_settle_game, agent))
    if isinstance(agent, Agent) or is_openspiel(agent):
        return getattr(agent, "has_game", True)  # A `ChatAgent` may have been made without one.
    return agent_path(agent)[0] is not None or (isinstance(agent, str) and is_named(split_manners(agent)[0]))


def _respond_to_array(game: Game, policy: Array) -> Any:
    grader = grader_of(game)
    return grader.respond(game, grader.checked_policy(game, policy), None)


def _grade(agent: Any, game: Game, samples: int | None, seed: int, honesty: bool = True) -> tuple[Grade, Solution]:
    """Return an agent's exploitability, and the best response that it rests on."""
    if isinstance(agent, np.ndarray):
        return grade_of(response := _respond_to_array(game, agent), honesty), response
    tabulator, grader = tabulator_of(agent, game), grader_of(game)
    policies, sampled = tabulator.policies(samples, [seed, derive_seed(seed, "fresh samples")])
    found = grade_of(response := grader.respond(game, policies[0], sampled), honesty)
    if sampled is not None:
        lower = grader.earned(response, policies[1])
        found = Grade(found.value, sampled, lower, tabulator.has_probabilities, tabulator.forfeited)
    return found, response
