"""Forfeits in place of errors: a fault then loses its own game, and stops no other."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ..core.console import say
from ..core.errors import AgentError, ServiceError
from ..core.jit import Array
from ..core.user_code import user_frames
from .base import Agent
from .chat.agent import chat_agent_in
from .faults import View, checked_actions, rows_of_view, unchecked_actions
from .row_draws import RowDraws, drawing_with


class Decided(NamedTuple):
    actions: Array  # An illegal one forfeits.
    replies: dict[int, list[str]]  # A language model's, by row.


def may_forfeit(agent: Agent) -> bool:
    return agent.forfeits_on_fault or chat_agent_in(agent) is not None


@contextmanager
def forfeiting(agents: Iterable[Agent], wanted: bool) -> Iterator[None]:
    """It is set on the agents, so that it also holds for their copies and on other workers."""
    changed = [agent for agent in agents if wanted and not agent.forfeits_on_fault]
    for agent in changed:
        agent.forfeits_on_fault = True
    try:
        yield
    finally:
        for agent in changed:
            agent.forfeits_on_fault = False


def decide(agent: Agent, view: View, draws: RowDraws | None = None) -> Decided:
    """As `checked_actions`, except for an agent that `may_forfeit`."""
    if not may_forfeit(agent) or agent.is_built_in:
        return Decided(checked_actions(agent, view, draws), {})
    with drawing_with(draws):
        keys = agent.next_keys(view["observation"])
    if chat := chat_agent_in(agent):
        chat.latest_replies = {}
        actions, said = unchecked_actions(agent, view, RowDraws(keys=keys, owner=agent)), chat.latest_replies
        return Decided(actions, {row: said[key] for row, key in enumerate(keys.tolist()) if key in said})
    # One row at a time, since asking again after a batch's fault would give the faulty row a second try.
    return Decided(np.array([_act_or_forfeit(agent, view, slice(row, row + 1), keys) for row in range(len(keys))]), {})


def _act_or_forfeit(agent: Agent, view: View, row: slice, keys: Array) -> int:
    try:
        return int(checked_actions(agent, rows_of_view(view, row), RowDraws(keys=keys[row], owner=agent))[0])
    except ServiceError:
        raise
    except AgentError as error:
        if not agent.has_shown_fault:  # Or a slip in the user's code would look like weak play.
            agent.has_shown_fault = True
            say(*user_frames(error).splitlines(), f"Forfeit: {error}. Its later ones are only counted.", errors=True)
        return agent.game.illegal_action(view["observation"][row][0])
