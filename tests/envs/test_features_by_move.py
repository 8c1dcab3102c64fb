"""Feature set 3 of Dubh Solus agrees with the masks, and its ranges with the rules."""

import numpy as np
import pytest

from dasolus.agents import load
from dasolus.envs import dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import EVIDENCE_FEATURES, FEATURES_V3, MIRROR, MOVE_PLANES, OBSERVATION, features_v3

LAND, ASK = 196, 252
OPTIONS = [{}, {"glas": True, "deal": "even"}, {"spirits_ignore_cards": True}]


def steps_of_play(options):
    games, agent = dubh_solus_v0.batch(6, seed=3, **options), load("random", "dubh_solus")
    step = games.reset()
    for _ in range(250):
        yield games, step
        step = games.step(agent.act(step))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_moves_are_those_of_the_masks_and_the_planes_hold_through_a_move(options):
    last = None
    for _, step in steps_of_play(options):
        features = features_v3(step.observation)
        assert ((features >= FEATURES_V3.low) & (features <= FEATURES_V3.high)).all()
        prior = EVIDENCE_FEATURES.read(FEATURES_V3.read(features, "evidence"), "prior")
        assert np.allclose(prior, dubh_solus_v0.belief(step.observation))
        picks = (FEATURES_V3.read(features, "picks") * 275).round().astype(int) - 1
        landings, planes = FEATURES_V3.read(features, "landings"), FEATURES_V3.read(features, "triangles")
        for game, mask in enumerate(step.action_mask):
            if mask[LAND:ASK].any():
                assert np.array_equal(landings[game, 0], mask[LAND:ASK]) and picks[game, 1] < 0
                assert np.array_equal(last[1][game][last[0][game] == picks[game, 0]][0], mask[LAND:ASK])
                assert np.array_equal(planes[game], last[2][game])
            else:
                assert sorted(picks[game][picks[game] >= 0]) == np.flatnonzero(mask[:LAND]).tolist()
        last = picks, landings, planes


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_range_under_the_true_hand_is_what_the_opponent_can_reach(options):
    for games, step in steps_of_play(options):
        other = games.observe(1 - step.player)["observation"]
        ours, theirs = (FEATURES_V3.read(features_v3(seen), "triangles") for seen in (step.observation, other))
        cards = OBSERVATION.read(other, "hand")[:, None]
        allowed = (6 * MOVE_PLANES.read(ours, "opposing_range")).round() > 6 - np.where(cards, cards, 6)
        elsewhere = MOVE_PLANES.read(ours, "opposing") == 0  # A piece may walk back to where it stands.
        assert np.array_equal(allowed[elsewhere], MOVE_PLANES.read(theirs, "reach")[:, MIRROR][elsewhere])
