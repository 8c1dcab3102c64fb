"""Configs as people write them, and the `train` command."""

import json

import pytest
from training_helpers import TINY

from dasolus.envs import InputError
from dasolus.training import load_config, read_metrics

CLEAN = "game: dubh_solus\ntotal_steps: 1000000\nppo:\n  learning_rate: 0.0003\n"


def read(tmp_path, content, *overrides):
    path = tmp_path / "my cönfig.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(path, overrides)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "  # why\r\n"),
        CLEAN.replace("1000000", "1e6").replace("0.0003", "3e-4"),
        CLEAN.replace("1000000", "1_000_000").replace("dubh_solus", "Dubh-Solus"),
        CLEAN.replace("0.0003", "{start: 0.0003, end: 3.0e-4}"),
    ],
)
def test_other_spellings_mean_the_same(content, tmp_path):
    assert read(tmp_path, content) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "totl_steps: 5", "Did you mean 'total_steps'"),
        (CLEAN + "  epochs: 0", r"ppo\.epochs: .* from 1 to 100"),
        (CLEAN + "game: das", "line 5: the key 'game' is given twice"),
        (CLEAN + "game_options: {stops: 11}", "stops: .* from 0 to 10"),
        (CLEAN + "opponents: {self: 0}", "at least one weight"),
        (CLEAN + "evaluation: {games: 7}", "must be even"),
        (CLEAN + "network: {blank: [hands]}", "Did you mean 'hand'"),
        (CLEAN + "  magnet_weight: 1\nalgorithm: sb3_maskable_ppo", "needs algorithm: ppo"),
        (CLEAN + "opponents: [mine:agent]", "trust_code=True"),
        (CLEAN + "format_version: 3", "upgrade"),
        ("total_steps: 5", "game: is required"),
        ("", "must hold a mapping"),
        ("game: [das", "line 1"),
        ("game: !!python/object/apply:os.getcwd []", "line 1"),
        ("extends: my cönfig.yaml", "in a circle"),
        ("a: " + "[" * 500, "levels deep"),
        ("a: &a [*a]", "aliases"),
        ("a: &0 [1, 1]\n" + "".join(f"k{i}: &{i + 1} [*{i}, *{i}, *{i}]\n" for i in range(30)), "aliases"),
        (b"\xff\x00\xfe", "not readable YAML"),
        (b"#" * 1_000_001, "larger than the limit"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_mistakes_are_named(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_extending_merges_sections_but_replaces_the_opponents(tmp_path):
    config, base = (
        read(tmp_path, "extends: dubh_solus\nppo: {epochs: 3}\nopponents: {random: 2}"),
        load_config("dubh_solus"),
    )
    assert config.learner == base.learner.model_copy(update={"epochs": 3}) and config.opponents == {"random": 2}


@pytest.mark.parametrize(
    "setting",
    ["ppo.clip=0.1", "learner.epochs=3", "learner.gamma=0.9", "network.width=16", "game_options.turn_limit=9"],
)
def test_a_mapping_in_an_override_changes_only_its_own_keys(setting):
    section, key, value = setting.replace("=", ".").split(".", 2)
    config = load_config("dubh_solus_ppo", [f"{section}={{{key}: {value}}}"])
    assert config == load_config("dubh_solus_ppo", [setting]) != load_config("dubh_solus_ppo")


def test_an_empty_mapping_resets_its_section_and_opponents_are_replaced_whole():
    config = load_config("dubh_solus", ["learner={}", "opponents={random: 1}"])
    assert config.learner == load_config({"game": "dubh_solus"}).learner and config.opponents == {"random": 1}
    with pytest.raises(InputError, match="'learner=' has no value"):
        load_config("dubh_solus", ["learner="])


def test_sections_may_be_objects_and_overrides_reach_inside_them():
    shipped = load_config("das")
    sections = {"game": "das", "network": shipped.network, "learner": shipped.learner, "ppo": shipped.ppo}
    config = load_config(sections, ["learner.learning_rate.end=0"])
    assert (config.ppo, config.network) == (shipped.ppo, shipped.network)
    assert config.learner == load_config("das", ["learner.learning_rate.end=0"]).learner


@pytest.mark.parametrize("override", ["ppo.entropy.end=0", "ppo={entropy: {end: 0}}", "ppo.entropy={end: 0}"])
def test_an_override_reaches_inside_shorthand_and_defaults(override):
    default = load_config({"game": "das"}).ppo.entropy.start
    for source, before, start in (({}, [], default), ({"ppo": {"entropy": 0.5}}, [], 0.5), ({}, ["ppo.entropy=3"], 3)):
        entropy = load_config({"game": "das", **source}, [*before, override]).ppo.entropy
        assert (entropy.start, entropy.end) == (start, 0)
    assert load_config({"game": "das"}, ["opponents.xen=2"]).opponents == {"self": 1, "xen": 2}
    assert load_config({"game": "das", "opponents": "faa"}, ["opponents.xen=2"]).opponents == {"faa": 1, "xen": 2}


def test_an_override_that_has_nothing_to_reach_inside_is_refused():
    for overrides in (["seed=1", "seed.x=1"], ["seats.host.ppo.entropy=0.5", "seats.host.ppo.entropy.end=0"]):
        with pytest.raises(InputError, match="has no keys to override"):
            load_config("das", overrides)


def test_an_empty_value_inside_a_default_section_is_not_ignored():
    with pytest.raises(InputError, match=r"ppo\.entropy\.start: must be a valid number"):
        load_config({"game": "das"}, ["ppo.entropy="])


def test_a_config_is_validated_once_and_so_is_each_seat(monkeypatch):
    checked = []
    monkeypatch.setattr("dasolus.training.settings.check_network", lambda game, network: checked.append(network))
    assert load_config("das_gold", ["ppo.entropy.end=0"]).named_code and len(checked) == 1
    assert load_config("das", ["seats.host={}"]).named_code and len(checked) == 1 + 3


def test_a_copy_has_the_seats_of_its_own_values():
    first, second = (load_config("das", ["seats.host={}", f"seed={seed}"]) for seed in (1, 2))
    assert first.model_copy(update={"seed": 2}).seat_settings() == second.seat_settings() != first.seat_settings()


def test_overrides_reach_any_key():
    config = load_config("das", ["seed=3", "opponents.xen=2", "game_options.seals=[1, 0]", "ppo.entropy.end=1e-3"])
    assert (config.seed, config.opponents, config.ppo.entropy.end) == (3, {"self": 1, "xen": 2}, 0.001)
    assert config.make_game().options.seals == (1, 0)
    assert load_config("das_match", ["opponents.nash=2"]).opponents["xen"] == 1
    assert (
        load_config("das", ["ppo.magnet_weight.end=0.5"]).ppo.magnet_weight.start
        == load_config("das").ppo.magnet_weight.start
    )
    assert "mine:agent" in load_config("das", ["opponents=mine:agent"]).opponents


def test_the_documented_command_trains_evaluates_and_resumes(dasolus, tmp_path):
    status, output, errors = dasolus("train", "das", "total_steps=100000", "seed=1", "--out", "a [b]run")
    assert status == 0 and "'a [b]run'" in output and "exploitability" in errors and "100%" in errors
    report = json.loads(dasolus("evaluate", "a [b]run", "--games", 20, "--json")[1])
    assert report["exploitability"] == pytest.approx(read_metrics(tmp_path / "a [b]run")[-1]["exploitability"])
    assert dasolus("train", "--resume", "a [b]run", "total_steps=150000")[0] == 0
    assert read_metrics(tmp_path / "a [b]run")[-1]["steps"] >= 150000


def test_runs_get_folders_of_their_own(dasolus, tmp_path):
    assert [dasolus("train", "das", *TINY)[0] for _ in range(2)] == [0, 0]
    assert len(list((tmp_path / "runs").glob("das-*/run.json"))) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a config"),
        (["dass"], "Did you mean 'das'"),
        (["missing.yaml"], "no config file"),
        (["das", "seed"], "KEY=VALUE"),
        (["das", "seed=-1"], "seed"),
        (["das", "total_steps.x=1"], "total_steps"),
        (["--resume", "nowhere"], "not a run folder"),
        (["das", "--resume", "nowhere"], "no CONFIG"),
    ],
)
def test_the_command_names_mistakes(dasolus, arguments, message, tmp_path):
    status, _, errors = dasolus("train", *arguments)
    assert status == 2 and message in errors and not list(tmp_path.iterdir())
