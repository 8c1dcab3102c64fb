"""What holds throughout every game of Dubh Solus."""

import random

import numpy as np
import pytest
from env_helpers import KINDS, REFERENCE_GAMES, fields, random_actions, reference_states

from dasolus.envs import dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import MIRROR, OBSERVATION


def owned(observations):
    """Pieces by game, first owner and kind, wherever they are, from Bright's observations."""
    seen = {name: OBSERVATION.read(observations, name) for name in ("pieces", "waiting", "lost", "turned")}
    counts = seen["pieces"].sum(axis=3) + seen["lost"] + (seen["waiting"][..., None] == np.arange(1, 5)).sum(axis=2)
    counts[:, :, 2:] += seen["turned"].sum(axis=2)[:, None] * np.array([[1], [-1]])
    return counts


def assert_sound(observations, glas):
    counts, pieces = owned(observations), OBSERVATION.read(observations, "pieces")
    assert (counts[:, :, :2] + counts[:, :, 2:] == 14).all()
    assert (counts[:, :, 2:] <= 7).all()
    assert glas or (counts[:, 1] == 7).all()
    assert not pieces.any(axis=2).all(axis=1).any()
    assert (observations >= OBSERVATION.low).all() and (observations <= OBSERVATION.high).all()


@pytest.mark.parametrize("options", [{}, {"glas": True}, {"return_on_capture": True}], ids=str)
def test_no_piece_is_made_or_mislaid_in_random_play(options):
    games, generator = dubh_solus_v0.batch(64, **options), np.random.default_rng(0)
    step = games.reset()
    for _ in range(600):
        step = games.step(random_actions(step.action_mask, generator))
        assert_sound(games.observe(0)["observation"], options.get("glas"))


def test_no_piece_is_made_or_mislaid_in_the_reference_games():
    for game in REFERENCE_GAMES:
        observations = np.array([state.observe(0)["observation"] for state in reference_states(game)])
        assert_sound(observations, game["options"].get("glas"))


@pytest.mark.parametrize("seed", range(4))
def test_under_glas_rules_swapping_seats_mirrors_observations_and_masks(seed):
    choices = random.Random(seed)
    hands = choices.sample(dubh_solus_v0.HANDS.tolist(), 2)
    triangles = choices.sample(range(49), 30)
    one, other = ({kind: choices.choices(half, k=7) for kind in KINDS} for half in (triangles[:15], triangles[15:]))

    def mirrored(side):
        return {kind: MIRROR[places].tolist() for kind, places in side.items()}

    state = dubh_solus_v0.position(bright=one, dark=other, hands=hands, glas=True)
    swapped = dubh_solus_v0.position(
        bright=mirrored(other), dark=mirrored(one), hands=hands[::-1], glas=True, to_move="dark"
    )
    for _ in range(150):
        assert swapped.legal_actions() == state.legal_actions()
        for seat in range(2):
            seen = fields(state, seat)
            assert fields(swapped, 1 - seat) == seen | {"seat": 1 - seat, "turn": seen["turn"] + 1}
        if state.over:
            break
        action = choices.choice(state.legal_actions())
        state.apply(action)
        swapped.apply(action)
