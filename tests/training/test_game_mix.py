"""`game_mix`: one run under several sets of options."""

import numpy as np
import pytest
from training_helpers import TINY, resumes_exactly

from dasolus.envs import InputError, dubh_solus_v0
from dasolus.training import TrainingGames, load_config
from dasolus.training.algorithms import build_learner

MIX = "game_mix=[{weight: 3}, {options: {glas: true, deal: even}}]"
SHORT = [*TINY, "workers=1", "game_options.deal=deck", "game_options.turn_limit=2", MIX]


def test_each_game_keeps_its_options_and_they_go_by_weight():
    learner = build_learner(load_config("dubh_solus_ppo", SHORT), False)
    seen = learner.collector.step.observation
    glas, starts = dubh_solus_v0.OBSERVATION.read(seen, "glas") == 1, 0
    assert 4 <= glas.sum() <= 5
    for _ in range(8):
        learner.update()
        assert np.array_equal(dubh_solus_v0.OBSERVATION.read(seen, "glas") == 1, glas)
        assert (dubh_solus_v0.OBSERVATION.read(seen, "hand")[glas, 0] >= 2).all()
        starts += (dubh_solus_v0.OBSERVATION.read(seen, "hand")[~glas, 0] < 2).sum()
    assert starts


def test_a_resumed_run_ends_with_the_same_weights(tmp_path):
    assert resumes_exactly("dubh_solus", SHORT, 256, tmp_path)


def test_games_that_were_saved_under_another_mix_are_refused():
    def games(mix):
        config = load_config("das", [*TINY, f"game_mix=[{{}}, {{options: {mix}}}]"])
        return TrainingGames(build_learner(config, False).pool, config)

    with pytest.raises(InputError, match=r"snapshot has.*life.*batch has.*blood"):
        games("{tribe: blood}").load_state_dict(games("{tribe: life}").state_dict())


@pytest.mark.parametrize(
    ("config", "overrides", "message"),
    [
        ("das", ["game_mix=[{options: {tribe: lfie}}]"], "game_mix.*tribe"),
        ("das", ["game_mix=[{tribe: life}]"], "key 'tribe'"),
        ("das", ["game_mix=[{weight: 0}]"], "greater than 0"),
        ("das", ["game_mix=[{}, {options: {series: match}}]"], "cannot mix"),
        ("das", ["game_mix=[{}, {}, {}]", "learner.num_envs=2"], "num_envs=3"),
        ("das_sb3", ["game_mix=[{}]"], "does not take game_mix"),
        ("dubh_solus_pretrained", [MIX], "does not take game_mix"),
    ],
)
def test_a_mix_that_cannot_act_is_refused(config, overrides, message):
    with pytest.raises(InputError, match=message):
        load_config(config, overrides)
