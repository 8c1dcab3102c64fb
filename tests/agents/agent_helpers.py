"""Views to show to agents, from seeded games."""

import numpy as np

from dasolus.agents import load
from dasolus.envs import das_v0, dubh_solus_v0

MODULES = {"das": das_v0, "dubh_solus": dubh_solus_v0}
ASK, NO, YES = 252, 272, 273


def stacked(views):
    return {key: np.stack([view[key] for view in views]) for key in ("observation", "action_mask")}


def repeated(view, times):
    return stacked([view] * times)


def rows_of(views, rows):
    return {key: array[rows] for key, array in views.items()}


def view_of(step):
    return {"observation": step.observation, "action_mask": step.action_mask}


def play_batch(game, players, size, seed=0, **options):
    """Yield the batch, its step and the actions about to be played, until every game is over."""
    batch = MODULES[game].batch(size, seed=seed, autoreset=False, illegal="raise", **options)
    step = batch.reset()
    while not step.done.all():
        actions = np.zeros(size, np.int64)
        for seat, player in enumerate(players):
            rows = (step.player == seat) & ~step.done
            actions[rows] = player.act(rows_of(view_of(step), rows))
        yield batch, step, actions
        step = batch.step(actions)


def random_views(game, size, seed=0, **options):
    """Every decision of some random games, as one batch."""
    player = load("random", game, seed, options)
    steps = [rows_of(view_of(step), ~step.done) for _, step, _ in play_batch(game, [player] * 2, size, seed, **options)]
    return {key: np.concatenate([views[key] for views in steps]) for key in steps[0]}


def start(game, seed=0, chance=None, **options):
    env = MODULES[game].env(**options)
    env.reset(seed=seed, options=chance)
    return env.clone_state()


def to_act(state):
    return state.observe(state.player)


class FirstLegal:
    """A user's agent with only `act`."""

    def act(self, view):
        return int(np.argmax(view["action_mask"]))


class Uniform:
    """A user's agent with only `probabilities`."""

    def probabilities(self, view):
        return view["action_mask"] / view["action_mask"].sum()
