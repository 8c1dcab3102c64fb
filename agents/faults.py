"""Tracing an agent's fault to a game that shows it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import AgentError, InputError, ServiceError
from ..core.jit import Array
from ..envs.game import Game
from .base import Agent
from .chat.agent import chat_agent_in
from .row_draws import RowDraws, drawing_with
from .user_agents import RowError

View = dict[str, Array]


def rows_of_view(view: View, rows: Array | slice | int) -> View:
    return {key: each[rows] for key, each in view.items()}


class GameFault(AgentError):
    """An agent's failure in an evaluation, with the game that shows it.

    An env with `game_options`, reset with `seed` and stepped through `actions`, shows what the agent failed on. Those
    three are its attributes.

    Args:
        message: Names the agent and the fault.
        game_options: The env's options.
        seed: The reset's seed.
        actions: The action ids before the fault.
    """

    def __init__(
        self, message: str, game_options: Any = None, seed: int | None = None, actions: Sequence[int] = ()
    ) -> None:
        super().__init__(message)
        self.game_options, self.seed, self.actions = game_options, seed, list(actions)


def changed_option_values(game: Game) -> dict[str, Any]:
    defaults = type(game)().all_option_values()
    return {key: value for key, value in game.all_option_values().items() if value != defaults[key]}


def changed_options(game: Game) -> str:
    return "".join(f", {key}={value}" for key, value in changed_option_values(game).items())


def unchecked_actions(agent: Agent, view: View, draws: RowDraws | None = None) -> Array:
    """The agent's actions for a batch, legal or not. If the view has a `state`, that is changed in place."""
    try:
        with drawing_with(draws):
            if "state" in view:
                actions, view["state"][:] = agent.act(view, view["state"])
            else:
                actions = agent.act(view)
            return np.asarray(actions)
    except (AgentError, InputError):
        raise
    except Exception as error:
        raise RowError(f"agent {agent.name!r} raised {type(error).__name__}: {error}") from error


def checked_actions(agent: Agent, view: View, draws: RowDraws | None = None) -> Array:
    """Likewise, but they must be legal. A user's subclass of `Agent` has no wrapper to check it."""
    actions, masks = unchecked_actions(agent, view, draws), view["action_mask"]
    if actions.shape != masks.shape[:1] or actions.dtype.kind not in "iu":
        raise RowError(f"agent {agent.name!r} did not return one action id for each observation")
    legal = (actions >= 0) & (actions < masks.shape[1])
    legal &= masks[np.arange(len(masks)), actions * legal] != 0
    if not legal.all():
        row = legal.argmin()
        is_chat = chat_agent_in(agent) is not None
        fault = (
            "gave no valid reply, and cannot forfeit here" if is_chat else f"played the illegal action {actions[row]}"
        )
        raise RowError(f"agent {agent.name!r} {fault}", view["observation"][row])
    return actions


def find_row(agent: Agent, view: View, error: AgentError) -> tuple[int | None, AgentError]:
    """The row that shows a fault, and the fault there. If the error names none, each is tried alone."""
    observations = view["observation"]
    if isinstance(error, ServiceError):  # No game is to blame.
        raise error
    if len(observations) == 1:
        return 0, error
    if isinstance(error, RowError) and error.observation is not None:
        matching = np.flatnonzero((observations == error.observation).all(axis=1))
        if len(matching):
            return int(matching[0]), error
    for row in range(len(observations)):
        try:
            checked_actions(agent, rows_of_view(view, slice(row, row + 1)))
        except AgentError as alone:
            return row, alone
    return None, error


def check_apart(agents: Sequence[Agent]) -> None:
    """Refuse one object in two places if it remembers its game, since it would see both players' secrets."""
    seen = set()
    for agent in agents:
        if agent.one_game_at_a_time and id(agent.unwrapped) in seen:
            raise InputError(f"agent {agent.name!r} remembers its game, so each seat needs an object of its own")
        seen.add(id(agent.unwrapped))
