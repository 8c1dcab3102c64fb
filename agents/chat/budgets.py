# MOVED
from ...envs.das.game import Das
from ...envs.game import Game
from .agent import check_sampling_budget, refuse_language_model  # noqa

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
