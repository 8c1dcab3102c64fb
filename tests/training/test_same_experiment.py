"""A run that is resumed, or a checkpoint that is loaded, is the one that was stored, or is refused and left whole."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from training_helpers import TINY, checkpoints, contents, same_weights

from dasolus.agents import load, pretrained
from dasolus.envs import InputError
from dasolus.evaluation import compare
from dasolus.training import Callback, exploit, read_metrics, resume, resume_sweep, sweep, train

QUICK = [*TINY, "game_options.series=match", "total_steps=512"]
LONGER = ["total_steps=768"]
SHIPPED = Path(pretrained.__file__).parent
STORED = Path(__file__).parents[1] / "data" / "stored"


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    return [train("das", [*QUICK, f"seed={seed}"], tmp_path_factory.mktemp("rival")) for seed in (1, 2)]


@pytest.fixture
def project(rivals, tmp_path, monkeypatch):
    """The working folder, with a finished run named `rival`."""
    shutil.copytree(rivals[0], tmp_path / "project" / "rival")
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def replace(folder, source):
    shutil.rmtree(folder)
    shutil.copytree(source, folder)


def edit_json(path, change):
    change(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))


def zero_some_of(path):
    content = path.read_bytes()
    path.write_bytes(content[:-2000] + bytes(1000) + content[-1000:])


def test_a_run_whose_checkpoints_were_moved_away_is_left_whole(project):
    run = project / "rival"
    (run / "checkpoints").rename("away")
    before = contents(run)
    for overrides in ([], LONGER):
        with pytest.raises(InputError, match="was saved after 512 steps, but has no checkpoint"):
            resume(run, overrides)
    assert contents(run) == before
    (run / "metrics.jsonl").unlink()
    assert len(read_metrics(resume(run))) == 2


@pytest.mark.parametrize("total_steps", [64, 6400])
def test_so_is_one_from_before_runs_recorded_their_saves(total_steps, tmp_path):
    run = Path(shutil.copytree(STORED / "run_v1_das", tmp_path / "run", ignore=shutil.ignore_patterns("checkpoints")))
    config = (run / "config.yaml").read_text()
    (run / "config.yaml").write_text(config.replace("total_steps: 64", f"total_steps: {total_steps}"))
    if total_steps > 64:  # Killed after its first row, it starts again. With a further row, it had saved.
        assert read_metrics(resume(shutil.copytree(run, tmp_path / "killed"), ["total_steps=128"]))[-1]["steps"] == 128
        with (run / "metrics.jsonl").open("a") as file:
            file.write('{"steps": 128, "seconds": 9}\n')
    with pytest.raises(InputError, match="was saved after 64 steps"):
        resume(run)


def test_going_back_to_an_earlier_checkpoint_keeps_the_later_metrics(project, rivals):
    run, logs = project / "rival", []
    for _ in range(2):
        logs.append((run / "metrics.jsonl").read_bytes())
        shutil.rmtree(checkpoints(run)[-1])
        assert same_weights(resume(run), rivals[0])
    resume(run)
    assert [path.read_bytes() for path in sorted(run.glob("earlier_metrics_*.jsonl"))] == logs


def test_sweeps_and_responders_keep_their_metrics_too(project):
    def respond():
        return exploit("xen", [*TINY, "evaluation.against=[]"], "responders", games=2, responders="trained")

    runs = sweep("das", QUICK, "sweep", seeds=[0]).outcomes[0].run, respond().seats[0].run
    for run in runs:
        shutil.rmtree(run / "checkpoints")
    before = list(map(read_metrics, runs))
    assert "has no checkpoint" in resume_sweep("sweep").outcomes[0].error
    with pytest.raises(InputError, match="has no checkpoint"):
        respond()
    assert list(map(read_metrics, runs)) == before


@pytest.mark.parametrize(
    "role", ["opponents=rival", "evaluation.against=[rival]", "seats.host={start_from: rival, frozen: true}"]
)
def test_a_name_that_stands_for_another_agent_is_refused(role, project, rivals, tmp_path, monkeypatch):
    run = train("das", [*QUICK, role], project / "run")
    before = contents(run)
    shutil.copytree(rivals[1], tmp_path / "elsewhere" / "rival")
    monkeypatch.chdir(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="'rival' is not the agent that this run had"):
        resume(run, LONGER)
    assert contents(resume(run)) == before
    monkeypatch.chdir(project.rename(tmp_path / "moved"))
    assert read_metrics(resume("run", LONGER))[-1]["steps"] == 768


def test_a_rival_that_has_trained_on_is_accepted_only_on_the_users_word(project):
    run = train("das", [*QUICK, "opponents=rival"], "run")
    resume("rival", LONGER)
    with pytest.raises(InputError, match="remove its entry from agents"):
        resume(run, LONGER)
    edit_json(run / "run.json", lambda about: about["agents"].pop("rival"))
    assert read_metrics(resume(run, LONGER))[-1]["steps"] == 768


def test_an_opponent_that_a_callback_brought_is_held_to_the_same(project, rivals):
    class Challenger(Callback):
        def on_checkpoint(self, run, checkpoint):
            if run.learner.steps == 512:
                run.set_opponents("rival")

    run = train("das", QUICK, "run", callbacks=Challenger())
    assert read_metrics(resume(shutil.copytree(run, "copy"), LONGER))[-1]["steps"] == 768
    replace("rival", rivals[1])
    with pytest.raises(InputError, match="'rival' is not the agent"):
        resume(run, LONGER)
    zero_some_of(checkpoints(run)[-1] / "training.safetensors")
    with pytest.raises(InputError, match="does not match its checksum"):
        resume(run)


def test_first_weights_matter_until_there_is_a_checkpoint(project, rivals):
    def change_after_the_first_run(run, steps, total):
        if steps == total:
            replace("rival", rivals[1])

    settings = [*QUICK, "start_from=rival"]
    first, second = sweep("das", settings, "sweep", seeds=[0, 1], on_progress=change_after_the_first_run).outcomes
    assert first.error is None and "'rival' is not the agent" in second.error
    shutil.rmtree(second.run)
    assert "'rival' is not the agent" in resume_sweep("sweep").outcomes[1].error
    assert read_metrics(resume(first.run, LONGER))[-1]["steps"] == 768


def test_responders_are_not_reused_for_another_agent_at_the_same_path(project, rivals):
    def respond():
        return exploit("rival", [*TINY, "evaluation.against=[]"], "responders", games=2, responders="trained")

    assert respond().as_json() == respond().as_json()
    replace("rival", rivals[1])
    with pytest.raises(InputError, match="was another agent: choose another out="):
        respond()


def rival():
    return load("rival")


def test_a_run_against_a_factory_resumes_only_on_the_users_word(project):
    run = train("das", [*QUICK, f"opponents={__name__}:rival"], "run", trust_code=True)
    with pytest.raises(InputError, match=r"trust_code=True.*such as its weights, is as it was"):
        resume(run, LONGER)


def test_responders_to_a_factory_are_reused_only_on_the_users_word(project):
    def respond(**said):
        quick = [*TINY, "evaluation.against=[]"]
        return exploit(f"{__name__}:rival", quick, "responders", games=2, responders="trained", trust_code=True, **said)

    first = respond()
    with pytest.raises(InputError, match="same_agents=True"):
        respond()
    assert respond(same_agents=True).as_json() == first.as_json()


def test_a_reward_function_that_has_changed_is_refused(project, monkeypatch):
    def write(bonus, more=""):
        (project / "own_bonus.py").write_text(f"def bonus(_, actions, __):\n    return {bonus} * actions\n{more}")
        monkeypatch.delitem(sys.modules, "own_bonus", raising=False)

    monkeypatch.syspath_prepend(project)
    write(0.1)
    run = train("das", [*QUICK, "reward_bonus=own_bonus:bonus"], "run")
    write(0.25)
    with pytest.raises(InputError, match="'own_bonus:bonus' is not the reward function that this run had"):
        resume(run, LONGER, trust_code=True)
    write(0.1, "UNRELATED = 1")
    resume(run, LONGER, trust_code=True)


def test_a_talkers_checkpoint_knows_its_mover(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SHIPPED / "dubh_solus", "mover")
    small = ["seats={}", "moves_by=mover", "learner.stagger_steps=0", "total_steps=1", "evaluation={against: []}"]
    run = train("dubh_solus_talk", [*TINY, *small], "run")
    assert load(run)
    replace("mover", SHIPPED / "dubh_solus_2")
    with pytest.raises(InputError, match="'mover', which is not the agent that it was trained with"):
        load(run)
    with pytest.raises(InputError, match="'mover' is not the agent"):
        resume(run, LONGER)
    assert load(run, moves_by="mover")


def test_telling_checkpoints_apart_runs_no_code_that_they_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "named_by_a_file.py").write_text("open('ran', 'w').close()\nmake = None")
    for name in "ab":
        about = Path(shutil.copytree(SHIPPED / "dubh_solus", name), "checkpoint.json")
        about.write_text(json.dumps(json.loads(about.read_text()) | {"moves_by": "named_by_a_file:make"}))
    with pytest.raises(InputError, match="trust_code=True"):
        compare(["a", "b"], "greedy", games=2)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["das", "das_2", "dubh_solus", "dubh_solus_2"])
def test_zeros_in_shipped_weights_are_refused_until_the_checksum_is_removed(name, tmp_path):
    folder = Path(shutil.copytree(SHIPPED / name, tmp_path / "copy"))
    assert load(folder)
    zero_some_of(folder / "weights.safetensors")
    with pytest.raises(InputError, match=r"does not match its checksum.*remove its entry from checksums"):
        load(folder)
    edit_json(folder / "checkpoint.json", lambda about: about["checksums"].pop("weights.safetensors"))
    assert load(folder)


@pytest.mark.parametrize(
    ("seats", "name"),
    [("{}", "weights.safetensors"), ("{}", "training.safetensors"), ("{host: {}}", "player_1/weights.safetensors")],
)
def test_zeros_in_any_file_of_a_new_checkpoint_are_refused(seats, name, tmp_path):
    run = train("das", [*QUICK, f"seats={seats}"], tmp_path)
    zero_some_of(checkpoints(run)[-1] / name)
    for attempt in [resume] + [load] * ("weights" in name):
        with pytest.raises(InputError, match=f"{name} is damaged or was changed"):
            attempt(run)


def test_a_second_exploit_in_one_folder_is_refused(tmp_path):
    def respond(agent, on_match=None):
        return exploit(agent, out=tmp_path, game="das", games=2, responders="xen", on_match=on_match)

    def intrude(_):
        with pytest.raises(InputError, match="another process"):
            respond("random")

    assert respond("counter", intrude).agent == json.loads((tmp_path / "exploit.json").read_text())["agent"]
