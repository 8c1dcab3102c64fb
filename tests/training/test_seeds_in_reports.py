"""Intervals over seeds count each seed once, and are never narrower than the games allow."""

import json
import shutil

import numpy as np
import pytest
from training_helpers import TINY, checkpoints

from dasolus.evaluation.intervals import bounded_mean
from dasolus.training import read_metrics, resume, resume_sweep, sweep, write_report
from dasolus.training.reports.runs import find_runs, group_runs
from dasolus.training.sweeps.across_seeds import across_seeds

SCORE = "score/random"


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    settings = [*TINY, "total_steps=512", "evaluation.every_steps=256", "game_options.series=match"]
    return sweep("das", settings, tmp_path_factory.mktemp("sweep"), seeds=[0, 1], vary={"ppo.entropy": [0, 0.5]})


@pytest.fixture
def folder(swept, tmp_path):
    return shutil.copytree(swept.folder, tmp_path / "sweep")


def curves(folder):
    return [np.array(group.curve(SCORE)).tolist() for group in group_runs(find_runs([folder]))[0]]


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
    lone, _, other = sorted(group_runs(find_runs([folder]))[0], key=lambda group: len(group.seeds))
    assert [run.folder for run in lone.seeds] == [extended] and len(other.seeds) == 2  # It is a setting of its own.
    shutil.copy(extended / "config.yaml", first)
    [[group]] = group_runs(find_runs([first, extended]))
    assert group.repeats == {"seed_0": "z"} and group.curve(SCORE).steps[-1] == 768


def test_a_changed_default_of_another_learner_makes_no_other_setting(swept, folder):
    config = folder / "1_entropy-0/seed_0/config.yaml"
    text = config.read_text()
    assert "advantage_limit: 10000.0" in text
    config.write_text(text.replace("advantage_limit: 10000.0", "advantage_limit: 100.0"))
    assert curves(folder) == curves(swept.folder)


def test_an_unfinished_seed_is_pointed_out(folder, tmp_path):
    config, said = folder / "1_entropy-0/seed_0/config.yaml", []
    config.write_text(config.read_text().replace("total_steps: 512", "total_steps: 1024"))
    write_report(config.parent, tmp_path / "report", against="random", games=2, on_progress=said.append)
    assert "seed_0 counts as a seed, but has trained only 512 of 1,024 steps" in said


def test_seeds_that_score_alike_keep_the_interval_of_their_games(folder):
    for run in folder.glob("1_*/seed_*"):
        alike = {SCORE: 0.6, "score_low/random": 0.4, "score_high/random": 0.7}
        (run / "metrics.jsonl").write_text("".join(json.dumps(row | alike) + "\n" for row in read_metrics(run)))
    expected = pytest.approx([0.6, 0.6 - 0.2 / 2**0.5, 0.6 + 0.1 / 2**0.5])
    assert list(resume_sweep(folder).settings[0].means[SCORE]) == expected
    assert [field[-1] for field in curves(folder)[0][1:]] == expected


@pytest.mark.parametrize(("seeds", "pairs", "spread"), [(1, 10, 0), (2, 2, 0), (2, 10, 0.05), (3, 100, 0.1)])
def test_the_interval_covers_the_true_mean(seeds, pairs, spread):
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        scores = random.binomial(2, np.clip(random.normal(0.7, spread, (seeds, 1)), 0, 1), (seeds, pairs)) / 2
        _, low, high = across_seeds(SCORE, list(map(bounded_mean, scores)))
        covered += low <= 0.7 <= high
    assert covered >= 0.93 * 400
