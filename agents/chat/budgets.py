# MOVED
from ...envs.game import Game
from .agent import check_sampling_budget, refuse_language_model  # noqa


def calls_a_game(game: Game) -> float:
    return float(game.required_part("text").decisions_per_game(game))


def free_answers(game: Game) -> int:
    """The most that Dark can give in a game of Dubh Solus. A forced answer takes no call."""
    options = game.options
    return int(options.stops * options.questions_per_stop * (options.dark_may_lie and not options.glas))
