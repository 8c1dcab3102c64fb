"""The benchmark: its scorecard, its rating, and continuing after an interruption."""

import json
import re
import sys
from datetime import datetime
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

from dasolus import evaluation
from dasolus.agents import load
from dasolus.envs import InputError
from dasolus.evaluation import benchmark, exploitability
from dasolus.evaluation.protocols import PROTOCOLS
from dasolus.evaluation.ratings import rate_against

RATINGS = list(PROTOCOLS[1]["dubh_solus"].ladder.values())


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def short_version(monkeypatch):
    """Version 3 is then version 1 in games of three turns, and in Das with one grade."""

    def shortened(plan):
        return plan._replace(options={**plan.options, "turn_limit": 3}, games=6, quick_games=2, block=4)

    large, small = PROTOCOLS[1]["dubh_solus"], PROTOCOLS[1]["das"]
    honesty = shortened(large.honesty)._replace(block=6)
    large = large._replace(matches=tuple(map(shortened, large.matches)), honesty=honesty)
    monkeypatch.setitem(PROTOCOLS, 3, {"dubh_solus": large, "das": small._replace(grades=small.grades[:1])})
    return {"version": 3}


def untimed(scorecard):
    document = scorecard if isinstance(scorecard, dict) else json.loads(json.dumps(scorecard.as_json()))
    return {key: value for key, value in document.items() if key != "timing"}


def stop_at(count):
    def on_job(name, done, total):
        if done == count:
            raise KeyboardInterrupt

    return on_job


def expected_score(rating, opposing):
    return expit((rating - opposing) * np.log(10) / 400)


@pytest.mark.parametrize("rating", [-150, 250, 700])
def test_the_elo_interval_covers_the_true_rating(rating):
    random = np.random.default_rng(0)

    def shares(opposing):
        """In a third of the pairs the deal wins one game for each, which narrows the results but keeps their mean."""
        score = expected_score(rating, opposing)
        split = random.random(40) < (even := 2 / 3 * min(score, 1 - score))
        return np.where(split, 0.5, random.random(40) < (score - even / 2) / (1 - even))

    found = [rate_against([*map(shares, RATINGS)], RATINGS, seed) for seed in range(120)]
    assert 0.9 <= np.mean([each.low <= rating <= each.high for each in found]) < 1
    assert np.mean([each.mean for each in found]) == pytest.approx(rating, abs=15)


def test_the_rating_of_exact_scores_is_the_true_one_and_a_clean_sweep_stays_finite():
    exact = [np.full(2000, expected_score(321, opposing)) for opposing in RATINGS]
    assert rate_against(exact, RATINGS).mean == pytest.approx(321, abs=0.5)
    assert max(RATINGS) < rate_against([np.ones(50)] * len(RATINGS), RATINGS).low < 2000


def test_a_dubh_solus_scorecard_has_every_part_and_is_rated_on_even_deals_alone(short_version, dasolus):
    status, printed, errors = dasolus("benchmark", "search_fast+bluffer", "--version", 3, "--json")
    card = json.loads(printed)
    assert status == 0 and "Job 27 of 27" in errors
    assert [json.loads(path.read_text()) for path in Path("runs").iterdir()] == [card]
    assert [(each["part"], each["opponent"]) for each in card["results"]] == [
        plan[:2] for plan in PROTOCOLS[1]["dubh_solus"].matches
    ]
    assert {each["games"] for each in card["results"]} == {6}
    assert card["honesty"]["bright"]["lie_rate"]["mean"] == 0 < card["honesty"]["dark"]["lie_rate"]["mean"]
    rated = [
        each for each in card["results"] if each["game_options"]["deal"] == "even" and not each["game_options"]["glas"]
    ]
    expected = [expected_score(card["elo"]["mean"], card["ladder"][each["opponent"]]) for each in rated]
    # Each rung has three pairs, and a fifth of an imagined one that is half won.
    assert 3.2 * sum(expected) == pytest.approx(sum(3 * each["score"] + 0.1 for each in rated), abs=0.01)

    again = benchmark("search_fast+bluffer", **short_version)
    assert untimed(again) == untimed(card)
    table = dasolus("benchmark", "greedy", "--version", 3, "--quick")[1]
    assert all(words in table for words in ("v3 (quick)", "Glas", "Bits revealed", "Elo on even deals"))


def test_a_das_scorecard_has_exact_grades_and_each_named_play(dasolus):
    status, table, _ = dasolus("benchmark", "counter", "--quick", "--out", "card.json")
    card = json.loads(Path("card.json").read_text())
    assert status == 0 and f"{card['exploitability']:.4f} (exact)" in table
    grades = card["grades"]
    assert [(each["game_options"]["tribe"], each["game_options"]["seals"]) for each in grades] == [
        *((tribe, [0, 0]) for tribe in ("gold", "tears", "life", "blood")),
        *(("gold", [lead, 0]) for lead in (1, 2)),
    ]
    assert [each["exploitability"] for each in grades] == [
        exploitability("counter", each["game_options"]) for each in grades
    ]
    assert len(card["results"]) == 8 and card["results"][0]["score"] > 0.95


def test_the_rules_are_the_protocols_whatever_the_agent_was_loaded_with(short_version):
    cards = [
        benchmark(load("xen", game_options=options), quick=True, **short_version)
        for options in ({}, {"patrons": False})
    ]
    assert untimed(cards[0]) == untimed(cards[1]) and not Path("runs").exists()


def test_an_interrupted_benchmark_continues_to_the_same_scorecard(short_version):
    settings, started = {"quick": True, **short_version}, []
    whole = benchmark("nash", **settings)
    for count in (2, 5):
        with pytest.raises(KeyboardInterrupt):
            benchmark("nash", on_job=stop_at(count), **settings)
        [kept] = Path("runs").iterdir()
        kept.write_bytes(kept.read_bytes()[:-9])  # As a kill in the middle of a line leaves it.
    assert benchmark("xen", **settings).timing["jobs_from_earlier"] == 0
    continued = benchmark("nash", on_job=lambda name, done, total: started.append(done), **settings)
    assert started == [4, 5, 6, 7, 8] and continued.timing["jobs_from_earlier"] == 4
    assert untimed(continued) == untimed(whole) and not kept.exists()


def test_the_command_says_how_to_continue(short_version, dasolus, monkeypatch):
    Path("stopping.py").write_text(
        "import os\nfrom dasolus.agents import load\n\n"
        "class Agent:\n    batched, inner = True, load('xen')\n"
        "    def probabilities(self, view):\n"
        "        if len(view['action_mask']) > 500 and os.path.exists('stop'):\n"
        "            raise KeyboardInterrupt\n"
        "        return self.inner.probabilities(view)\n"
    )
    command = "benchmark", "stopping:Agent", "--game", "das", "--quick", "--version", 3, "--json"
    Path("stop").touch()
    status, printed, errors = dasolus(*command)
    assert (status, printed) == (130, "") and "repeat the command" in errors and "--same-agents" in errors
    Path("stop").unlink()
    assert json.loads(dasolus(*command, "--same-agents")[1])["timing"]["jobs_from_earlier"] == 1


def test_a_factory_that_keeps_its_own_random_stream_continues_to_the_same_scorecard(short_version):
    Path("streaming.py").write_text(
        "import numpy as np\n\nclass Agent:\n    batched = True\n"
        "    def __init__(self, seed):\n        self.random = np.random.default_rng(seed)\n"
        "    def act(self, view):\n"
        "        return (self.random.random(view['action_mask'].shape) * view['action_mask']).argmax(axis=1)\n"
    )
    run = partial(benchmark, "streaming:Agent", "das", quick=True, progress="shared", **short_version)
    whole = run()
    with pytest.raises(KeyboardInterrupt):
        run(on_job=stop_at(4))
    benchmark("xen", quick=True, progress="shared", **short_version)
    continued = run(same_agents=True)
    assert continued.timing["jobs_from_earlier"] == 4 and untimed(continued) == untimed(whole)


def test_an_agent_that_has_changed_starts_over(short_version):
    settings = {"quick": True, "progress": "kept.jsonl", **short_version}
    first, second = load("nash"), load("xen")
    first.name = second.name = "mine"
    with pytest.raises(KeyboardInterrupt):
        benchmark(first, on_job=stop_at(3), **settings)
    after_the_stop = benchmark(second, **settings)
    from_nothing = benchmark(second, **settings)
    assert untimed(after_the_stop) == untimed(from_nothing)


def test_a_factory_with_other_weights_gets_none_of_the_old_figures(short_version, capsys):
    Path("weighted.py").write_text(
        "import numpy as np\n\nclass Agent:\n    batched = True\n"
        "    def __init__(self):\n        self.weights, self.random = np.load('w.npy'), np.random.default_rng()\n"
        "    def act(self, view):\n"
        "        noise = self.random.gumbel(size=view['action_mask'].shape)\n"
        "        return np.where(view['action_mask'], self.weights + noise, -np.inf).argmax(axis=1)\n"
    )
    run = partial(benchmark, "weighted:Agent", "das", quick=True, **short_version)
    np.save("w.npy", 100.0 * np.arange(126))
    with pytest.raises(KeyboardInterrupt):
        run(on_job=stop_at(5))
    np.save("w.npy", np.zeros(126))
    with pytest.raises(KeyboardInterrupt):
        run(on_job=stop_at(2))
    [set_aside] = re.findall(r"\(5\) are measured again.* with (\S+) as the progress", capsys.readouterr().err)
    card = run(same_agents=True)  # As in the second call, so nothing of the first may come back.
    assert card.timing["jobs_from_earlier"] == 2 and card.exploitability < 0.8
    assert run(same_agents=True, progress=set_aside).exploitability > 0.9


def test_commands_of_the_same_second_get_a_scorecard_each(short_version, dasolus, monkeypatch):
    real = evaluation.benchmark

    def with_another_begun(agent, *arguments, **settings):
        if agent == "xen":
            assert dasolus("benchmark", "nash", "--quick", "--version", 3)[0] == 0
        return real(agent, *arguments, **settings)

    monkeypatch.setattr("dasolus.core.files.datetime", SimpleNamespace(now=lambda: datetime(2000, 1, 1)))
    monkeypatch.setattr(evaluation, "benchmark", with_another_begun)
    assert dasolus("benchmark", "xen", "--quick", "--version", 3)[0] == 0
    assert sorted(json.loads(file.read_text())["agent"] for file in Path("runs").iterdir()) == ["nash", "xen"]


def test_an_agent_that_never_repeats_itself_continues_on_the_users_word(short_version):
    class Unseeded:
        batched = True

        def act(self, view):
            return (np.random.default_rng().random(view["action_mask"].shape) * view["action_mask"]).argmax(axis=1)

    settings = {"quick": True, "progress": "kept.jsonl", **short_version}
    with pytest.raises(KeyboardInterrupt):
        benchmark(Unseeded(), "das", on_job=stop_at(3), **settings)
    card = benchmark(Unseeded(), "das", same_agents=True, **settings)
    assert card.timing["jobs_from_earlier"] == 3 and "biased upwards" in card.grades["gold"].note


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"version": 3}, "version must be a whole number from 1 to 2"),
        ({"out": "card.csv"}, "ends in .json"),
        ({"out": "mine.txt/card.json"}, "not a folder"),
        ({"progress": "mine.txt"}, "does not hold saved progress"),
        ({"progress": "a.json", "out": "./a.json"}, "both the progress and the scorecard"),
        ({"progress": False, "same_agents": True}, "same_agents is for continuing"),
        ({"game": "dubh_solus"}, "nash|too large"),
    ],
)
def test_bad_input_is_refused_before_any_game(settings, message):
    Path("mine.txt").write_text("Mine")
    with pytest.raises(InputError, match=message):
        benchmark("nash", on_job=lambda *_: pytest.fail("it began"), **settings)
    assert Path("mine.txt").read_text() == "Mine"


def test_an_agent_that_comes_back_under_another_name_gets_none_of_the_old_figures(short_version):
    Path("renamed.py").write_text(
        "from pathlib import Path\nfrom dasolus.agents import load\n\n"
        "def make():\n    return load(Path('which').read_text())\n"
    )
    run = partial(benchmark, "renamed:make", "das", quick=True, **short_version)
    Path("which").write_text("xen")
    with pytest.raises(KeyboardInterrupt) as stop:
        run(on_job=stop_at(4))
    assert stop.value.finished_matches == []
    Path("which").write_text("nash")
    assert run().timing["jobs_from_earlier"] == 0
