"""Users' own learners, with no edit to the package."""

import json
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from training_helpers import PAST, TINY, checkpoints, same_weights, untimed_metrics

from dasolus.envs import InputError
from dasolus.training import (
    PPO,
    Learner,
    OnPolicyLearner,
    Settings,
    TrainingError,
    algorithms,
    load_config,
    read_metrics,
    register_learner,
    resume,
    sweep,
    train,
)

MODULE = """
from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from dasolus.training import PPO, Learner, OnPolicyLearner, Scheduled, Settings, TrainingGames


class PlainSettings(Settings):
    scale: Annotated[float, Field(gt=0)] = 1.0
    bonus: Scheduled = 0


class Plain(OnPolicyLearner):
    section, settings_type = "plain", PlainSettings

    def loss(self, rollout, batch, progress):
        policy_loss = -(batch.new_log_probs * batch.advantages).mean() * self.settings.scale
        assert self.settings.scale != 13, "unlucky"
        return policy_loss + 0.5 * (batch.values - batch.returns).square().mean(), {"policy_loss": policy_loss}


class Stateful(Learner):
    '''Has every kind of part, and its weights depend on all of them.'''

    def __init__(self, config, trust_code):
        super().__init__(config, trust_code)
        self.games, self.teacher = TrainingGames(self.pool, config), torch.nn.Linear(self.game.num_features, 1)
        self.optimiser = torch.optim.SGD(self.network.parameters(), lr=0.01, momentum=0.9)
        self.second, self.counts = torch.optim.Adam(self.teacher.parameters()), np.zeros(2)
        self.decay = torch.optim.lr_scheduler.StepLR(self.optimiser, 3, 0.5)
        self.checkpointed["decay"] = self.decay
        self.checkpointed |= {name: getattr(self, name) for name in ("games", "teacher", "second", "counts")}

    def learn(self, progress, random):
        for _ in range(16):
            masks = self.games.step.action_mask
            step = self.games.play((masks * (1 + random.random(masks.shape))).argmax(axis=1), random)
            self.counts += step.rewards.sum(axis=0) / 100
        features = self.acting.inputs(step.observation)
        self.gradient_step((self.teacher(features) - self.counts[0]).square().mean(), self.second)
        loss = (self.network(features).value - self.teacher(features)[:, 0].detach()).square().mean()
        self.gradient_step(loss)
        self.decay.step()
        self.second.param_groups[0]["lr"] *= 2
        return 16 * len(masks), {"value_loss": loss, "count": self.counts[0]}


class Scaled(PPO):
    section, settings_type = "resolved", PlainSettings  # Also the name of a method of Config.

    def loss(self, rollout, batch, progress):
        loss, parts = super().loss(rollout, batch, progress)
        return self.settings.scale * loss, parts | {"scale": self.settings.scale}
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(algorithms, "ALGORITHMS", dict(algorithms.ALGORITHMS))
    yield __import__("mine")
    sys.modules.pop("mine", None)


def lose_the_code(tmp_path):
    (tmp_path / "mine.py").write_text("raise RuntimeError('the code is gone')")
    del sys.modules["mine"]
    algorithms.ALGORITHMS.pop("plain", None)


def test_a_learner_by_import_path_learns(mine, tmp_path):
    settings = ["algorithm=mine:Plain", "opponents=conservative", "total_steps=6e5", "learner.learning_rate=1e-2"]
    rows = read_metrics(train("das", [*settings, "evaluation.against=[]"], tmp_path / "run"))
    assert rows[0]["return_against_opponents"] < 0 and rows[-1]["return_against_opponents"] > 0.3


@pytest.mark.parametrize("name", ["Plain", "Stateful", "Scaled"])
def test_a_split_run_equals_a_continuous_one(mine, name, tmp_path):
    settings = [*TINY, f"algorithm=mine:{name}", "game_options.series=match", "opponents=self,past,xen", PAST]
    whole, again = (train("das", settings, tmp_path / each) for each in ("whole", "again"))
    for late in checkpoints(again)[2:]:
        shutil.rmtree(late)
    with pytest.raises(InputError, match=f"'mine:{name}', which runs code.*trust_code=True"):
        resume(again)
    resume(again, trust_code=True)
    assert same_weights(whole, again) and untimed_metrics(whole) == untimed_metrics(again)


def test_overriding_loss_and_prepare_does_the_same_under_both_bases_and_trains_the_belief_head(mine, tmp_path):
    def loss(self, rollout, batch, progress):
        loss = -(batch.new_log_probs * batch.advantages).mean() - 0.1 * batch.entropy.mean()
        return loss, {"advantage": batch.advantages.mean()}

    def prepare(self, rollout):
        return rollout._replace(advantages=torch.ones_like(rollout.advantages))

    def run(base, weight):
        register_learner("mine", type("Mine", (base,), {"loss": loss, "prepare": prepare}))
        settings = ["algorithm=mine", "workers=1", "total_steps=256", f"learner.belief_weight={weight}"]
        return train("dubh_solus_belief", [*TINY, *settings], tmp_path / f"{base.__name__} {weight}")

    under_ppo, (row,) = run(PPO, 1), read_metrics(under_base := run(OnPolicyLearner, 1))
    assert same_weights(under_ppo, under_base) and not same_weights(under_ppo, run(PPO, 0))
    assert row["advantage"] == 1 and row["hand_log_loss"] == read_metrics(under_ppo)[0]["hand_log_loss"]


@pytest.mark.parametrize("algorithm", ["mine:Plain", "Plain"])
def test_a_sweep_over_its_settings_is_evaluated_and_reported_without_its_code(mine, algorithm, dasolus, tmp_path):
    register_learner("plain", mine.Plain)
    settings = [*TINY, f"algorithm={algorithm}", "total_steps=256"]
    result = sweep("das", settings, "sweep", seeds=[0], vary={"plain.scale": [0.01, 2]}, trust_code=True)
    first, second = (outcome.run for outcome in result.outcomes)
    assert not same_weights(first, second)
    lose_the_code(tmp_path)
    status, output, _ = dasolus("evaluate", second, "--games", 4, "--json")
    assert status == 0 and json.loads(output)["exploitability"] == result.outcomes[1].figures["exploitability"]
    assert dasolus("report", "sweep", "--games", 4, "--out", "report")[0] == 0
    (section,) = json.loads((tmp_path / "report/report.json").read_text())["sections"]
    assert sorted(each["differences"]["plain.scale"] for each in section["settings"]) == [0.01, 2]
    assert dasolus("train", "das", *TINY, f"start_from={second}", f"opponents=[{first}]", "total_steps=1")[0] == 0
    status, _, errors = dasolus("train", "--resume", second, "total_steps=512", "--trust-code")
    assert status == 2 and ("the code is gone" if ":" in algorithm else "register_learner") in errors


def test_an_error_in_the_learner_fails_only_its_run_of_a_sweep(mine, tmp_path):
    settings, vary = [*TINY, "algorithm=mine:Plain", "total_steps=1"], {"plain.scale": [13, 1]}
    failed, finished = sweep("das", settings, tmp_path / "sweep", seeds=[0], vary=vary, trust_code=True).outcomes
    assert "AssertionError: unlucky" in failed.error and "mine.py, line" in failed.error and finished.figures


def test_a_class_stands_for_its_name_or_its_import_path(mine):
    values = {"game": "das", "algorithm": mine.Plain, "plain": {"scale": "2e0"}}
    assert (load_config(values).algorithm, load_config(values).plain.scale) == ("mine:Plain", 2)
    register_learner("My Plain", mine.Plain)
    assert load_config(values).algorithm == load_config(values, ["algorithm=MY-PLAIN"]).algorithm == "my_plain"


def test_a_sweep_takes_classes(mine, tmp_path):
    vary = {"algorithm": [PPO, mine.Plain]}
    result = sweep("das", [*TINY, "total_steps=1"], tmp_path / "sweep", seeds=[0], vary=vary, trust_code=True)
    assert ["clip_fraction" in read_metrics(outcome.run)[0] for outcome in result.outcomes] == [True, False]


def test_a_loss_without_figures_and_a_default_that_cannot_be_stored_are_refused(mine, tmp_path):
    class Endless(Settings):
        clip: float = np.inf

    register_learner("bare", type("Bare", (OnPolicyLearner,), {"loss": lambda self, _, batch, __: batch.values.sum()}))
    register_learner("endless", type("Mine", (mine.Plain,), {"settings_type": Endless}))
    with pytest.raises(TrainingError, match=r"Bare\.loss must return the loss, and a dict"):
        train("das", [*TINY, "algorithm=bare"], tmp_path / "run")
    with pytest.raises(InputError, match=r"plain\.clip: must be a finite number"):
        load_config("das", ["algorithm=endless"])


def test_its_section_is_spelled_out_and_cannot_change_on_resuming(mine, tmp_path):
    run = train("das", [*TINY, "algorithm=mine:Plain", "Plain.Bonus=0.5", "total_steps=1"], tmp_path / "run")
    stored = load_config(run / "config.yaml", trust_code=True).resolved()
    assert stored["plain"] == {"scale": 1, "bonus": {"start": 0.5, "end": 0.5}}
    assert dict(load_config("das", ["plain.bonus.end=2", "algorithm=mine:Plain"]).plain.bonus) == {"start": 0, "end": 2}
    with pytest.raises(InputError, match="plain cannot change"):
        resume(run, ["plain.scale=2"], trust_code=True)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("algorithm: mine:Plain\nplain:\n  scale: 0", r"line 4: plain\.scale: must be greater than 0"),
        ("algorithm: mine:Plain\nplain:\n  scal: 1", "line 4: plain: unknown key 'scal'. Did you mean 'scale'"),
        ("algorithm: mine:Plain\nplain: 3", "line 3: plain: must be a mapping"),
        ("algorithm: mine:Plain\nplian: {}", "line 3: unknown key 'plian'. Did you mean 'plain'"),
        ("algorithm: mine:Plain\ntotl_steps: 5", "line 3: unknown key 'totl_steps'. Did you mean 'total_steps'"),
        ("algorithm: ppo\nplain: {scale: 2}", "line 3: unknown key 'plain'"),
        ("algorithm: rnda", "line 2: algorithm: unknown algorithm 'rnda'. Did you mean 'rnad'"),
        ("algorithm: [ppo]", "line 2: algorithm"),
        ("algorithm: mine:Plane", "line 2: algorithm: cannot import mine:Plane"),
        ("algorithm: mine:PlainSettings", "must be a subclass of dasolus.training.Learner"),
        ("algorithm: mine:Stateful\nshaping: {potential: 'mine:np'}", "does not shape rewards"),
    ],
)
def test_mistakes_get_their_line(mine, lines, message, tmp_path):
    (tmp_path / "my.yaml").write_text(f"extends: das\n{lines}\n")
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "my.yaml", trust_code=True)


def test_a_file_imports_no_learner_without_consent(mine, tmp_path):
    lose_the_code(tmp_path)
    (tmp_path / "my.yaml").write_text("game: das\nalgorithm: mine:Plain\nplain: {scale: 2}")
    with pytest.raises(InputError, match="trust_code=True"):
        load_config(tmp_path / "my.yaml")


@pytest.mark.parametrize(
    ("name", "base", "members", "message"),
    [
        ("PPO", PPO, {}, "cannot be registered"),
        ("a:b", PPO, {}, "cannot be registered"),
        ("x", Learner, {}, "must implement learn"),
        ("x", OnPolicyLearner, {}, "must implement loss"),
        ("x", PPO, {"_loss": print}, "defines _loss, which is no longer called: override loss"),
        ("x", OnPolicyLearner, {"loss": print, "_prepared": print}, "defines _prepared.*override prepare"),
        ("x", Learner, {"_learn": print}, "defines _learn.*override learn"),
        ("x", Learner, {"learn": print, "_sections": print}, "defines _sections.*checkpointed"),
        ("x", PPO, {"settings_type": Settings}, "needs a section of its own"),
        ("x", PPO, {"section": "network", "settings_type": Settings}, "needs a section of its own"),
        ("x", PPO, {"section": "make_game", "settings_type": Settings}, "needs a section of its own"),
        ("x", PPO, {"section": "x", "settings_type": dict}, "must be a subclass of dasolus.training.Settings"),
    ],
)
def test_an_unfit_learner_is_refused_as_it_is_registered(name, base, members, message):
    with pytest.raises(InputError, match=message):
        register_learner(name, type("Mine", (base,), members))


@pytest.mark.parametrize(
    ("result", "parts", "error", "message"),
    [
        ((0, {}), {}, TrainingError, "must return the steps played, above 0"),
        ({}, {}, TrainingError, "must return the steps played"),
        ((1, {"note": "good"}), {}, InputError, "'note' must be one number"),
        ((1, {"steps": 1}), {}, InputError, "other than steps and seconds"),
        ((1, {"q_loss": torch.tensor(np.nan)}), {}, TrainingError, "not finite"),
        ((1, {}), {"buffer": [1, 2]}, InputError, "cannot hold 'buffer'"),
        ((1, {}), {"counts": SimpleNamespace(state_dict=lambda: {"a": {1: 2}})}, InputError, "cannot hold 'counts'"),
        ((1, {}), {"rows": np.zeros(1, "i4,f4")}, InputError, "cannot hold 'rows'"),
        ((1, {}), {"network": np.zeros(1)}, InputError, "cannot use the name 'network'"),
    ],
)
def test_what_a_learner_gives_is_checked(mine, result, parts, error, message, tmp_path):
    class Faulty(Learner):
        def __init__(self, config, trust_code):
            super().__init__(config, trust_code)
            self.checkpointed |= parts

        def learn(self, progress, random):
            return result

    register_learner("faulty", Faulty)
    with pytest.raises(error, match=message):
        train("das", [*TINY, "algorithm=faulty"], tmp_path / "run")
    assert not checkpoints(tmp_path / "run")
