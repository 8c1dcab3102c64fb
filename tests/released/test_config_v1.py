"""Version 1 of configs had the keys of `learner` under `ppo`. Files and plans are migrated, and overrides refused."""

import json
from pathlib import Path

import pytest
import yaml

from dasolus.core.migrations import read_run_config
from dasolus.envs import InputError
from dasolus.training import Config, load_config, resume_sweep, sweep, train

SHORT = {"game": "das", "total_steps": 1, "learner": {"num_envs": 2}, "evaluation": {"against": []}}


@pytest.mark.parametrize("version", ["", "format_version: 1", "format_version: 2"])
def test_either_spelling_extends_either_and_the_later_counts(version, write):
    for first, second in (("ppo", "learner"), ("learner", "ppo"), ("ppo", "ppo")):
        write(f"game: das\n{first}: {{epochs: 3, gamma: 0.5, learning_rate: 0.1}}\n{version}", "base.yaml")
        path = write(f"extends: base.yaml\n{second}: {{epochs: 4, Num-Envs: 6}}\n{version}")
        learner = load_config(path, ["learner.learning_rate.end=0"]).learner
        assert (learner.epochs, learner.gamma, learner.num_envs) == (4, 0.5, 6)
        assert dict(learner.learning_rate) == {"start": 0.1, "end": 0}


def test_a_seats_section_and_a_mapping_are_migrated_too(write):
    seats = {"host": {"ppo": {"gamma": 0.5, "clip": 0.3}}}
    for source in (write(json.dumps({"extends": "das", "seats": seats})), {"extends": "das", "seats": seats}):
        host = load_config(source).learning_settings()[0]
        assert (host.learner.gamma, host.ppo.clip) == (0.5, 0.3)


@pytest.mark.parametrize("override", ["ppo.gamma=0.5", "PPO.Gamma=0.5", "ppo={gamma: 0.5}", "seats.host.ppo.gamma=0.5"])
def test_an_old_key_in_an_override_is_refused_with_the_new_one(override):
    with pytest.raises(InputError, match=r"ppo\.gamma is now learner\.gamma"):
        load_config("das", [override])


def test_a_config_has_only_todays_layout():
    wanted, base = load_config("das", ["learner.epochs=3"]), load_config("das")
    for edited in (base.resolved(), base.model_dump(), base.as_stored()):
        assert "epochs" not in edited["ppo"] and not hasattr(base.ppo, "epochs")
        edited["learner"]["epochs"] = 3
        assert load_config(edited).as_stored() == wanted.as_stored()
    assert base.model_copy(update={"learner": wanted.learner}) == wanted
    assert Config(game="das", learner={"epochs": 3}).learner.epochs == 3


def test_a_key_under_both_names_in_one_file_or_mapping_is_refused(write):
    both = {"ppo": {"gamma": 0.9}, "learner": {"gamma": 0.8}}
    for values in (both, {"seats": {"host": both}}):
        with pytest.raises(InputError, match="gamma is given under both ppo and learner"):
            load_config({"game": "das", **values})
    with pytest.raises(InputError, match="line 3: epochs is given under both ppo and learner"):
        load_config(write("game: das\nlearner: {epochs: 3}\nppo: {epochs: 4}"))


def test_a_new_run_stores_version_2(tmp_path):
    run = train({"game": "das", "total_steps": 1, "ppo": {"num_envs": 2}, "evaluation": {"against": []}}, out=tmp_path)
    stored = yaml.safe_load((run / "config.yaml").read_text())
    assert (stored["format_version"], stored["learner"]["num_envs"], "num_envs" in stored["ppo"]) == (2, 2, False)


def test_a_stored_config_reads_the_same_in_either_version(write):
    new = load_config("das").as_stored()
    old = {key: new[key] for key in new.keys() - {"learner", "workers", "seats", "shaping", "callbacks"}}
    old["ppo"] = new["ppo"] | {key: value for key, value in new["learner"].items() if key != "stagger_steps"}
    assert read_run_config(Path(write(yaml.safe_dump(old | {"format_version": 1})))) == new


@pytest.mark.parametrize(
    ("new", "old"),
    [
        ({"learner.epochs": [1, 3]}, {"ppo.epochs": [1, 3]}),
        ({"seats.host.learner.epochs": [1, 3]}, {"seats.host.ppo.epochs": [1, 3]}),
        ({"learner": [{"epochs": 1}, {"epochs": 3}]}, {"ppo": [{"epochs": 1}, {"epochs": 3}]}),
    ],
)
def test_a_plan_with_old_keys_resumes(new, old, tmp_path):
    sweep(SHORT, ["game_options.series=match"], tmp_path, seeds=[0], vary=new)
    (tmp_path / "sweep.json").write_text(json.dumps(json.loads((tmp_path / "sweep.json").read_text()) | {"vary": old}))
    for folder in list(tmp_path.glob("?_learner-*")):
        folder.rename(tmp_path / folder.name.replace("learner", "ppo"))
    assert [outcome.error for outcome in resume_sweep(tmp_path).outcomes] == [None, None]
