"""What programs pass to the training functions: mappings, overrides, varied keys and paths."""

import pytest
from training_helpers import TINY, checkpoints

from dasolus.envs import InputError
from dasolus.training import PPO, Callback, exploit, load_config, read_metrics, resume, sweep, train


class Own(PPO):
    pass


def test_a_mapping_extends_a_config_as_a_file_does(write):
    own = {"ppo": {"epochs": 3}, "opponents": {"random": 2}}
    from_file = load_config(write("extends: dubh_solus\nppo: {epochs: 3}\nopponents: {random: 2}"), ["seed=4"])
    assert load_config({"extends": "dubh_solus", **own}, ["seed=4"]) == from_file
    assert load_config({"Extends": write("game: das\nseed: 7"), "threads": 2}).seed == 7


def test_only_the_code_in_the_extended_file_needs_consent(write):
    base = write("extends: das\nopponents: self, mine:make")
    with pytest.raises(InputError, match=r"my\.yaml names the import path 'mine:make'"):
        load_config({"extends": base})
    assert "mine:make" in load_config({"extends": base}, trust_code=True).opponents
    own = {"algorithm": Own, "callbacks": [Callback], "opponents": {"yours:make": 1}}
    assert load_config({"extends": base, **own}).algorithm == f"{__name__}:Own"


@pytest.mark.parametrize("source", [None, {"extends": ["das", "das_ris"]}])
def test_what_names_no_config_is_refused(source):
    with pytest.raises(InputError, match=r"name (a config by a|one) shipped"):
        load_config(source)


@pytest.mark.parametrize("function", [load_config, train, resume, sweep])
def test_overrides_that_are_not_strings_are_refused(function, tmp_path):
    for overrides in (tmp_path, [("seed", 3)], None):
        with pytest.raises(InputError, match="overrides must be a list of KEY=VALUE strings"):
            function("das", overrides)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"overrides": ["Seed=3"]}, "sets each run's seed"),
        ({"vary": {"Seed": [1, 2]}}, "list the seeds"),
        ({"vary": {"ppo.clip": [0.1, 0.2], "PPO.Clip": [0.3]}}, "are one setting"),
        ({"vary": {"ppo.gamma": [0.1, 0.2]}}, "ppo.gamma is now learner.gamma"),
        ({"vary": ["ppo.clip=0.1,0.2"]}, "vary must map keys to lists"),
    ],
)
def test_a_sweep_refuses_values_that_could_not_act(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        sweep("das", out=tmp_path, **arguments)


def test_paths_may_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run = train({"extends": "das", "game_options": {"series": "match"}}, [*TINY, "total_steps=256"], "~/run")
    assert read_metrics("~/run") == read_metrics(tmp_path / "run") != []
    result = exploit("~/run", ["learner.num_envs=8"], "~/exploit", steps=1, games=2, responders="trained")
    assert list(load_config(result.seats[0].run / "config.yaml").opponents) == [str(checkpoints(run)[-1])]
    assert result.folder == tmp_path / "exploit"


def test_metrics_of_no_run_are_refused(tmp_path):
    for folder in (tmp_path / "missing", tmp_path):
        with pytest.raises(InputError, match="there is no run folder at"):
            read_metrics(folder)

    class Reading(Callback):
        def on_start(self, run):
            assert read_metrics(run.folder) == []

    train("das", [*TINY, "total_steps=256", "game_options.series=match"], tmp_path, callbacks=Reading())
