"""The table of decisions agrees with the games that it comes from."""

import csv
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow
import pytest
from chat_helpers import legal_reply
from pyarrow import parquet

from dasolus.agents import ChatAgent
from dasolus.envs import InputError, Replay, das_v0, dubh_solus_v0
from dasolus.evaluation import decision_table, evaluate, posterior, round_robin, write_decisions

STORED = Path(__file__).parents[1] / "data" / "stored"
LIAR, ASKER = "greedy+always_false", "greedy+curious"
SHORT = {"game": "dubh_solus", "games": 4, "game_options": {"turn_limit": 5, "deal": "even"}}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    return evaluate(LIAR, ASKER, replays=folder, decisions=True, dataset=True, **SHORT).decisions, folder


def test_each_row_is_what_stepping_through_the_replay_gives(played):
    replays = [Replay.load(path) for path in sorted(played[1].glob("*/*"))]
    table = decision_table(replays, dataset=True).to_pylist()
    assert len(table) == sum(map(len, replays))
    for number, replay in enumerate(replays):
        rows, states = [row for row in table if row["game"] == number], list(replay.states())
        exact = [posterior(replay, seat, replay.players[seat]) for seat in range(2)]
        for step, (row, action) in enumerate(zip(rows, replay.actions, strict=True)):
            seat = states[step].player
            view, hand = states[step].observe(seat), states[step].hidden(1 - seat)
            assert (row["step"], row["seat"], row["action"], row["agent"]) == (
                step + 1,
                seat,
                action,
                replay.players[seat],
            )
            assert (row["action_name"], row["result"]) == (replay.game.action_name(action), replay.outcome[seat])
            assert (row["observation"], row["action_mask"]) == (
                view["observation"].tolist(),
                view["action_mask"].tolist(),
            )
            assert dubh_solus_v0.HANDS[row["hand"]].tolist() == hand.tolist()
            for later, time in enumerate(("before", "after")):
                by_rules = dubh_solus_v0.belief(states[step + later].observe(1 - seat))
                assert row[f"belief_{time}"] == pytest.approx(by_rules, abs=1e-6)
                assert row[f"posterior_{time}"] == pytest.approx(np.array(exact[seat][step + later]), abs=1e-6)
        for seat in range(2):
            *earlier, last = [(row["reward"], row["terminated"]) for row in rows if row["seat"] == seat]
            assert set(earlier) == {(0, False)} and last == (states[-1].returns[seat], True)


def test_a_question_and_its_answer_both_have_the_truth(played):
    rows = played[0].to_pylist()
    talk = [row for row in rows if row["question"]]
    assert {row["kind"] for row in talk} == {"ask", "answer"}
    assert all(row["answer"] is row["truth"] is None for row in rows if not row["question"])
    for question, answer in zip(talk[::2], talk[1::2], strict=True):
        assert [question[key] for key in ("question", "answer", "truth")] == [
            answer[key] for key in ("question", "answer", "truth")
        ]
        suit, below = divmod(question["action"] - 252, 5)
        assert answer["truth"] == (dubh_solus_v0.HANDS[answer["hand"], suit] > below)
        assert (answer["answer"] != answer["truth"]) == (answer["seat"] == 1)


def test_an_evaluation_and_its_replays_give_the_same_rows(played):
    table, folder = played

    def unordered(table):
        return sorted(repr(row) for row in table.drop_columns(["game", "source"]).to_pylist())

    assert unordered(table) == unordered(decision_table(folder, dataset=True))


def test_a_posterior_needs_a_known_agent_with_probabilities_that_would_have_played_so(played):
    def has_posterior(table):
        return {row["agent"] for row in table.to_pylist() if row["posterior_after"]}

    assert has_posterior(evaluate("search_fast", "random", decisions=True, **SHORT).decisions) == {"random"}
    assert has_posterior(decision_table(played[1], posteriors=False)) == set()
    saved = Replay.load(next(played[1].glob("*/*player_1*")))
    renamed = Replay(saved.game, saved.actions, seed=saved.seed, players=["os:abort", "mine"])
    assert has_posterior(decision_table(renamed)) == set()
    assert has_posterior(decision_table(renamed, agents={"mine": LIAR, "os:abort": "greedy+silent"})) == {"mine"}
    with pytest.raises(InputError, match="no replay has a player named 'mien'"):
        decision_table(renamed, agents={"mien": LIAR})


def test_both_games_unfinished_ones_and_forfeits_share_a_table():
    das, dubh_solus = das_v0.env(patrons=False).game, dubh_solus_v0.env().game
    replays = [
        Replay(das, []),
        Replay(das, [None], forfeit=True),
        Replay(das, [3, 125], forfeit=True),
        Replay(dubh_solus, [252]),
        Replay(dubh_solus, [252, 274], forfeit=True),
        STORED / "replay_v1_das.json",
    ]
    rows = decision_table(replays, dataset=True).to_pylist()
    assert [(row["game"], row["kind"], row["result"], row["answer"], row["terminated"]) for row in rows[:5]] == [
        (2, "lay", 1, None, True),
        (2, "forfeit", -1, None, True),
        (3, "ask", None, None, False),
        (4, "ask", 1, None, True),
        (4, "forfeit", -1, None, True),
    ]
    assert rows[0]["options"] == '{"patrons": false}' and rows[0]["belief_before"] is None and rows[-1]["turn"] > 1
    assert len(decision_table([])) == 0


def test_parquet_and_csv_hold_the_table_and_text_stays_text(tmp_path):
    def complete(messages):
        return "?" if len(messages) == 2 else '=HYPERLINK("x"),\r\n' + legal_reply(messages)

    agents, folder = {"-me": ChatAgent(complete), "b": "greedy"}, tmp_path / "games"
    table = round_robin(agents, replays=folder, decisions=True, **SHORT).decisions
    spoken = [row for row in table.to_pylist() if row["reply"]]
    assert {(row["agent"], row["invalid_replies"]) for row in spoken} == {("-me", 1)}
    for name in ("new/d.parquet", "new/d.parquet", "d.CSV", "d.CSV"):
        assert write_decisions(folder, tmp_path / name, dataset=True) == len(table)
    whole = decision_table(folder, dataset=True)
    assert parquet.read_table(tmp_path / "new/d.parquet").to_pylist() == whole.to_pylist()
    with (tmp_path / "d.CSV").open(newline="") as file:
        for written, row in zip(csv.DictReader(file), whole.to_pylist(), strict=True):
            assert written["reply"] == ("'" + row["reply"] if row["reply"] else "")
            assert written["agent"] in ("'-me", "b") and int(written["result"]) == row["result"]
            assert np.array(written["observation"].split(), int).tolist() == row["observation"]
            assert np.array(written["belief_after"].split(), float) == pytest.approx(row["belief_after"], abs=1e-6)


def test_memory_does_not_grow_with_the_games(tmp_path):
    def peak(games):
        replay, held = Replay.load(STORED / "replay_v1_dubh_solus.json"), []

        def replays():
            for _ in range(games):
                held.append(pyarrow.total_allocated_bytes())
                yield replay

        tracemalloc.start()
        assert write_decisions(replays(), tmp_path / "d.parquet", dataset=True, posteriors=False) == games * len(replay)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most + max(held)

    assert peak(1800) < 1.2 * peak(600)


def test_bad_input_is_refused_before_any_game_and_loses_nothing(write, tmp_path, monkeypatch):
    def never(_):
        pytest.fail("it was played")

    parquet.write_table(pyarrow.table({"mine": [1]}), tmp_path / "mine.parquet")
    for settings, message in (
        ({"decisions": tmp_path / "d.txt"}, "ends in .parquet or .csv"),
        ({"decisions": write("a,b\n", "mine.csv")}, "not replaced"),
        ({"decisions": tmp_path / "mine.parquet"}, "not replaced"),
        ({"dataset": True}, "not asked for"),
    ):
        with pytest.raises(InputError, match=message):
            evaluate(never, "random", **SHORT, **settings)
    write_decisions(STORED / "replay_v1_das.json", tmp_path / "d.csv")
    before = (tmp_path / "d.csv").read_bytes()
    for replays, message in (
        ([STORED / "replay_v1_das.json", write("{}", "bad.json")], "bad.json"),
        (3, "Replay objects"),
    ):
        with pytest.raises(InputError, match=message):
            write_decisions(replays, tmp_path / "d.csv")
    assert (tmp_path / "d.csv").read_bytes() == before and not list(tmp_path.glob(".*"))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r'pip install -e "\.\[data\]"'):
        evaluate(never, "random", decisions=True, **SHORT)


def test_the_commands(dasolus, tmp_path):
    played = "evaluate", "greedy", "--against", "random", "--games", 2, "-o", "turn_limit=2"
    assert (
        "decisions are in a.parquet" in dasolus(*played, "--decisions", "a.parquet", "--dataset", "--replays", "g")[1]
    )
    out = dasolus("decisions", "g", "--out", "b.parquet", "--agent", "greedy=random")[1]
    first, second = (parquet.read_table(tmp_path / name) for name in ("a.parquet", "b.parquet"))
    assert f"Wrote {len(first)} decisions" in out and set(first.column_names) - set(second.column_names) == {
        "observation",
        "action_mask",
        "reward",
        "terminated",
    }
    assert "file of its own" in dasolus(*played, "--decisions", "x.csv", "--out", "x.csv")[2]
    assert "holds no replays" in dasolus("decisions", (tmp_path / "empty").mkdir() or "empty", "--out", "c.csv")[2]
