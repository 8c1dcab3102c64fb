"""`compare`: its intervals by simulation and against exact values, and its sets of seeds."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import ttest_ind

from dasolus.agents import ExactAgent, load
from dasolus.envs import InputError, das_v0
from dasolus.evaluation import best_response, compare, evaluate, exploitability
from dasolus.evaluation.intervals import exact_difference, paired_difference, probability_of_improvement
from dasolus.training import Callback, resume, train

TRIALS = 500
NORMAL = np.polynomial.hermite_e.hermegauss(40)


def mean_score(logit, spread):
    return expit(logit + spread * NORMAL[0]) @ NORMAL[1] / NORMAL[1].sum()


def simulated(random, head_to_head, seeds, spreads, lead, deal_spread=1.0, deals=100):
    """The true difference and the measured one. Seeds and deals shift the log odds of winning a game."""
    a, b = (random.normal(size=count) * spread for count, spread in zip(seeds, spreads, strict=True))
    by_deal = random.normal(size=deals) * deal_spread
    if head_to_head:
        truth = 2 * mean_score(lead, np.linalg.norm([*spreads, deal_spread])) - 1
        return truth, paired_difference(random.binomial(2, expit(lead + (a[:, None] - b)[..., None] + by_deal)) - 1.0)
    of_a, of_b = (random.binomial(2, expit(side[:, None] + by_deal)) / 2 for side in (lead + a, b))
    truth = mean_score(lead, np.hypot(spreads[0], deal_spread)) - mean_score(0, np.hypot(spreads[1], deal_spread))
    return truth, paired_difference(of_a[:, None] - of_b)


@pytest.mark.parametrize("head_to_head", [False, True])
@pytest.mark.parametrize("lead", [0, 0.6], ids=["false_alarms", "coverage"])
@pytest.mark.parametrize(
    ("seeds", "spreads", "widest_coverage"),
    [
        ((1, 1), (0, 0), 0.98),
        ((2, 2), (0.6, 0.6), 1),
        ((2, 10), (0.6, 0.2), 1),
        ((3, 1), (0.6, 0), 0.99),
        ((3, 3), (0, 0), 1),
        ((3, 3), (0.6, 0.6), 0.99),
        ((5, 3), (0.6, 0.2), 0.99),
        ((10, 10), (0.6, 0.6), 0.98),
    ],
    ids=str,
)
def test_intervals_miss_the_truth_about_one_time_in_twenty(head_to_head, lead, seeds, spreads, widest_coverage):
    random = np.random.default_rng(0)
    trials = [simulated(random, head_to_head, seeds, spreads, lead) for _ in range(TRIALS)]
    assert 0.925 <= np.mean([found.low <= truth <= found.high for truth, found in trials]) <= widest_coverage


@pytest.mark.parametrize("head_to_head", [False, True])
def test_a_real_lead_is_found_and_taking_one_seed_for_all_would_raise_false_alarms(head_to_head):
    random = np.random.default_rng(0)
    leads = [simulated(random, head_to_head, (5, 5), (0.2, 0.2), 0.6)[1] for _ in range(200)]
    assert np.mean([each.low > 0 for each in leads]) > 0.8
    lone = [simulated(random, head_to_head, (1, 1), (0.6, 0.6), 0)[1] for _ in range(200)]
    assert np.mean([not each.low <= 0 <= each.high for each in lone]) > 0.3


def test_seeds_that_score_alike_leave_the_interval_over_deals():
    differences = np.random.default_rng(0).integers(-2, 3, 50) / 2
    alone, repeated = (paired_difference(np.tile(differences, (count, count, 1))) for count in (1, 4))
    assert repeated == pytest.approx(alone) and alone.high - alone.low > 0.3


def test_with_many_games_the_probability_of_improvement_is_the_share_of_pairs_of_seeds():
    of_a, of_b = np.array([0.3, 0.5, 0.7]), np.array([0.2, 0.6])
    noise = np.random.default_rng(0).normal(0, 0.1, (3, 2, 5000))
    assert probability_of_improvement((of_a[:, None] - of_b)[..., None] + noise) == pytest.approx(4 / 6)


def test_exact_figures_get_welchs_interval():
    first, second = [0.1, 0.3, 0.25, 0.2], [0.5, 0.4, 0.7, 0.45]
    assert exact_difference(first, second)[1:] == pytest.approx(
        ttest_ind(first, second, equal_var=False).confidence_interval()
    )


def test_real_games_cover_the_exact_difference_and_seldom_tell_equals_apart():
    response = best_response("random")
    agent, truth = response.agent(), np.mean(response.values)
    leads = [compare(agent, "random", games=40, seed=seed).difference for seed in range(40)]
    assert sum(each.low <= truth <= each.high for each in leads) >= 36
    assert sum(compare("xen", "xen", games=100, seed=seed).better is not None for seed in range(40)) <= 4


def test_against_common_opponents_the_scores_are_those_of_evaluate():
    against, shared = ["conservative", "xen"], {"games": 200, "seed": 3}
    result = compare("counter", "nash", against, **shared)
    a, b = ([match.overall for match in evaluate(name, against, **shared).matches] for name in ("counter", "nash"))
    assert result.a.score == pytest.approx(np.mean([each.score.mean for each in a]))
    assert result.difference.mean == pytest.approx(
        np.mean([x.score.mean - y.score.mean for x, y in zip(a, b, strict=True)])
    )
    assert result.margin_difference.mean == pytest.approx(
        np.mean([x.margin.mean - y.margin.mean for x, y in zip(a, b, strict=True)])
    )
    assert result.exploitability_difference.mean == pytest.approx(exploitability("counter"))
    assert result.sentence.startswith("counter is better than nash against conservative and xen")
    assert "nash is the less exploitable" in result.sentence

    mirrored = compare("nash", "counter", against, **shared)
    assert mirrored.difference == pytest.approx(-result.difference) and (result.better, mirrored.better) == ("a", "b")
    assert mirrored.sentence == result.sentence
    assert mirrored.probability_of_improvement == pytest.approx(1 - result.probability_of_improvement)


def test_an_agent_cannot_be_told_from_itself():
    result = compare("greedy", "greedy", "random", games=10, game_options={"turn_limit": 2, "deal": "even"})
    assert result.difference.low < result.difference.mean == 0 < result.difference.high
    assert (result.better, result.probability_of_improvement, result.exploitability_difference) == (None, 0.5, None)
    assert result.sentence.startswith("The games cannot tell")


class Mixture(ExactAgent):
    """Plays `counter` with this probability and else `min_lew`, so its strength against `conservative` is known."""

    def __init__(self, share):
        super().__init__(das_v0.env().game)
        self.share, self.name, self.parts = share, f"mixture {share}", (load("counter"), load("min_lew"))

    def weigh(self, observations, masks):
        first, second = (part.probabilities({"observation": observations, "action_mask": masks}) for part in self.parts)
        return self.share * first + (1 - self.share) * second


def test_sets_whose_seeds_disagree_cannot_be_told_apart_although_their_first_seeds_can():
    scattered, middling, strong = ([*map(Mixture, each)] for each in ([1, 0, 0.7], [0.4, 0.5, 0.45], [0.9, 0.95, 1]))
    assert compare(scattered[0], middling[0], "conservative").better == "a"
    result = compare(scattered, middling, "conservative")
    assert result.better is None and result.probability_of_improvement == pytest.approx(2 / 3, abs=0.01)
    assert result.a.name == "mixture 1 and 2 more" and len(result.b.agents) == 3
    assert compare(strong, middling, "conservative").better == "a"


def test_head_to_head_every_seed_meets_every_seed():
    played = []
    result = compare(
        ["counter", "nash", "xen"], ["conservative", "tra_gar"], games=2000, on_match=lambda *n: played.append(n)
    )
    scores = [evaluate(name, "conservative", games=20_000).matches[0].overall.score.mean for name in result.a.agents]
    assert played == [(done, 6) for done in range(1, 7)]
    assert (result.a.score, result.b.score) == pytest.approx((np.mean(scores), 1 - np.mean(scores)), abs=0.02)
    assert result.difference.mean == pytest.approx(result.a.score - result.b.score)


def test_the_command_prints_what_python_gives(dasolus, tmp_path):
    command = "compare", "nash,counter", "xen", "--against", "jun_pyo,min_lew", "--games", 50, "-o", "tribe=life"
    result = compare(iter(["nash", "counter"]), "xen", {"jun_pyo", "min_lew"}, games=50, game_options={"tribe": "life"})
    status, printed, _ = dasolus(*command, "--json", "--out", "result.json")
    assert status == 0 and json.loads(printed) == result.as_json() == json.loads((tmp_path / "result.json").read_text())
    assert list(result.as_json()["difference"]) == ["mean", "low", "high"]
    table = dasolus(*command)[1]
    assert result.sentence in table and result.difference.signed() in table and "tribe=life" in table


@pytest.mark.parametrize(
    ("sides", "settings", "message"),
    [
        (([], "nash"), {}, "from 1 to 100 agents, not 0"),
        ((["nash"] * 101, "nash"), {}, "not 101"),
        ((None, "nash"), {}, "not 0"),
        (("nash", "greedy"), {}, "greedy"),
        (("random", "random"), {}, "name the game"),
        (("nash", "xen"), {"games": 3}, "must be even"),
        (("nash", "xen"), {"against": ["xen"] * 60, "games": 10**6}, "over the limit"),
    ],
)
def test_bad_input_is_refused(sides, settings, message):
    with pytest.raises(InputError, match=message):
        compare(*sides, **settings)


@pytest.fixture
def released_sweep(tmp_path):
    return sorted(shutil.copytree(Path(__file__).parents[1] / "data/stored/sweep_v1", tmp_path / "sweep").glob("?_*"))


def test_runs_of_different_releases_can_be_seeds_of_one_setting(released_sweep):
    setting = released_sweep[0]
    config = train(setting / "seed_0" / "config.yaml", ["seed=2"], out=setting / "seed_2") / "config.yaml"
    assert "advantage_limit: 100.0" in config.read_text()
    config.write_text(config.read_text().replace("advantage_limit: 100.0", "advantage_limit: 10000.0"))
    assert len(compare(setting, "xen", games=2).a.agents) == 3
    train(setting / "seed_0" / "config.yaml", ["seed=3", "game_options.tribe=life"], out=setting / "seed_3")
    with pytest.raises(InputError, match="differ in game_options"):
        compare(setting, "xen", games=2)


@pytest.fixture
def unfinished(released_sweep):
    """A run at 64 of 128 steps, beside a finished seed."""
    run = released_sweep[1] / "seed_0"
    shutil.rmtree(run.with_name("seed_1"))
    train(run / "config.yaml", ["seed=1"], out=run.with_name("seed_1"))
    return run


def test_an_unfinished_run_is_refused_as_a_seed(unfinished):
    other = unfinished.with_name("seed_1")
    for side in (unfinished.parent, [other, unfinished], [other, unfinished / "checkpoints"]):
        with pytest.raises(InputError, match=r"seed_0 is unfinished, at 64 of 128 steps.* with resume\("):
            compare("xen", side, games=2)
    [checkpoint] = (unfinished / "checkpoints").iterdir()
    assert len(compare([other, checkpoint], "xen", games=2).a.agents) == 2
    assert compare(unfinished, "xen", games=2).a.agents == [str(unfinished)]


def test_a_run_that_a_callback_stopped_is_a_seed(unfinished):
    class Stop(Callback):
        def on_start(self, run):
            run.stop()

    resume(unfinished, callbacks=Stop())
    assert len(compare(unfinished.parent, "xen", games=2).a.agents) == 2


@pytest.mark.filterwarnings("error")
def test_the_result_names_the_runs_that_are_no_further_seed(unfinished):
    finished = resume(shutil.copytree(unfinished, unfinished.with_name("seed_0 finished")))
    result = compare(unfinished.parent, "xen", games=2)
    assert result.a.agents == [str(finished), str(unfinished.with_name("seed_1"))]
    assert result.left_out == result.as_json()["left_out"] == {str(unfinished): str(finished)}
    assert f"{unfinished} is left out" in result.sentence
    copy = shutil.copytree(finished, unfinished.parents[2] / "copy")
    assert compare("xen", [finished, copy], games=2).left_out == {str(copy): str(finished)}


def test_a_folder_of_one_run_goes_by_that_run_and_not_by_its_setting(released_sweep):
    shutil.rmtree(released_sweep[0] / "seed_1")
    assert compare(released_sweep[0], "xen", games=2).a.name == str(released_sweep[0] / "seed_0")


def test_escape_codes_in_a_runs_name_do_not_reach_the_terminal(dasolus, released_sweep, unfinished):
    name = "\x1b]0;title\x07\x1b[31m"
    setting = released_sweep[0].rename(released_sweep[0].with_name(name))
    shutil.copytree(setting / "seed_0", setting / f"z{name}")
    for side, expected in ((setting, 0), (unfinished.rename(unfinished.with_name(name)).parent, 2)):
        status, text, error = dasolus("compare", side, "xen", "--games", 2)
        assert status == expected and "\\x1b]0;title" in text + error and "\x1b" not in text + error
