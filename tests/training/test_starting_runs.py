"""What cannot be trained, stored or resumed is refused with its cause, before any work."""

import threading
from pathlib import Path

import pytest
from training_helpers import SET_1, TINY, contents, same_weights

from dasolus.agents.networks import FlatNetwork
from dasolus.envs import InputError
from dasolus.training import exploit, load_config, read_metrics, register_network, resume, train

SHORT = [*TINY, "total_steps=1", "evaluation.against=[]"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module", autouse=True)
def own_network():
    register_network("with_options", type("WithOptions", (FlatNetwork,), {"__module__": __name__}))


@pytest.mark.parametrize(
    ("config", "override"),
    [
        ("das", "ppo.clip=1e39"),
        ("das", "ppo.entropy.end=1e39"),
        ("das", "learner.value_weight=1e308"),
        ("das_rnad", "rnad.advantage_limit=1e39"),
        ("dubh_solus", "network.material_prior=-1e39"),
        ("dubh_solus_pretrained", "expert.exploration=1e39"),
    ],
)
def test_a_number_past_float32_is_refused(config, override, tmp_path):
    with pytest.raises(InputError, match=rf"^{override.split('=')[0]} must be at most 3\.4e\+38"):
        train(config, [*SHORT, override])
    assert not list(tmp_path.iterdir())


def test_a_huge_limit_is_no_limit():
    runs = [train("das", [*SHORT, f"learner.max_grad_norm={limit}", "ppo.clip=3e38"]) for limit in (1e9, 1e300)]
    assert same_weights(*runs)


@pytest.mark.parametrize("config", ["das", "das_sb3"])
def test_only_the_ratios_of_opponents_weights_matter(config):
    mixes = [f"opponents={{self: {each}, past: {each}, xen: {each}}}" for each in (1, 1e308, 5e-324)]
    first, *others = (train(config, [*SHORT, "total_steps=600", mix]) for mix in mixes)
    assert all(same_weights(first, run) for run in others)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["network.options.a=[&a " + "é" * 9000 + ", *a" * 100 + "]"], "could not be resumed.*larger than the limit"),
        (["network.options.a=[&a " + "é" * 2000 + ", *a" * 100 + "]"], "could not be resumed.*larger than the limit"),
        ([f"network.options.{key}=[&a {[0] * 100}{', *a' * 120}]" for key in "ab"], "resumed.*20,000 values"),
        (["network.options.a=" + "[" * 19 + "]" * 19], "could not be resumed.*20 levels"),
        (["network.options.a=!!timestamp 2024-01-01"], "could not be resumed.*network would change"),
        (["opponents=xen,Xen"], "could not be resumed.*'Xen' is given twice"),
        (["network.options.a=[.inf]"], r"network\.options\.a\.0 must be a finite number"),
    ],
    ids=["bytes", "bytes as JSON", "values", "levels", "date", "twice", "infinity"],
)
def test_no_run_starts_whose_config_would_not_read_back(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train("das", [*SHORT, "network.name=with_options", *overrides])
    assert not list(tmp_path.iterdir())


def test_aliases_within_the_limits_are_stored_and_resumed():
    Path("my.yaml").write_text("game: das\nnetwork: {name: with_options, options: {a: &a [1.10, '1.10'], b: *a}}")
    run = resume(train("my.yaml", SHORT), ["total_steps=300"])
    assert load_config(run / "config.yaml").network.options == {"a": [1.1, "1.10"], "b": [1.1, "1.10"]}


def test_a_programs_own_objects_cannot_be_stored():
    circle = []
    circle += [circle, circle]
    for value, message in ((threading.Lock(), "can hold only text"), (circle, "20 levels deep")):
        with pytest.raises(InputError, match=message):
            train({"game": "das", "network": {"name": "with_options", "options": {"a": value}}}, SHORT)


def test_a_network_that_cannot_be_copied_is_refused():
    class Locked(FlatNetwork):
        def __init__(self, game, settings):
            super().__init__(game, settings)
            self.lock = threading.Lock()

    register_network("locked", Locked)
    with pytest.raises(InputError, match=r"Locked cannot be copied .*lock"):
        train("das", [*SHORT, "network.name=locked"])


def test_weights_to_start_from_that_do_not_fit_say_what_would():
    with pytest.raises(InputError, match=r"`moves` network, which algorithm: ppo cannot train.*dubh_solus_pretrained"):
        train(SET_1, [*SHORT, "start_from=pretrained"])
    with pytest.raises(InputError, match=r"set network\.width=256$"):
        train("das", [*SHORT, "start_from=pretrained"])
    assert read_metrics(train("das", [*SHORT, "start_from=pretrained", "network.width=256"]))


def test_a_file_managers_files_leave_a_folder_empty():
    for folder in ("run", "responders", "responders/player_1"):
        Path(folder).mkdir()
        Path(folder, ".DS_Store").write_text("kept")
    assert read_metrics(train("das", SHORT, "run"))
    assert exploit("xen", SHORT, "responders", games=2, game_options={"patrons": False}).seats[1].steps == 256
    assert [path.read_text() for path in Path().rglob(".DS_Store")] == ["kept"] * 3


@pytest.mark.parametrize(
    ("command", "message"),
    [
        *((f"{start} --out file/x", "file is not a folder") for start in ("train das", "exploit xen", "demo")),
        *((start, "runs is not a folder") for start in ("train das", "exploit xen", "demo")),
        (f"train das --out {'x' * 300}", "too long"),
        ("demo --out used", "dubh_solus exists and is not an empty folder"),
        ("exploit xen --out notes", "does not hold a result of exploit"),
    ],
    ids=lambda value: value[:30],
)
def test_an_unusable_folder_is_refused_before_any_work(command, message, dasolus, tmp_path):
    for path in map(Path, ("file", "runs", "used/dubh_solus/mine.txt", "notes/exploit.json")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    before = contents(tmp_path)
    status, _, errors = dasolus(*command.split())
    assert status == 2 and message in errors and contents(tmp_path) == before


class LockedOpponent:
    def __init__(self):
        self.lock = threading.Lock()

    def reset(self, seed):
        pass

    def act(self, view):
        raise AssertionError("it was graded")


def test_exploit_refuses_an_agent_that_cannot_be_copied_before_grading_it():
    with pytest.raises(InputError, match="cannot be copied"):
        exploit(f"{__name__}:LockedOpponent", SHORT, game="das", trust_code=True)
    assert not Path("runs").exists()
