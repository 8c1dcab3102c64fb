"""Training against agents that are given as objects or paths."""

import os
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
from training_helpers import TINY, Stop, checkpoints, contents, same_weights

from dasolus.agents import load
from dasolus.envs import InputError
from dasolus.evaluation import best_response, compare
from dasolus.training import Callback, Config, exploit, load_config, read_metrics, resume, sweep, train

QUICK = load_config("das", [*TINY, "total_steps=512", "evaluation={against: [], exploitability: false}"])


def first(view):
    return int(view["action_mask"].argmax())


def last(view):
    return int(view["action_mask"].nonzero()[0][-1])


def make_first():
    return first


@dataclass
class Unhashable:
    calls: int = 0

    def act(self, view):
        self.calls += 1
        return first(view)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def rival(tmp_path_factory):
    return train(QUICK, {"seed": 1}, tmp_path_factory.mktemp("rival"))


def test_objects_and_paths_train_as_their_names_do(rival):
    named = train(QUICK, {"opponents": {f"{__name__}:make_first": 1, str(rival): 2, "xen": 1, "self": 1}})
    given = train(QUICK, {"opponents": {first: 1, rival: 2, load("xen"): 1, "self": 1}})
    assert same_weights(named, given)
    assert not same_weights(named, train(QUICK, {"opponents": {last: 1, rival: 2, "xen": 1, "self": 1}}))
    stored = load_config(given / "config.yaml").opponents
    assert stored == {"first (object)": 1, str(rival): 2, "xen (object)": 1, "self": 1}
    assert load(given) and compare(given, rival, games=2)


def test_a_mapping_and_a_config_take_them_too():
    agents = [Unhashable() for _ in range(4)]
    small = {key: value for key, value in QUICK.as_stored().items() if key != "opponents"}
    train(small | {"opponents": [(agents[0], 2), ("self", 1)]})
    train(Config(**small, opponents=agents[1]), ["opponents.self=1"])
    train(QUICK.model_copy(update={"opponents": [agents[2]]}))
    train({**small, "opponents": agents[3]}, {"opponents.past": 1, "seats.host": {}})
    assert all(agent.calls for agent in agents)


def test_objects_of_one_name_get_names_of_their_own():
    twins, response = [lambda view: first(view), lambda view: last(view)], best_response("xen").agent()
    run = train(QUICK, {"opponents": twins, "evaluation.against": [twins[1], response, load("xen"), "xen"]})
    assert list(load_config(run / "config.yaml").opponents) == ["lambda (object)", "lambda 2 (object)"]
    scored = [name for name in read_metrics(run)[-1] if name.startswith("score/")]
    assert scored == ["score/lambda 2 (object)", f"score/{response.name} (object)", "score/xen (object)", "score/xen"]


def test_a_path_is_never_taken_for_a_name(rival):
    for name in ("xen", "self", "a,b"):
        shutil.copytree(rival, name)
    config = load_config(QUICK, {"opponents": [Path("xen"), Path("self")], "evaluation.against": Path("a,b")})
    assert (list(config.opponents), config.evaluation.against) == (["./xen", "./self"], ("a,b",))
    assert resume(train(config), {"total_steps": 768})


def test_a_dict_among_the_evaluations_opponents_is_one_of_them():
    base = load_config(QUICK, {"evaluation.against": {"faa": 1}})
    assert load_config(base, {"evaluation": {"against": {"xen": 1}}}).evaluation.against == ({"xen": 1},)
    config = load_config(QUICK, {"evaluation.against": ["xen", {first: 1, "faa": 3}]})
    assert config.evaluation.against == ("xen", {"first (object)": 1, "faa": 3})
    assert load_config(QUICK, ["evaluation.against=[{xen: 1, faa: 3}]"]).named_agents == ["xen", "faa"]


def test_a_run_resumes_exactly_with_its_objects_and_not_without():
    def stop(_, row):
        if row["steps"] > 256:
            raise Stop

    given = {"total_steps": 768, "opponents": {load("faa"): 1, first: 1, "self": 1}, "evaluation.against": [first]}
    with pytest.raises(Stop):
        train(QUICK, given, "stopped", on_update=stop)
    before, weights = contents(Path("stopped")), list(given["opponents"].items())
    for overrides, same_agents, message in (
        ({}, True, r"again as overrides.*'opponents': \{'faa \(object\)': 1.*'evaluation.against'"),
        ({"evaluation.against": [first]}, True, "again as overrides"),
        (given, False, r"a change in faa \(object\), first \(object\).*same_agents=True"),
        (given | {"opponents": dict(weights[::-1])}, True, "nor can their order"),
        (given | {"opponents": {load("faa"): 1, last: 1, "self": 1}}, True, "opponents cannot change"),
    ):
        with pytest.raises(InputError, match=message):
            resume("stopped", overrides, same_agents=same_agents)
    assert contents(Path("stopped")) == before
    assert same_weights(resume("stopped", given, same_agents=True), train(QUICK, given))


def test_a_command_says_how_to_go_on_and_can_drop_an_evaluations_object(dasolus):
    run = train(QUICK, {"evaluation.against": first})
    for command in (["--resume", run], [run / "config.yaml"]):
        status, _, errors = dasolus("train", *command, "total_steps=768")
        assert status == 2 and "in Python" in errors and "'evaluation.against': ['first (object)']" in errors
    assert dasolus("train", "--resume", run, "total_steps=768", "evaluation.against=xen")[0] == 0


def test_a_callback_can_bring_in_an_object_that_the_config_lists():
    class Challenger(Callback):
        def on_checkpoint(self, run, checkpoint):
            with pytest.raises(InputError, match="among the config's opponents"):
                run.set_opponents([last])
            run.set_opponents(late)

    given = {"opponents": [("self", 1), (late := Unhashable(), 0)]}
    run, calls = train(QUICK, given, callbacks=Challenger()), late.calls
    resume(run, given | {"total_steps": 768}, same_agents=True)
    assert 0 < calls < late.calls


def test_a_frozen_seat_may_be_a_loaded_network(rival):
    runs = [train(QUICK, {"seats.guest": {"start_from": each, "frozen": True}}) for each in (rival, load(rival))]
    for seat in ("player_0", "player_1"):
        ours, theirs = ((checkpoints(run)[-1] / seat / "weights.safetensors").read_bytes() for run in runs)
        assert ours == theirs
    with pytest.raises(InputError, match="without argmax"):
        train(QUICK, {"seats.guest": {"start_from": load(rival, argmax=True), "frozen": True}})


def test_workers_get_copies():
    def marking(view):
        Path(f"{os.getpid()}.played").touch()
        return first(view)

    train(QUICK, {"workers": 2, "opponents": [marking, load("faa")], "evaluation.against": [last, marking]})
    assert len(list(Path().glob("*.played"))) == 2


def test_exploit_takes_an_object_and_continues_only_on_the_users_word():
    def respond(agent, out, **said):
        small = {"learner": {"num_envs": 16, "rollout_steps": 8}, "network.width": 8, "evaluation.against": []}
        return exploit(agent, small, out, steps=128, games=4, responders="trained", **said)

    result = respond(load("xen"), "object")
    assert (result.agent, result.lower_bound) == ("xen", respond("xen", "name").lower_bound)
    with pytest.raises(InputError, match=r"xen \(object\).*same_agents=True"):
        respond(load("xen"), "object")
    assert respond(load("xen"), "object", same_agents=True).as_json() == result.as_json()


def test_what_cannot_take_an_object_refuses_it_before_any_folder_is_made():
    locked = Unhashable()
    locked.lock = threading.Lock()
    for call, config, overrides, message in (
        (sweep, "das", {"opponents": [first]}, r"cannot hold first \(object\)"),
        (train, QUICK, {"opponents": [object()]}, "is not an agent"),
        (train, QUICK, {"opponents": [Unhashable]}, "is a class"),
        (train, QUICK, {"opponents": {Path("a/b"): 1, "a/b": 1}}, "given twice"),
        (train, QUICK, {"opponents": [locked], "workers": 2}, "cannot be pickled"),
        (train, "dubh_solus_talk", {"moves_by": first}, "checkpoints load moves_by again"),
    ):
        with pytest.raises(InputError, match=message):
            call(config, overrides)
    assert not list(Path().iterdir())
