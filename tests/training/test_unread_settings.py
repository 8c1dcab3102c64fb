"""A setting either acts or is refused, while stored configs and shipped ones go on serving any learner."""

import warnings

import pytest
import yaml
from training_helpers import TINY, same_weights

from dasolus.core.config_files import SHIPPED, shipped_names
from dasolus.envs import InputError
from dasolus.training import Callback, exploit, load_config, resume, train
from dasolus.training.unread_settings import check_unread

SHORT = [*TINY, "total_steps=1", "evaluation.against=[]"]


@pytest.fixture(autouse=True)
def strict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* has no effect")
        yield


@pytest.mark.parametrize(
    ("config", "override", "reason"),
    [
        ("das", "rnad.eta=0.5", "algorithm: ppo does not read it"),
        ("das", "expert.moves=4", "algorithm: ppo"),
        ("das", "seat=1", "the only opponent is self"),
        ("das", "network.options={drop: 0.5}", "takes no options"),
        ("dubh_solus", "learner.belief_weight=1", "belief_head is off"),
        ("dubh_solus", "ppo.magnet_rate=0.5", "ppo.magnet_weight is 0"),
        ("das", "past.keep=9", "past is not among the opponents"),
        ("das_rnad", "ppo.entropy=0.01", "algorithm: rnad"),
        ("das_sb3", "ppo.magnet_rate=0.5", "algorithm: sb3"),
        ("dubh_solus_pretrained", "learner.gamma=0.9", "algorithm: expert_iteration"),
        ("dubh_solus_pretrained", "ppo.clip=0.1", "algorithm: expert_iteration"),
    ],
)
def test_a_setting_that_nothing_reads_is_refused_or_under_version_1_warned_of(
    config, override, reason, write, tmp_path
):
    with pytest.raises(InputError, match=f"^{override.split('=')[0]} cannot act, since .*{reason}"):
        train(write(f"format_version: 2\nextends: {config}"), [*SHORT, override])
    with pytest.raises(UserWarning, match=f"^{override.split('=')[0]} has no effect .*{reason}"):
        train(config, [*SHORT, override])
    assert not (tmp_path / "runs").exists()


def test_so_is_one_in_a_file_a_mapping_or_a_responders_overrides(write):
    with pytest.raises(InputError, match=r"line 4: ppo\.clip cannot act"):
        train(write("extends: dubh_solus\nalgorithm: rnad\nppo:\n  clip: 0.1\nformat_version: 2"), SHORT)
    with pytest.raises(UserWarning, match=r"rnad\.eta has no effect"):
        train({"game": "das", "rnad": {"eta": 1}}, SHORT)
    with pytest.raises(UserWarning, match=r"rnad\.eta has no effect"):
        exploit("xen", ["rnad.eta=1"])
    with pytest.raises(InputError, match="seed cannot be overridden"):
        exploit("xen", ["Seed=1"])


def test_a_shipped_config_can_be_switched_to_another_learner_and_its_stored_form_trained(write):
    first = train(write("extends: das\nalgorithm: rnad\nppo: {magnet_weight: 0}"), SHORT)
    typed = train("das", [*SHORT, "algorithm=rnad", "ppo.magnet_weight=0"])
    again = [train(source) for source in (first / "config.yaml", load_config(first / "config.yaml"))]
    assert all(same_weights(first, run) for run in (typed, *again))


def test_a_setting_that_only_came_along_gets_a_warning(write):
    old = write("format_version: 1\ngame: das\nalgorithm: rnad\nppo: {clip: 0.1}", "old.yaml")
    base = write("game: das\nppo: {clip: 0.1}", "base.yaml")
    stored = write(yaml.safe_dump(load_config(old).as_stored()), "stored.yaml")
    switched = write("extends: base.yaml\nalgorithm: rnad")
    for source, overrides in ((old, []), (stored, []), (switched, []), (base, ["algorithm=rnad"])):
        with pytest.warns(UserWarning, match=r"ppo\.clip has no effect on this run, since algorithm: rnad"):
            run = train(source, [*SHORT, *overrides])
    resume(run, ["total_steps=300"])


def test_responders_go_on_whatever_another_learners_section_holds():
    def run():
        return exploit("xen", SHORT, "out", games=2, game_options={"patrons": False})

    first = run()
    path = first.seats[0].run / "config.yaml"
    stored = yaml.safe_load(path.read_text())
    path.write_text(yaml.safe_dump(stored | {"rnad": {"advantage_limit": 7}}))
    assert run().as_json() == first.as_json()


def test_a_seat_acts_once_a_callback_brings_an_opponent():
    class Challenger(Callback):
        def on_start(self, run):
            run.set_opponents("xen")

    runs = [train("das", [*SHORT, f"seat={seat}"], callbacks=Challenger()) for seat in range(2)]
    assert not same_weights(*runs)


def test_among_several_runs_it_is_enough_that_one_reads_it():
    def check(*algorithms):
        overrides = ["ppo.magnet_weight=0", "rnad.eta=1"]
        check_unread("das", overrides, [load_config("das", [*overrides, f"algorithm={each}"]) for each in algorithms])

    check("ppo", "rnad")
    with pytest.raises(UserWarning, match="has no effect"):
        check("ppo", "sb3_maskable_ppo")


def test_a_copy_of_any_shipped_config_sets_nothing_unread(write):
    for name in shipped_names():
        copy = write((SHIPPED / f"{name}.yaml").read_text())
        check_unread(copy, [], [config := load_config(copy)])
        assert config == load_config(name)


@pytest.mark.parametrize("config", ["das_rnad", "das_sb3"])
def test_start_from_acts_under_other_learners(config):
    first = train(config, [*SHORT, "seed=1"])
    assert same_weights(first, train(config, [*SHORT, f"start_from={first}", "learner.learning_rate=0"]))
