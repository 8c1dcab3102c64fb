"""A section's verdict says no more than the games show."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from dasolus.evaluation import Grade, evaluate, round_robin
from dasolus.evaluation.runner import AgentResults
from dasolus.evaluation.seed_sets import Group, SavedRun
from dasolus.training import load_config
from dasolus.training.reports.figures import Labels
from dasolus.training.reports.sections import Section
from dasolus.training.reports.verdicts import Sentence, rank, verdict_on

RULES = {"game": "dubh_solus", "game_options": {"turn_limit": 3}, "games": 60}
GAME = load_config({"game": "dubh_solus", "game_options": {"turn_limit": 3}}).make_game()
PLAYERS = {"good": "greedy", "bad": "random"}


@cache
def scored(player):
    return evaluate(player, "random", **RULES)


def verdict(*settings, seeds=None, cross_table=None, is_only_section=True, unfinished=()):
    """Each setting is its runs' names. One that starts with a key of `PLAYERS` plays so. Others are unsaved."""
    groups, scores = [], {}
    for number, names in enumerate(settings):
        scores |= {name: scored(PLAYERS[name[:-1]]) for name in names.split() if name[:-1] in PLAYERS}
        runs = []
        for name in names.split():
            config = {"total_steps": 100, "seed": (seeds or {}).get(name, name)}
            checkpoint = Path(name, "step_100") if name in scores else None
            runs.append(SavedRun(name, Path(name), config, GAME, checkpoint, 50 if name in unfinished else 100))
        groups.append(Group(runs, f"S{number}"))
    return verdict_on(Section(groups, scores, cross_table=cross_table), is_only_section).as_json()


@pytest.mark.parametrize(
    ("settings", "opening", "also"),
    [
        (["bad1", "good1"], "The run good1 scores better than bad1.", "does not show which setting is better"),
        (["bad1", "bad2"], "The games cannot tell which run is better, bad1 or bad2.", "More games may tell"),
        (["bad1 good1"], "The run good1 scores better than bad1.", "says nothing about settings"),
        (["bad1 bad2 good1"], "The run good1 scores best of the 3.", "luck"),
        (
            ["bad1", "good1", "good2"],
            "The games cannot tell which of the 3 runs is best.",
            "does score better than bad1.",
        ),
        (["bad1 bad2", "good1 good2"], "The setting S1 scores better than S0.", "which of the 4 runs is best"),
        (["bad1 bad2", "bad3 bad4", "good1 good2"], "The setting S2 scores best of the 3.", "not their settings"),
        (["bad1 bad2", "good1"], "There is only one seed of S1, so this does not show", "The run good1 scores best"),
        (["good1"], "There is no other run here to compare with good1.", "It beats random"),
        (["new1", "bad1"], "There is no other run here to compare with bad1.", "lack of a checkpoint: new1."),
        (["new1 new2"], "No run here has a checkpoint", "none could be scored"),
    ],
)
def test_every_kind_of_section_has_a_verdict(settings, opening, also):
    text = verdict(*settings)["text"]
    assert text.startswith(opening) and also in text and "other sections" not in text


def test_a_mean_over_opponents_is_given_with_its_parts():
    reports = {name: evaluate(player, ["random", "greedy"], **RULES | {"games": 8}) for name, player in PLAYERS.items()}
    runs = [SavedRun(name, Path(name), {"total_steps": 1, "seed": name}, GAME, None, 1) for name in reports]
    text = verdict_on(Section([Group(runs)], reports), True).as_json()["text"]
    for name, report in reports.items():
        first, second = (match.overall.score.mean for match in report.matches)
        assert f"{name} scored {(first + second) / 2:.3f}" in text and first != second
        assert f"{name} scored {first:.3f} against random and {second:.3f} against greedy." in text
    assert "These are means over the 2 opponents." in text and "means over" not in verdict("bad1 good1")["text"]


def test_the_verdict_says_what_it_leaves_out():
    found = verdict(
        "bad1 good1 good2", seeds={"good2": "good1"}, is_only_section=False, unfinished=["bad1", "good1", "good2"]
    )
    assert found["settings"] is None and (found["runs"]["best"], found["runs"]["behind"]) == ("good1", ["bad1"])
    for words in ("another run: good2.", "of a setting: bad1 and good1.", "different rules"):
        assert words in found["text"]


def test_nothing_is_claimed_of_a_setting_with_one_finished_seed():
    for found in (verdict("bad1 bad2", "good1"), verdict("bad1 bad2", "good1 good2", unfinished=["good2"])):
        assert found["text"].startswith("There is only one seed of S1")
        assert (found["settings"]["best"], found["settings"]["behind"]) == (None, [])
    found = verdict("bad1 bad2", "good1 good2", unfinished=["good1", "good2"])
    assert found["settings"] is None and "This compares single runs" in found["text"]
    even = np.full((1, 4), 0.5)
    field = [
        ("a", [AgentResults("", even, even, Grade(0.1))]),
        ("b", [AgentResults("", even, even, Grade(each)) for each in (0.8, 0.81)]),
    ]
    assert rank(field, GAME, 0, ["random"], of_settings=True).least_exploitable is None


@pytest.mark.parametrize("players", [("greedy", "random"), ("random", "greedy")])
def test_a_best_run_that_loses_head_to_head_is_pointed_out(players):
    table = round_robin(dict(zip(("good1", "bad1"), players, strict=True)), progress=False, **RULES)
    assert ("good1 loses to bad1" in verdict("bad1 good1", cross_table=table)["text"]) == (players[0] == "random")


@pytest.mark.parametrize(("count", "seeds"), [(2, 1), (12, 1), (5, 3)])
def test_luck_rarely_sets_one_of_several_equals_above_another(count, seeds):
    random, claims = np.random.default_rng(0), 0
    for _ in range(200):
        strengths = random.normal(0.5, 0.06 * (seeds > 1), (count, seeds, 1, 1))
        scores = random.binomial(2, strengths, (count, seeds, 1, 100)) / 2
        field = [(str(index), [AgentResults("", each, each) for each in own]) for index, own in enumerate(scores)]
        claims += bool(rank(field, GAME, 0, ["random"]).behind)
    assert claims <= 0.07 * 200


@pytest.mark.parametrize(
    ("figures", "least"), [([[0.2], [0.1]], "1"), ([[0.1], [0.1]], None), ([[0.1, 0.3], [0.2, 0.4]], None)]
)
def test_the_least_exploitable_is_named_only_if_the_seeds_show_it(figures, least):
    even = np.full((1, 4), 0.5)
    field = [
        (str(index), [AgentResults("", even, even, Grade(each)) for each in own]) for index, own in enumerate(figures)
    ]
    assert rank(field, GAME, 0, ["random"]).least_exploitable == least


def test_names_in_a_sentence_stay_text():
    assert (
        Sentence("{} or {}", "<b>{0}", ["a", "b"]).__html__()
        == "<bdi>&lt;b&gt;{0}</bdi> or <bdi>a</bdi> and <bdi>b</bdi>"
    )
    assert str(Sentence("{}", list("abcdefg"))) == "a, b, c, d and 3 more"


def test_long_names_are_wrapped_whole_and_after_a_slash_if_possible():
    label = Labels([name := f"{'W' * 30}a{'_' * 30}x{'m' * 30}"])
    assert label(name, 90).replace("\n", "") == name and label.width(label(name, 90)) <= 90
    assert label("1_entropy-0/seed_0", 85) == "1_entropy-0/\nseed_0"
