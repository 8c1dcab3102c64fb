"""Checked calls of an agent. A fault is traced to the row that shows it, or else forfeits only that row's game."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..core.console import say
from ..core.errors import AgentError, InputError, ServiceError
from ..core.jit import Array
from ..core.user_code import user_frames
from ..envs.text import Conversation
from .base import Agent
from .chat.agent import chat_agent_in
from .user_agents import RowError, check_legal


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


def checked_actions(agent: Agent, observations: Array, masks: Array, states: Array, keys: Array) -> tuple[Array, Array]:
    """Return legal actions and the next states, or raise a `RowError` with the row that shows the fault."""
    try:
        actions, after = agent.decide_batch(observations, masks, states, keys)
        fault = "gave no valid reply, and cannot forfeit here" if chat_agent_in(agent) else None
        check_legal(agent, actions, masks, keys, fault)
    except (ServiceError, InputError):  # No game is to blame.
        raise
    except Exception as cause:
        named = "" if isinstance(cause, AgentError) else f"agent {agent.name!r} raised {type(cause).__name__}: "
        error, key = RowError(f"{named}{cause}"), cause.key if isinstance(cause, RowError) else None
        if key is not None or len(keys) == 1:
            error.row = int((keys == key).argmax())
        else:
            for row in range(len(keys)):
                try:
                    checked_actions(agent, *(each[row : row + 1] for each in (observations, masks, states, keys)))
                except RowError as alone:
                    alone.row = row
                    raise
        raise error from cause.__cause__ if isinstance(cause, RowError) else cause
    return actions, after


def actions_or_forfeits(
    agent: Agent, observations: Array, masks: Array, states: Array, keys: Array
) -> tuple[Array, Array]:
    """As `checked_actions`, but the fault of an agent that `may_forfeit` becomes an illegal action."""
    if not may_forfeit(agent) or agent.is_built_in:
        return checked_actions(agent, observations, masks, states, keys)
    if chat := chat_agent_in(agent):
        chat.latest_conversations = {}
        return agent.decide_batch(observations, masks, states, keys)
    actions, after = np.empty(len(keys), np.int64), states.copy()
    # One row at a time, since asking again after a batch's fault would give the faulty row a second try.
    for row in range(len(keys)):
        try:
            one = (each[row : row + 1] for each in (observations, masks, states, keys))
            [actions[row]], [after[row]] = checked_actions(agent, *one)
        except RowError as error:
            if not agent.has_shown_fault:  # Or a slip in the user's code would look like weak play.
                agent.has_shown_fault, notice = True, f"Forfeit: {error}. Its later ones are only counted."
                say(*user_frames(error).splitlines(), notice, errors=True)
            actions[row] = agent.game.illegal_action(observations[row])
    return actions, after


def stated_probs(agent: Agent, observations: Array, masks: Array, states: Array) -> tuple[Array, Array]:
    """Return the agent's probabilities and the next states. What a subclass's `weigh` raises is an `AgentError`."""
    try:
        return agent.decide_batch(observations, masks, states, None)
    except (AgentError, InputError):
        raise
    except Exception as cause:
        raise AgentError(f"agent {agent.name!r} raised {type(cause).__name__}: {cause}") from cause


def conversations_of(agent: Agent, keys: Array) -> dict[int, Conversation]:
    """Return a language model's conversations by row, after a call with these keys."""
    latest = chat.latest_conversations if (chat := chat_agent_in(agent)) else {}
    return {row: latest[key] for row, key in enumerate(keys.tolist()) if key in latest} if latest else {}


def may_forfeit(agent: Agent) -> bool:
    return agent.forfeits_on_fault or chat_agent_in(agent) is not None


@contextmanager
def forfeiting(agents: Iterable[Agent], wanted: bool) -> Iterator[None]:
    """Let these agents forfeit. That is set on them, so that it also holds for their copies and on other workers."""
    changed = [agent for agent in agents if wanted and not agent.forfeits_on_fault]
    for agent in changed:
        agent.forfeits_on_fault = True
    try:
        yield
    finally:
        for agent in changed:
            agent.forfeits_on_fault = False


def is_forfeit(masks: Array, actions: Array) -> Array:
    """Return, for each row, whether its action is outside its mask."""
    return np.asarray(masks[np.arange(len(actions)), actions] == 0)


def raise_unless_forfeit(agent: Agent, error: AgentError) -> None:
    """Raise the error, unless it would only have lost a game: then it must not stop a measurement either."""
    if isinstance(error, ServiceError) or not may_forfeit(agent):
        raise error


def check_apart(agents: Sequence[Agent]) -> None:
    """Refuse one object in two places if it remembers its game, since it would see both players' secrets."""
    seen = set[int]()
    for agent in agents:
        if seen & (own := set(map(id, agent.object_cells))):
            raise InputError(f"agent {agent.name!r} remembers its game, so each seat needs an object of its own")
        seen |= own
