"""The shared keys of `learner` still work under `ppo`, where version 1 of configs had them."""

import json

import pytest
import yaml

from dasolus.envs import InputError
from dasolus.training import Config, load_config, sweep, train, write_report


def test_either_spelling_overrides_either_and_the_later_counts(write):
    for first, second in (("ppo", "learner"), ("learner", "ppo"), ("ppo", "ppo")):
        write(f"game: das\n{first}: {{epochs: 3, gamma: 0.5, learning_rate: 0.1}}", "base.yaml")
        path = write(f"extends: base.yaml\n{second}: {{epochs: 4, num_envs: 2}}")
        config = load_config(path, [f"{second}.Num-Envs=6", f"{second}.learning_rate.end=0"])
        for section in (config.learner, config.ppo):
            assert (section.epochs, section.gamma, section.num_envs) == (4, 0.5, 6)
            assert dict(section.learning_rate) == {"start": 0.1, "end": 0}


def test_a_mapping_for_ppo_leaves_the_learners():
    shipped, changed = load_config("dubh_solus_ppo"), load_config("dubh_solus_ppo", ["ppo={clip: 0.1}"])
    assert (changed.learner, changed.learner.num_envs, changed.ppo.clip) == (shipped.learner, 1024, 0.1)
    assert load_config("das", ["ppo={epochs: 3}"]).learner == load_config("das", ["learner.epochs=3"]).learner


@pytest.mark.parametrize("prefix", ["", "seats.host."])
def test_a_shared_key_under_ppo_acts_as_under_learner(prefix, write):
    def learner(source, *overrides):
        return load_config(source, overrides).learning_settings()[0].learner

    path = write("extends: das\nseats: {host: {ppo: {gamma: 0.5}}}" if prefix else "extends: das\nppo: {gamma: 0.5}")
    assert learner(path).gamma == 0.5
    for section in ("ppo", "learner"):
        assert learner(path, f"{prefix}{section}.gamma=0.25").gamma == 0.25
    rates = [learner(path, f"{prefix}{section}.learning_rate.end=0").learning_rate for section in ("ppo", "learner")]
    assert rates[0] == rates[1] and rates[0].end == 0


def test_programs_can_still_build_and_edit_configs():
    wanted, base = load_config("das", ["learner.epochs=3"]), load_config("das")
    assert wanted.resolved()["ppo"]["epochs"] == wanted.model_dump()["ppo"]["epochs"] == 3
    for edited, section in ((base.resolved(), "ppo"), (base.model_dump(), "ppo"), (base.as_stored(), "learner")):
        edited[section]["epochs"] = 3
        assert load_config(edited).resolved() == wanted.resolved()
    assert base.model_copy(update={"ppo": base.ppo.model_copy(update={"epochs": 3})}) == wanted
    assert base.model_copy(update={"learner": wanted.learner}) == wanted
    assert (
        Config(game="das", ppo={"epochs": 3}).learner.epochs == Config(game="das", ppo=wanted.ppo).learner.epochs == 3
    )


def test_a_key_under_both_names_in_one_file_mapping_command_or_sweep_is_refused(write, tmp_path):
    both = {"ppo": {"gamma": 0.9}, "learner": {"gamma": 0.8}}
    for attempt in (
        lambda: load_config({"game": "das", **both}),
        lambda: load_config({"game": "das", "seats": {"host": both}}),
        lambda: load_config("das", ["learner.gamma=0.8", "PPO.gamma=0.9"]),
        lambda: load_config("das", ["ppo={gamma: 0.9}", "learner.gamma=0.8"]),
        lambda: sweep("das", ["learner.gamma=0.8"], tmp_path / "sweep", vary={"ppo.gamma": [0.9, 1]}),
    ):
        with pytest.raises(InputError, match="gamma is given under both ppo and learner"):
            attempt()
    with pytest.raises(InputError, match="line 3: epochs is given under both ppo and learner"):
        load_config(write("game: das\nlearner: {epochs: 3}\nppo: {epochs: 4}"))


def test_a_new_run_stores_version_2(tmp_path):
    run = train({"game": "das", "total_steps": 1, "ppo": {"num_envs": 2}, "evaluation": {"against": []}}, out=tmp_path)
    stored = yaml.safe_load((run / "config.yaml").read_text())
    assert (stored["format_version"], stored["learner"]["num_envs"], "num_envs" in stored["ppo"]) == (2, 2, False)


def test_a_reports_json_keeps_the_keys_of_version_1(tmp_path):
    values = {"game": "das", "total_steps": 1, "learner": {"num_envs": 2}, "evaluation": {"against": []}}
    runs = sweep(values, out=tmp_path / "sweep", seeds=[0], vary={"learner.epochs": [1, 3]}).folder
    assert "learner.epochs=3" in write_report([runs], tmp_path, games=2).read_text()
    (section,) = json.loads((tmp_path / "report.json").read_text())["sections"]
    assert [each["differences"] for each in section["settings"]] == [{"ppo.epochs": 1}, {"ppo.epochs": 3}]
