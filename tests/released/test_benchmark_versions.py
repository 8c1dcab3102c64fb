"""A version of the benchmark never changes. If a test here fails, undo the change or make it a new version."""

import hashlib
import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from dasolus.agents import load
from dasolus.envs import dubh_solus_v0
from dasolus.evaluation import benchmark, evaluate
from dasolus.evaluation.games import chance_seeds
from dasolus.evaluation.scorecards import PROTOCOLS, jobs_of

ROOT = Path(__file__).parents[2]
SCORECARDS = ROOT / "benchmarks" / "scorecards" / "v1"
DUBH_SOLUS = PROTOCOLS[1]["dubh_solus"]
LADDER = {"greedy": 0, "search_fast": 106, "search": 376, "pretrained": 561, "pretrained_search": 731}
GAMES = {
    "even": dict(zip(LADDER, [400, 400, 200, 600, 200], strict=True)),
    "deck": dict(zip(LADDER, [200, 200, 60, 200, 60], strict=True)),
    "glas": {"greedy": 200, "search": 60, "pretrained": 200},
    "honesty": {"search_fast+credulous": 200},
}


def digest(content):
    return hashlib.sha256(content if isinstance(content, bytes) else json.dumps(content).encode()).hexdigest()[:16]


def test_every_version_is_frozen_here():
    assert list(PROTOCOLS) == [1]


def test_the_opponents_their_ratings_and_their_game_counts():
    counts = {}
    for job in jobs_of(DUBH_SOLUS, quick=False):
        part = counts.setdefault(job.plan.part, {})
        part[job.plan.opponent] = part.get(job.plan.opponent, 0) + job.size
    assert (counts, DUBH_SOLUS.ladder) == (GAMES, LADDER)


@pytest.mark.parametrize(
    ("game", "quick", "expected"),
    [
        ("dubh_solus", False, "c8444be5f841530f"),
        ("dubh_solus", True, "41adf09293bf131f"),
        ("das", False, "d063cc24632b41f0"),
        ("das", True, "329c728e12ad3ad5"),
    ],
)
def test_each_jobs_options_size_and_seed(game, quick, expected):
    jobs = jobs_of(PROTOCOLS[1][game], quick)
    assert digest([[job.name, job.plan.options, job.size, job.seed] for job in jobs]) == expected


def test_the_hands_that_are_dealt():
    hands = []
    for job in jobs_of(DUBH_SOLUS, quick=False):
        games = dubh_solus_v0.batch(job.size // 2, **job.plan.options)
        step = games.reset(seeds=chance_seeds(job.seed, len(games)))
        hands.append([dubh_solus_v0.OBSERVATION.read(step.observation, "hand").tolist(), games.hidden(0).tolist()])
    assert digest(hands) == "dca1195c890f72fa"


@pytest.mark.parametrize(
    ("opponent", "expected"),
    [
        ("greedy", "a7650810e4c2e511"),
        ("search_fast", "73a625c6a1a94a5b"),
        ("search", "5b7c899e88b5d4dc"),
        ("pretrained", "e5b1e1fdef9387ad"),
        ("pretrained_search", "2e43b67ee63d47b9"),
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


def test_a_stored_das_scorecard_is_reproduced():
    stored, found = (
        json.loads((SCORECARDS / "das" / "xen.json").read_text()),
        benchmark("xen", progress=False).as_json(),
    )
    for part, figure in (("grades", "exploitability"), ("results", "score")):
        assert [each[figure] for each in found[part]] == pytest.approx(
            [each[figure] for each in stored[part]], abs=1e-9
        )


def test_the_leaderboard_is_that_of_the_stored_scorecards_which_are_of_the_whole_protocol(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    leaderboard = import_module("benchmarks.leaderboard")
    assert leaderboard.updated_page() == leaderboard.PAGE.read_text(encoding="utf-8")
    for game, name in leaderboard.ENTRIES:
        card = json.loads((SCORECARDS / game / f"{name}.json").read_text())
        assert (card["benchmark_version"], Path(card["agent"]).name) == (1, name)
        assert [each["games"] for each in card["results"]] == [plan.games for plan in PROTOCOLS[1][game].matches]
        assert card.get("ladder", {}) == PROTOCOLS[1][game].ladder
