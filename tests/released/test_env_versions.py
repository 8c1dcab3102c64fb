"""A later version of a game stands beside version 0, whose files and names keep their meaning."""

import shutil
from pathlib import Path

import gymnasium
import pettingzoo
import pytest

from dasolus.agents import load
from dasolus.envs import Das, EntryPoints, InputError, Replay, das_v0, register_game, rule
from dasolus.envs.das import rules
from dasolus.evaluation import evaluate, exploitability
from dasolus.evaluation.replays import Film, transcript
from dasolus.training import exploit, load_config, read_metrics, resume, train

STORED = Path(__file__).parents[1] / "data" / "stored"


@rule
def host_wins_ties(game, seat):
    return rules.result(game, seat) or 1 - 2 * seat


class LaterDas(Das):
    env_version = 1
    replaced_rules = {rules.result: host_wins_ties}  # noqa: RUF012


@pytest.fixture(autouse=True, scope="module")
def das_v1():
    return register_game(LaterDas)


def test_the_later_version_is_a_subclass_with_its_own_rule_and_ids():
    def drawn_game(env_id):
        env = pettingzoo.make("parallel", env_id, patrons=False)
        env.reset(seed=0)
        return env.step({"player_0": 0, "player_1": 119})[1]["player_0"]

    assert (drawn_game("dasolus/das-v0"), drawn_game("dasolus/das-v1")) == (0, 1)
    single = gymnasium.make("dasolus/Das-v1", opponent=lambda view: 119, seat=0, patrons=False)
    single.reset(seed=0)
    assert single.step(0)[1] == 1


def test_files_and_names_of_version_0_still_mean_it(tmp_path):
    run = resume(shutil.copytree(STORED / "run_v1_das", tmp_path / "run"), ["total_steps=65"])
    replay = Replay.load(STORED / "replay_v1_das.json")
    games = (
        load(run).game,
        load("pretrained", "das").game,
        load("xen").game,
        load_config("das").make_game(),
        replay.game,
    )
    assert [game.env_id for game in games] == ["das_v0"] * 5
    assert "exploitability" in read_metrics(run)[-1] and transcript(Film(replay))


def test_the_later_version_has_runs_and_replays_of_its_own(tmp_path):
    run = train({"game": "das_v1", "total_steps": 1, "learner": {"num_envs": 2}}, out=tmp_path / "run")
    report = evaluate(resume(run, ["total_steps=65"]), games=2, replays=tmp_path / "replays").as_json()
    assert (report["game"], report["env_version"], "exploitability" in report) == ("das", 1, False)
    assert Replay.load(next((tmp_path / "replays").rglob("*.json"))).game.env_id == "das_v1"


def test_the_versions_do_not_mix():
    with pytest.raises(InputError, match="plays das, not das_v1"):
        load(STORED / "run_v1_das", "das_v1")
    state = das_v0.load_state((STORED / "state_v1_das.json").read_bytes())
    with pytest.raises(InputError, match="but the env is das_v1"):
        EntryPoints(LaterDas).env(**state.game.all_option_values()).reset(options={"state": state})


def test_a_version_that_names_the_grader_is_graded_by_exploit_and_exploitability(tmp_path):
    @register_game
    class SameDas(Das):
        env_version, parts = 2, Das.parts

    assert exploitability(load("xen", "das_v2")) == pytest.approx(exploitability("xen"))
    found = exploit("xen", out=tmp_path, game="das_v2", responders="random", games=10)
    assert (found.game.env_id, found.exact.value) == ("das_v2", pytest.approx(exploitability("xen")))
    with pytest.raises(InputError, match="das_v1"):
        exploitability(load("random", "das_v1"))
