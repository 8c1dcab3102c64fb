"""Round robins, ratings and their export."""

import csv
import io
import json
import re
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from dasolus.agents import load
from dasolus.envs import InputError
from dasolus.envs.replay import Replay
from dasolus.evaluation import as_csv, evaluate, export, round_robin
from dasolus.evaluation.ratings import rate

ELO = 400 / np.log(10)
FIELD = ["xen", "nash", "conservative", "counter"]


def simulated(random, elo, pairs, luck):
    """Shares of pairs. With chance `luck`, a deal draws one number for all of its games, so that matches correlate."""
    chances = np.array([expit((a - b) / ELO) for a, b in combinations(elo, 2)])
    draws = random.random((len(chances), pairs, 2))
    draws = np.where(random.random((pairs, 1)) < luck, random.random((pairs, 1)), draws)
    return (draws < chances[:, None, None]).mean(axis=2)


@pytest.mark.parametrize(
    ("elo", "pairs", "luck"), [([0, 60, 150, -100], 100, 0.7), ([0, 100, 300], 20, 0), ([0, 500], 60, 0.3)]
)
def test_intervals_cover_the_truth_95_times_in_100(elo, pairs, luck):
    random, covered = np.random.default_rng(0), []
    for trial in range(400):
        ratings = rate(simulated(random, elo, pairs, luck), len(elo), trial, resamples=300)
        estimates = [ratings.difference(agent, 0) for agent in range(1, len(elo))]
        covered.append([low <= truth <= high for (_, low, high), truth in zip(estimates, elo[1:], strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.033)  # Three standard errors.


def test_the_fit_is_the_likeliest():
    shares = simulated(np.random.default_rng(1), [0, 300, -200, 50], 5000, 0)
    won, (first, second) = shares.mean(axis=1), np.triu_indices(4, 1)

    def loss(free):
        strengths = np.append(0, free)
        gaps = strengths[first] - strengths[second]
        return -(won * log_expit(gaps) + (1 - won) * log_expit(-gaps)).sum()

    assert rate(shares, 4, resamples=2).fitted[1:] == pytest.approx(minimize(loss, np.zeros(3)).x * ELO, abs=0.2)


@pytest.mark.parametrize(("agents", "pairs"), [(2, 1), (2, 5000), (12, 500)])
def test_ratings_stay_finite_and_uncertain_when_every_match_is_swept(agents, pairs):
    ratings = rate(np.ones((agents * (agents - 1) // 2, pairs)), agents, resamples=200)
    assert (np.diff(ratings.fitted) < 0).all()
    for agent in range(1, agents):
        mean, low, high = ratings.difference(agent, 0)
        assert -np.inf < low < mean < high
        assert ratings.is_open_ended(agent, 0)


@pytest.fixture(scope="module")
def result():
    return round_robin(FIELD, games=200, seed=3)


def test_the_cross_table_holds_each_match_from_both_sides(result):
    assert result.table["xen", "nash"] == evaluate("xen", "nash", games=200, seed=3).matches[0].overall
    assert round_robin(FIELD[:3], games=200, seed=3).table.items() <= result.table.items()
    for (agent, opponent), ours in result.table.items():
        theirs = result.table[opponent, agent]
        assert (theirs.wins, theirs.draws, theirs.losses) == (ours.losses, ours.draws, ours.wins)
    assert result.table["counter", "conservative"].score.low > 0.85
    assert len(result.table) == 12
    assert result.standings[1].grade.value == pytest.approx(0, abs=1e-6)


def test_the_anchor_moves_the_scale_and_nothing_else(result):
    moved = round_robin(FIELD, games=200, seed=3, anchor="nash")
    assert result.elo("xen") == moved.elo("nash") == (0, 0, 0)
    assert moved.elo("counter") == result.elo("counter", "nash") != result.elo("counter")
    assert moved.table == result.table


def test_two_agents_ratings_follow_from_their_score():
    pair = round_robin(["random", "conservative"], games=2000)
    score = pair.table["conservative", "random"].score
    assert pair.elo("conservative") == pytest.approx([400 * np.log10(each / (1 - each)) for each in score], abs=3)


def test_a_double_loss_scores_nothing_and_favours_nobody():
    def first_layout(view):
        return view["action_mask"].argmax()

    options = {"series": "match", "patrons": False}
    pair = round_robin({"a": first_layout, "b": first_layout}, game="das", games=10, game_options=options)
    assert pair.table["a", "b"].losses == pair.table["b", "a"].losses == 10
    assert pair.standings[0].score.mean == pair.standings[1].score.mean == 0
    assert pair.elo("b").mean == pytest.approx(0)
    assert not pair.standings[1].open_ended


def test_repeated_names_are_numbered_and_a_memory_is_not_shared():
    class Remembering:
        def reset(self, seed): ...

        def act(self, view):
            return view["action_mask"].argmax()

    triplets = round_robin(["xen", "xen", "xen"], games=200)
    assert triplets.names == ["xen", "xen 2", "xen 3"]
    assert triplets.table["xen", "xen 2"] != triplets.table["xen", "xen 3"] != triplets.table["xen 2", "xen 3"]
    with pytest.raises(InputError, match="an object of its own"):
        round_robin([Remembering()] * 2, game="das", games=2)


def test_exports_agree_and_keep_names_as_text(tmp_path):
    names = ['=cmd("x")', 'a,"b"\nc', "龍"]
    result = round_robin(dict(zip(names, map(load, FIELD), strict=False)), games=20)
    for suffix in ("json", "csv"):
        export(result, tmp_path / f"result.{suffix}")
    document = json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))
    rows = list(csv.DictReader(io.StringIO((tmp_path / "result.csv").read_text(encoding="utf-8"))))
    assert (document["format"], document["anchor"]) == ("dasolus-round-robin", names[0])
    assert sorted(row["agent"] for row in rows) == sorted([f"'{names[0]}", *names[1:]])
    for row, rating in zip(rows, document["ratings"], strict=True):
        assert [float(row[key]) for key in ("elo", "elo_low", "elo_high")] == list(rating["elo"].values())
        for cell in (cell for cell in document["cross_table"] if cell["agent"] == rating["agent"]):
            assert float(row[f"against {cell['opponent']}"]) == cell["score"]


def test_the_command_prints_and_exports(dasolus, tmp_path, result):
    command = "evaluate", *FIELD[:3], "--against", "counter", "--games", 200, "--seed", 3
    status, text, _ = dasolus(*command, "--out", "a/r.json", "--out", "a/r.csv")
    assert status == 0
    assert re.search(r"xen +\+0 +anchor", text)
    assert re.search(rf"nash +\{result.elo('nash').mean:+.0f} +\[", text)
    assert f"{result.table['counter', 'conservative'].score.mean:.3f}" in text
    assert json.loads((tmp_path / "a/r.json").read_text()) == json.loads(dasolus(*command, "--json")[1])
    assert (tmp_path / "a/r.csv").read_text() == dasolus(*command, "--csv")[1] == as_csv(result)
    assert dasolus("evaluate", "xen", "--games", 2, "--csv")[1].count("\nxen,conservative,") == 3
    assert "* One side took every point" in dasolus("evaluate", "random", "greedy", "--games", 2)[1]


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("faa --against xen,nash", "series=match"),
        ("faa xen random", "seals=[2,0]"),
        ("greedy+coin_flip --against greedy+curious --honesty", "turn_limit=3"),
    ],
)
def test_saved_games_replay_to_the_reported_results(dasolus, tmp_path, command, options):
    _, printed, _ = dasolus("evaluate", *command.split(), "-o", options, "--games", 6, "--replays", "games", "--json")
    document, outcomes = json.loads(printed), {}
    for path in (tmp_path / "games").glob("*/*.json"):
        replay = Replay.load(path)
        for seat in range(2):
            outcomes.setdefault((replay.players[seat], replay.players[1 - seat]), []).append(replay.outcome[seat])
        seat = int(re.search(r"player_(\d)", path.name)[1])
        assert path.stem.endswith({1: "won", 0: "drawn", -1: "lost"}[replay.outcome[seat]])
    for cell in document.get("cross_table") or document["results"]:
        played = outcomes[cell.get("agent") or document["agent"], cell["opponent"]]
        assert [played.count(outcome) for outcome in (1, 0, -1)] == [cell["wins"], cell["draws"], cell["losses"]]
    status, _, error = dasolus("evaluate", "xen", "--replays", "games")
    assert status == 2 and "not an empty folder" in error


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("xen nash --anchor faa", "'faa' is not in the round robin"),
        ("xen greedy", "'greedy' plays dubh_solus, not das"),
        ("random gredy", "Did you mean 'greedy'"),
        ("random random", "name the game"),
        ("xen nash --out results.txt", "ends in .json or .csv"),
        ("xen nash --json --csv", "not both"),
        ("greedy random --honesty", "one agent"),
        ("xen --ray", "for a round robin"),
        ("xen --checkpoints", "run folder with checkpoints"),
        ("xen nash --games 200000 --replays games", "over the limit"),
        ("xen " * 101, "from 2 to 100"),
        ("xen " * 20 + "--games 1000000", "over the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_one_plain_line(dasolus, tmp_path, command, message):
    status, _, error = dasolus("evaluate", *command.split())
    assert (status, error.count("\n")) == (2, 1)
    assert message in error
    assert not list(tmp_path.iterdir())


def test_a_round_robin_keeps_only_a_share_for_each_pair_of_games():
    def note_memory(done, total):
        held.append(tracemalloc.get_traced_memory()[0])

    held, games = [], 20_000
    round_robin(["conservative"] * 2, games=games, exploitability=False)  # Loads the kernels.
    tracemalloc.start()
    try:
        round_robin(["conservative"] * 5, games=games, exploitability=False, on_match=note_memory)
    finally:
        tracemalloc.stop()
    assert (held[-1] - held[1]) / 8 < 4 * games  # Both sides' scores alone would take 8 bytes for each game.
