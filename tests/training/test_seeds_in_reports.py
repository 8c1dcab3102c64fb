"""Intervals over seeds count each seed once, and are never narrower than the games allow."""

import json
import re
import shutil

import numpy as np
import pytest
from training_helpers import TINY, checkpoints

from dasolus.envs import InputError
from dasolus.evaluation.intervals import bounded_mean
from dasolus.evaluation.seed_sets import across_seeds
from dasolus.training import Callback, load_config, read_metrics, resume, resume_sweep, sweep, train, write_report
from dasolus.training.reports.curves import mean_curve
from dasolus.training.reports.sections import read_sections

SCORE = "score/random"


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    settings = [*TINY, "total_steps=512", "evaluation.every_steps=256", "game_options.series=match"]
    return sweep("das", settings, tmp_path_factory.mktemp("sweep"), seeds=[0, 1], vary={"ppo.entropy": [0, 0.5]})


@pytest.fixture
def folder(swept, tmp_path):
    return shutil.copytree(swept.folder, tmp_path / "sweep")


def groups_in(*paths):
    [section], _ = read_sections(paths, False)
    return section.groups


def curves(folder):
    return [np.array(mean_curve(group, SCORE)).tolist() for group in groups_in(folder)]


def test_no_kind_of_copy_is_another_seed(swept, folder, tmp_path):
    run = folder / "1_entropy-0/seed_0"
    _, pruned, earlier, unsaved, renamed = (
        shutil.copytree(run, run.with_name(name)) for name in ("seed_0 copy", "x", "a", "b", "z")
    )
    shutil.rmtree(checkpoints(pruned)[0])
    shutil.rmtree(checkpoints(earlier)[-1])
    (earlier / "metrics.jsonl").write_text(json.dumps(read_metrics(run)[0]) + "\n")
    shutil.rmtree(unsaved / "checkpoints")
    (renamed / "config.yaml").write_text((run / "config.yaml").read_text().replace("seed: 0", "seed: 7"))
    assert curves(folder) == curves(swept.folder)

    said = []
    page = write_report(folder, tmp_path / "report", against="random", games=4, on_progress=said.append)
    [section] = json.loads(page.with_suffix(".json").read_text())["sections"]
    repeats = [each["repeats"] for each in section["settings"][0]["runs"] if each["repeats"]]
    assert [name.removeprefix("sweep/") for name in repeats] == ["1_entropy-0/seed_0"] * 5
    assert section["comparisons"][0]["b"]["agents"] == ["1_entropy-0/seed_0", "1_entropy-0/seed_1"]
    assert sum("another seed" in line for line in said) == page.read_text().count("another seed") == 5


def test_of_two_runs_of_one_seed_the_further_trained_counts(folder):
    first = folder / "1_entropy-0/seed_0"
    extended = resume(shutil.copytree(first, first.with_name("z")), ["total_steps=768"])
    lone, _, other = sorted(groups_in(folder), key=lambda group: len(group.seeds))
    assert [run.folder for run in lone.seeds] == [extended] and len(other.seeds) == 2  # It is a setting of its own.
    shutil.copy(extended / "config.yaml", first)
    [group] = groups_in(first, extended)
    assert group.repeats == {"seed_0": "z"} and [run.steps for run in group.seeds] == [768]


def test_a_changed_default_of_another_learner_makes_no_other_setting(swept, folder):
    for seed, limit in enumerate((100.0, 10000.0)):
        config = folder / f"1_entropy-0/seed_{seed}/config.yaml"
        text, count = re.subn(r"advantage_limit: [\d.]+", f"advantage_limit: {limit}", config.read_text())
        config.write_text(text)
        assert count == 1
    assert curves(folder) == curves(swept.folder)


def reported(runs, out, **options):
    page = write_report(runs, out, against="random", games=4, **options)
    return page.read_text(), json.loads(page.with_suffix(".json").read_text())["sections"][0]


def test_an_unfinished_run_is_scored_but_is_no_seed_unless_a_callback_stopped_it(swept, folder, tmp_path):
    class Stop(Callback):
        def on_start(self, run):
            run.stop()

    first = folder / "1_entropy-0/seed_0"
    third = train(first / "config.yaml", ["seed=2"], first.with_name("seed_2"))
    shutil.rmtree(checkpoints(third)[-1])
    assert curves(folder) == curves(swept.folder)
    text, section = reported(folder, tmp_path / "report", each_run=True)
    assert section["comparisons"][0]["b"]["agents"] == ["1_entropy-0/seed_0", "1_entropy-0/seed_1"]
    run = section["settings"][0]["runs"][2]
    assert not run["finished"] and run["evaluation"] and "of 512, unfinished" in text
    assert "every figure of a setting: 1_entropy-0/seed_2." in section["verdict"]["text"]
    legend = (tmp_path / "report/figures/das_learning_curves.svg").read_text()
    assert "(unfinished)" in legend and "Mean of 2 seeds" in legend

    resume(third, callbacks=Stop())
    assert [len(group.seeds) for group in groups_in(folder)] == [3, 2]


def test_one_seed_shows_nothing_of_its_setting(tmp_path):
    settings = [*TINY, "total_steps=256", "game_options.patrons=false"]
    result = sweep("das", settings, tmp_path / "sweep", seeds=[0], vary={"network.width": [4, 8]})
    text, section = reported(result.folder, tmp_path / "report")
    assert "Probability of improvement" not in text and "against the first" not in text
    stored = json.loads((result.folder / "results.json").read_text())
    for [found] in (section["comparisons"], stored["comparisons"]):
        assert found["probability_of_improvement"] is found["better"] is None
        for figure in ("difference", "exploitability_difference"):
            assert (found[figure]["low"], found[figure]["high"]) == (-1, 1)
        assert "less exploitable" not in found["sentence"] and "A lone run says nothing" in found["sentence"]
    assert {(mean["low"], mean["high"]) for each in stored["settings"] for mean in each["means"].values()} == {(0, 1)}


@pytest.mark.parametrize("reward", ["outcome", "points"])
def test_exploitability_across_seeds_stays_within_the_games_returns(tmp_path, reward):
    settings = [*TINY, "total_steps=256", f"game_options={{patrons: false, reward: {reward}}}"]
    result = sweep("das", settings, tmp_path, seeds=[0, 1])
    most = load_config(result.outcomes[0].run / "config.yaml").make_game().widest_return
    for (run, *_), share in zip(result.outcomes, (0.1, 0.9), strict=True):
        (run / "metrics.jsonl").write_text(json.dumps(read_metrics(run)[-1] | {"exploitability": share * most}) + "\n")
    [group] = groups_in(tmp_path)
    assert resume_sweep(tmp_path).settings[0].means["exploitability"] == pytest.approx((most / 2, 0, most))
    assert np.ravel(mean_curve(group, "exploitability")[1:]) == pytest.approx((most / 2, 0, most))


def test_a_sweep_pools_no_run_that_was_extended_past_the_other_seeds(swept, folder):
    resume(folder / "1_entropy-0/seed_0", ["total_steps=768"])
    result = resume_sweep(folder)
    assert "extended to 768 steps" in result.outcomes[0].error and len(result.comparisons[0].b.agents) == 1
    assert result.settings[0].means[SCORE].mean == swept.outcomes[1].figures[SCORE]
    resume(folder / "1_entropy-0/seed_1", ["total_steps=768"])
    assert not any(outcome.error for outcome in resume_sweep(folder).outcomes)


def test_a_users_json_that_only_mentions_our_formats_is_kept(folder):
    notes = json.dumps({"made_from": ["dasolus-report", "dasolus-sweep-results"]})
    for name, write in (("results.json", resume_sweep), ("report.json", lambda out: write_report(out, out))):
        (folder / name).write_text(notes)
        with pytest.raises(InputError, match=name):
            write(folder)
        assert (folder / name).read_text() == notes


def test_seeds_that_score_alike_keep_the_interval_of_their_games(folder):
    for run in folder.glob("1_*/seed_*"):
        alike = {SCORE: 0.6, "score_low/random": 0.4, "score_high/random": 0.7}
        (run / "metrics.jsonl").write_text("".join(json.dumps(row | alike) + "\n" for row in read_metrics(run)))
    expected = pytest.approx([0.6, 0.6 - 0.2 / 2**0.5, 0.6 + 0.1 / 2**0.5])
    assert list(resume_sweep(folder).settings[0].means[SCORE]) == expected
    assert [field[-1] for field in curves(folder)[0][1:]] == expected


@pytest.mark.parametrize(("seeds", "pairs", "spread"), [(1, 10, 0.2), (2, 2, 0), (2, 10, 0.05), (3, 100, 0.1)])
def test_the_interval_covers_the_true_mean(seeds, pairs, spread):
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        scores = random.binomial(2, np.clip(random.normal(0.7, spread, (seeds, 1)), 0, 1), (seeds, pairs)) / 2
        _, low, high = across_seeds(SCORE, list(map(bounded_mean, scores)))
        covered += low <= 0.7 <= high
    assert covered >= 0.93 * 400
