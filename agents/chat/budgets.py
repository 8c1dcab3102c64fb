"""How many calls a language model's games take, and the budget for sampling it."""

from ...core.errors import InputError
from ...envs.das.game import Das
from ...envs.game import Game
from ..base import Agent
from .agent import chat_agent_in

DEFAULT_SAMPLING_BUDGET = 10_000
_WILD = 1 / 6


def calls_a_game(game: Game) -> float:
    """For one seat, in a game that runs its course with every question asked, and without retries."""
    options = game.options
    if isinstance(game, Das):
        return (1 + _WILD * options.patrons) * (1 if options.series == "game" else 3)
    return float(options.turn_limit + options.stops * options.questions_per_stop + free_answers(game) / 2)


def free_answers(game: Game) -> int:
    """The most that Dark can give in a game of Dubh Solus. A forced answer takes no call."""
    options = game.options
    return int(options.stops * options.questions_per_stop * (options.dark_may_lie and not options.glas))


def check_sampling_budget(agent: Agent, calls: float, purpose: str, remedy: str) -> None:
    """Refuse, before any call, what could take a language model over its budget."""
    if (chat := chat_agent_in(agent)) is None:
        return
    limit = chat.settings.max_calls
    budget, calls = DEFAULT_SAMPLING_BUDGET if limit is None else limit, calls * (1 + chat.settings.retries)
    if calls > budget:
        raise InputError(
            f"{purpose} could take {calls:,.0f} calls of {agent.name} with retries, and its budget is {budget:,}: "
            f"{remedy}, or give it a larger max_calls"
        )


def refuse_language_model(agent: Agent, purpose: str) -> None:
    if chat_agent_in(agent):
        raise InputError(f"{purpose} has no budget for calls, so it takes no language model: use evaluate or compare")
