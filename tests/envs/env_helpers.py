"""Playing seeded games and reading positions, for the tests of the envs."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from plain.dubh_solus import CONVERT, LAND, named_by

from dasolus.envs import das_v0, dubh_solus_v0

DATA = Path(__file__).parents[1] / "data"
REFERENCE_GAMES = [json.loads(line) for line in (DATA / "dubh_solus_games.jsonl").read_text().splitlines()]
PLAYERS = ("player_0", "player_1")
KINDS = ("spirit", "genius", "farmer", "sailor")

DAS_OPTIONS = [
    {},
    {"patrons": False, "tribe": "life"},
    {"seals": (6, 0), "tribe": "blood", "reward": "points"},
    {"series": "match", "tribe": "tears"},
    {"series": "final", "seals": (1, 9)},
]
ENDGAME = {
    "setup": {"bright": {"spirit": [11], "farmer": [47]}, "dark": {"spirit": [3], "farmer": [8]}},
    "deal": [[1, 1, 2, 1], [2, 1, 1, 1]],
    "turn_limit": 2,
    "stops": [1, 0],
    "questions_per_stop": 1,
    "questions": [["fire", 2]],
}
DUBH_SOLUS_OPTIONS = [
    {"turn_limit": 8},
    {"turn_limit": 6, "glas": True, "reward": "points"},
    {"turn_limit": 5, "deal": "even"},
]


def setups(*pairs):
    """Run a test for each (module, options) pair."""
    names = [f"{module.__name__.split('.')[-1]}-{'-'.join(map(str, given.values()))}" for module, given in pairs]
    return pytest.mark.parametrize(("module", "options"), pairs, ids=names)


every_setup = setups(
    *[(das_v0, options) for options in DAS_OPTIONS], *[(dubh_solus_v0, options) for options in DUBH_SOLUS_OPTIONS]
)
both_games = setups((das_v0, {"series": "match"}), (dubh_solus_v0, {"turn_limit": 4}))


def legal(view):
    return np.flatnonzero(view["action_mask"]).tolist()


def illegal(view):
    return int(np.argmin(view["action_mask"]))


def random_actions(masks, generator):
    return (generator.random(masks.shape) * masks).argmax(axis=1)


def same(first, second):
    """Whether two nests of dicts, sequences and arrays are equal."""
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(same, first, second))
    return np.array_equal(first, second)


def start(module, seed=0, chance=None, **options):
    env = module.env(**options)
    env.reset(seed=seed, options=chance)
    return env.clone_state()


def random_states(module, options, seed):
    """Each state of one random game, and then an ending by forfeit from one of them."""
    state, choices, states = start(module, seed, **options), random.Random(seed), []
    while not state.over:
        states.append(state.clone())
        state.apply(choices.choice(state.legal_actions()))
    forfeited = choices.choice(states).clone()
    forfeited.apply(illegal(forfeited.observe(forfeited.player)), forfeit=True)
    return [*states, state, forfeited]


def many_states(module, options):
    """Enough states to take in every phase."""
    return [state for seed in range(12 if module is das_v0 else 2) for state in random_states(module, options, seed)]


def reference_states(game):
    state = start(dubh_solus_v0, chance={"hands": game["hands"]}, **game["options"])
    yield state.clone()
    for action in game["actions"]:
        state.apply(action)
        yield state.clone()


def fields(state, seat=0):
    """A player's observation by name, as plain lists and numbers."""
    layout, observation = state.game.layout, state.observe(seat)["observation"]
    return {name: layout.read(observation, name).tolist() for name in layout}


# Dubh Solus by the board's own numbers, whoever is to move


def picked(state, kind, origin):
    state = state.clone()
    state.apply(KINDS.index(kind) * 49 + named_by(state.player, origin))
    return state


def targets(state, kind, origin):
    actions = picked(state, kind, origin).legal_actions()
    return {named_by(state.player, action - LAND) for action in actions if action < CONVERT}


def moved(state, kind, origin, target, convert=False):
    state = picked(state, kind, origin)
    state.apply((CONVERT if convert else LAND) + named_by(state.player, target))
    return state


def _by_kind(kinds, counts):
    return {kind: np.repeat(range(49), row).tolist() for kind, row in zip(kinds, counts, strict=True) if any(row)}


def pieces(state, side):
    return _by_kind(KINDS, fields(state)["pieces"][side])


def turned(state):
    return _by_kind(KINDS[2:], fields(state)["turned"])


def line(state, side):
    seen = fields(state)
    return [
        (KINDS[kind - 1], clock)
        for kind, clock in zip(seen["waiting"][side], seen["clocks"][side], strict=True)
        if kind
    ]
