# MOVED
from .faults import actions_or_forfeits, forfeiting, may_forfeit, old_call  # noqa


def decide(agent, view, draws=None):  # type: ignore
    return old_call(actions_or_forfeits, agent, view, draws)
