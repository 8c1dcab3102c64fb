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


def test_a_setup_is_the_whole_army_and_only_its_questions_are_asked():
    setup = {"bright": {"spirit": [11], "sailor": [47, 47]}, "dark": {"spirit": [3], "farmer": [8, 9, 40]}}
    games = dubh_solus_v0.batch(64, setup=setup, questions=[["water", 2]], stops=[0, 2], turn_limit=15)
    step, generator = games.reset(), np.random.default_rng(0)
    for _ in range(200):
        assert np.flatnonzero(step.action_mask[:, 252:272].any(axis=0)).tolist() in ([], [6])
        assert not step.action_mask[step.player == 0, 252:272].any()
        step = games.step(random_actions(step.action_mask, generator))
        counts = owned(games.observe(0)["observation"])
        assert (counts[:, 0, :2] + counts[:, 0, 2:] == [1, 2]).all() and (counts[:, 1] == [1, 0, 3, 0]).all()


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
