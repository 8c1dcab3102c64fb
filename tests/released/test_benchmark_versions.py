"""A version of the benchmark never changes. If a test here fails, undo the change or make it a new version."""

import hashlib
import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from dasolus.agents import load
from dasolus.envs import dubh_solus_v0
from dasolus.evaluation import benchmark, evaluate, grade
from dasolus.evaluation.games import chance_seeds
from dasolus.evaluation.protocols import PROTOCOLS, MatchPlan, jobs_of

ROOT = Path(__file__).parents[2]
SCORECARDS = ROOT / "benchmarks" / "scorecards"
LADDER = {"greedy": 0, "search_fast": 106, "search": 376, "pretrained": 561, "pretrained_search": 731}
GAMES = {
    "even": dict(zip(LADDER, [400, 400, 200, 600, 200], strict=True)),
    "deck": dict(zip(LADDER, [200, 200, 60, 200, 60], strict=True)),
    "glas": {"greedy": 200, "search": 60, "pretrained": 200},
    "honesty": {"search_fast+credulous": 200},
}
LADDERS = {1: LADDER, 2: LADDER | {"pretrained_2": 770, "pretrained_2_search": 928}}
COUNTS = {1: GAMES, 2: GAMES | {"even": GAMES["even"] | {"pretrained_2": 600, "pretrained_2_search": 200}}}


def digest(content):
    return hashlib.sha256(content if isinstance(content, bytes) else json.dumps(content).encode()).hexdigest()[:16]


def match_jobs(version, quick=False):
    return [job for job in jobs_of(PROTOCOLS[version]["dubh_solus"], quick) if isinstance(job.plan, MatchPlan)]


def test_every_version_is_frozen_here():
    assert list(PROTOCOLS) == [1, 2] and PROTOCOLS[2]["das"] == PROTOCOLS[1]["das"]


@pytest.mark.parametrize("quick", [False, True])
def test_version_2_includes_every_game_of_version_1(quick):
    assert [job for job in match_jobs(2, quick) if "pretrained_2" not in job.name] == match_jobs(1, quick)


@pytest.mark.parametrize("version", PROTOCOLS)
def test_the_opponents_their_ratings_and_their_game_counts(version):
    counts = {}
    for job in match_jobs(version):
        part = counts.setdefault(job.plan.part, {})
        part[job.plan.opponent] = part.get(job.plan.opponent, 0) + job.size
    assert (counts, PROTOCOLS[version]["dubh_solus"].ladder) == (COUNTS[version], LADDERS[version])


@pytest.mark.parametrize(
    ("version", "game", "quick", "expected"),
    [
        (1, "dubh_solus", False, "c8444be5f841530f"),
        (1, "dubh_solus", True, "41adf09293bf131f"),
        (1, "das", False, "d063cc24632b41f0"),
        (1, "das", True, "329c728e12ad3ad5"),
        (2, "dubh_solus", False, "75688f7d02dc4da8"),
        (2, "dubh_solus", True, "ac187fbce129c3f9"),
    ],
)
def test_each_jobs_options_size_and_seed(version, game, quick, expected):
    jobs = jobs_of(PROTOCOLS[version][game], quick)
    assert digest([[job.name, job.plan.options, job.size, job.seed] for job in jobs]) == expected


@pytest.mark.parametrize(("version", "expected"), [(1, "dca1195c890f72fa"), (2, "16d993383e05f696")])
def test_the_hands_that_are_dealt(version, expected):
    hands = []
    for job in match_jobs(version):
        games = dubh_solus_v0.batch(job.size // 2, **job.plan.options)
        step = games.reset(seeds=chance_seeds(job.seed, len(games)))
        hands.append([dubh_solus_v0.OBSERVATION.read(step.observation, "hand").tolist(), games.hidden(0).tolist()])
    assert digest(hands) == expected


@pytest.mark.parametrize(
    ("opponent", "expected"),
    [
        ("greedy", "a7650810e4c2e511"),
        ("search_fast", "73a625c6a1a94a5b"),
        ("search", "5b7c899e88b5d4dc"),
        ("pretrained", "e5b1e1fdef9387ad"),
        ("pretrained_search", "2e43b67ee63d47b9"),
        ("pretrained_2", "d81341d9041b31d5"),
        ("pretrained_2_search", "be6f0bdaefcb7c89"),
        ("search_fast+credulous", "135f5ccfc7f78f6c"),
    ],
)
def test_an_opponents_play(opponent, expected):
    """Short games, since each of a network's choices is a small chance for another processor to round otherwise."""
    options = {"deal": "even", "turn_limit": 10}
    match = evaluate("greedy+honest", opponent, games=4, game_options=options).matches[0]
    assert digest(np.array([half.states for half in match.by_agent_seat]).tolist()) == expected


def test_the_opponents_weights_and_search_budgets():
    assert digest((ROOT / "agents/pretrained/dubh_solus/weights.safetensors").read_bytes()) == "cb13cc8d668a744e"
    assert (
        digest([load(name).settings.model_dump() for name in ("search_fast", "search", "pretrained_search")])
        == "c7f18970788c2b25"
    )
    assert digest((ROOT / "agents/pretrained/dubh_solus_2/weights.safetensors").read_bytes()) == "f88087d4d46c5876"
    assert digest(load("pretrained_2_search").settings.model_dump()) == "8998ccae261ad45d"


def test_a_stored_das_scorecard_is_reproduced():
    stored, found = (
        json.loads((SCORECARDS / "v1" / "das" / "xen.json").read_text()),
        benchmark("xen", progress=False).as_json(),
    )
    for part, figure in (("grades", "exploitability"), ("results", "score")):
        assert [each[figure] for each in found[part]] == pytest.approx(
            [each[figure] for each in stored[part]], abs=1e-9
        )


def test_a_stored_exact_grade_is_reproduced():
    stored = json.loads((SCORECARDS / "v2" / "dubh_solus" / "greedy.json").read_text())["grades"][0]
    found = grade("greedy", {"scenario": "small"}).figures
    assert found == pytest.approx({figure: stored[figure] for figure in found}, abs=1e-6)


def test_the_leaderboard_is_that_of_the_stored_scorecards_which_are_of_the_whole_protocol(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    leaderboard = import_module("benchmarks.leaderboard")
    assert leaderboard.updated_page() == leaderboard.PAGE.read_text(encoding="utf-8")
    for entry, (version, game, name) in leaderboard.ENTRIES.items():
        card, protocol = json.loads((SCORECARDS / f"{entry}.json").read_text()), PROTOCOLS[version][game]
        assert (card["benchmark_version"], Path(card["agent"]).name) == (version, name)
        assert [each["games"] for each in card["results"]] == [plan.games for plan in protocol.matches]
        assert card.get("ladder", {}) == protocol.ladder
