"""A setting either acts or is refused, while stored configs and shipped ones go on serving any learner."""

from pathlib import Path

import pytest
import yaml
from training_helpers import TINY, same_weights

from dasolus.core.config_files import SHIPPED, shipped_names
from dasolus.envs import InputError
from dasolus.training import Callback, exploit, load_config, resume, train
from dasolus.training.unread_settings import check_unread

STORED = Path(__file__).parents[1] / "data" / "stored"
SHORT = [*TINY, "total_steps=1", "evaluation.against=[]"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("config", "override", "reason"),
    [
        ("das", "rnad.eta=0.5", "algorithm: ppo does not read it"),
        ("das", "rnad.advantage_limit=100", "algorithm: ppo does not read it"),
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
def test_a_setting_that_nothing_reads_is_refused(config, override, reason, write, tmp_path):
    for source in (config, write(f"extends: {config}")):
        with pytest.raises(InputError, match=f"^{override.split('=')[0]} cannot act, since .*{reason}"):
            train(source, [*SHORT, override])
    assert not (tmp_path / "runs").exists()


def test_so_is_one_in_a_file_a_mapping_or_a_responders_overrides(write):
    with pytest.raises(InputError, match=r"line 4: ppo\.clip cannot act"):
        train(write("extends: dubh_solus\nalgorithm: rnad\nppo:\n  clip: 0.1\nformat_version: 2"), SHORT)
    write("format_version: 1\ngame: das\nrnad: {eta: 1}", "base.yaml")
    for source in (
        "base.yaml",
        write("extends: base.yaml"),
        {"game": "das", "rnad": {"eta": 1}},
        load_config("das", ["rnad.eta=1"]),
    ):
        with pytest.raises(InputError, match=r"rnad\.eta cannot act"):
            train(source, SHORT)
    with pytest.raises(InputError, match=r"rnad\.eta cannot act"):
        exploit("xen", ["rnad.eta=1"])
    with pytest.raises(InputError, match="steps and total_steps are one setting"):
        exploit("xen", ["total_steps=9"], steps=1)
    with pytest.raises(InputError, match="seed cannot be overridden"):
        exploit("xen", ["Seed=1"])


@pytest.mark.parametrize(
    ("written", "override", "path"),
    [
        ("rnad: {eta: 0.5}", "algorithm=ppo", "rnad.eta"),
        ("past: {keep: 3}", "opponents.nash=1", "past.keep"),
        ("seats: {host: {ppo: {clip: 0.3}}, guest: {ppo: {clip: 0.4}}}", "ppo.clip=0.1", "ppo.clip"),
    ],
)
def test_neither_an_override_nor_seats_hide_an_unread_setting(written, override, path, write):
    with pytest.raises(InputError, match=f"{path} cannot act"):
        train(write(f"extends: das\n{written}"), [*SHORT, override])


def test_a_shipped_config_can_be_switched_to_another_learner_and_its_stored_form_trained(write):
    first = train(write("extends: das\nalgorithm: rnad\nppo: {magnet_weight: 0}"), SHORT)
    typed = train("das", [*SHORT, "algorithm=rnad", "ppo.magnet_weight=0"])
    again = [train(source) for source in (first / "config.yaml", load_config(first / "config.yaml"))]
    assert all(same_weights(first, run) for run in (typed, *again))


def test_a_users_config_can_be_switched_to_another_learner(write):
    base = write("game: das\nppo: {clip: 0.1}", "base.yaml")
    switched = write("extends: base.yaml\nalgorithm: rnad", "switched.yaml")
    runs = [
        train(base, [*SHORT, "algorithm=rnad"]),
        train(switched, SHORT),
        train(write("extends: switched.yaml"), SHORT),
    ]
    again = train(runs[0] / "config.yaml")
    assert all(same_weights(again, run) for run in runs)
    with pytest.raises(InputError, match=r"ppo\.clip cannot act"):
        train(write((runs[0] / "config.yaml").read_text(), "copy.yaml"))
    resume(again, ["total_steps=300"])


def test_a_loaded_config_remembers_what_was_switched_off(write):
    base, overrides = write("game: das\nppo: {clip: 0.1}"), [*SHORT, "algorithm=rnad"]
    runs = [train(load_config(base, overrides)), train(load_config(base), overrides)]
    assert all(same_weights(run, train(base, overrides)) for run in runs)
    with pytest.raises(InputError, match=r"line 2: rnad\.eta cannot act"):
        train(load_config(write("game: das\nrnad: {eta: 0.7}"), SHORT))


def test_an_edited_copy_of_a_config_is_checked_too():
    config = load_config("das", SHORT)
    with pytest.raises(InputError, match=r"rnad\.eta cannot act"):
        train(config.model_copy(update={"rnad": config.rnad.model_copy(update={"eta": 0.7})}))


@pytest.mark.parametrize("stored", sorted(STORED.glob("run_v*/config.yaml")), ids=lambda path: path.parent.name)
def test_the_config_of_any_releases_run_sets_nothing_that_is_refused(stored):
    check_unread([load_config(stored, trust_code=True)])


def test_the_references_clip_in_a_stored_run_of_another_learner_is_no_choice(write):
    train(write(load_config("das", [*SHORT, "rnad.advantage_limit=10000"]).as_yaml()))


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
        check_unread([load_config("das", [*overrides, f"algorithm={each}"]) for each in algorithms])

    check("ppo", "rnad")
    with pytest.raises(InputError, match="cannot act"):
        check("ppo", "sb3_maskable_ppo")


@pytest.mark.parametrize(
    ("given", "key", "read", "unread"),
    [
        ("ppo.clip=0.1 seats.host.ppo.clip=0.3 seats.guest.start_from=pretrained", "seats.guest.frozen", False, True),
        ("seats.host.ppo.magnet_rate=0.3", "ppo.magnet_weight", 0.15, 0),
    ],
)
def test_that_holds_with_seats_in_either_order(given, key, read, unread):
    def check(*values):
        check_unread([load_config("das", [*given.split(), f"{key}={each}"]) for each in values])

    check(read, unread)
    check(unread, read)
    with pytest.raises(InputError, match="cannot act"):
        check(unread)


def test_a_frozen_seat_reads_the_runs_start_from():
    first = train("das", SHORT)
    seats = [f"start_from={first}", "seats.host.start_from=null", "seats.guest.frozen=true"]
    assert (train("das", [*SHORT, *seats]) / "checkpoints").exists()
    with pytest.raises(InputError, match="start_from cannot act"):
        train("das", [*SHORT, *seats, "seats.guest.start_from=pretrained"])


def test_a_copy_of_any_shipped_config_sets_nothing_unread(write):
    for name in shipped_names():
        copy = write((SHIPPED / f"{name}.yaml").read_text())
        check_unread([config := load_config(copy)])
        assert config == load_config(name)


@pytest.mark.parametrize("config", ["das_rnad", "das_sb3"])
def test_start_from_acts_under_other_learners(config):
    first = train(config, [*SHORT, "seed=1"])
    assert same_weights(first, train(config, [*SHORT, f"start_from={first}", "learner.learning_rate=0"]))
