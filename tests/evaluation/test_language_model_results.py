"""Strength apart from forfeits, prompts in the table of decisions, and the benchmark of a language model."""

import csv
import io
import json
import zlib

import pytest
from chat_helpers import SHORT, SIMPLE, Recording, legal_reply, scores_by_hash, serving

from dasolus.agents import ChatAgent, ScoringAgent, ServiceError
from dasolus.envs import InputError, Replay, dubh_solus_v0
from dasolus.envs.text import prompt, read_reply
from dasolus.evaluation import as_csv, benchmark, compare, decision_table, evaluate, round_robin

pytestmark = pytest.mark.usefixtures("isolated_chat")


def careless(messages):
    """Plays as `legal_reply` does, except that it has no reply to a third of the prompts."""
    return "?" if zlib.crc32(messages[1]["content"].encode()) % 3 == 0 else legal_reply(messages)


def test_the_score_without_forfeits_is_that_of_the_pairs_that_were_played_out():
    report = evaluate(ChatAgent(careless, name="m"), "xen", game="das", games=200, decisions=True)
    rows, tally = report.decisions.to_pylist(), report.matches[0].overall
    spoilt = {row["source"] for row in rows if row["kind"] == "forfeit"}
    results = {row["game"]: row["result"] for row in rows if row["agent"] == "m" and row["source"] not in spoilt}
    rest = tally.without_forfeits
    assert tally.forfeits == (report.usage.forfeits, 0) and 0 < rest.games == 200 - 2 * len(spoilt) < 200
    assert rest.score.mean == pytest.approx((sum(results.values()) / len(results) + 1) / 2)
    assert rest.score.mean > tally.score.mean
    assert report.as_json()["results"][0]["without_forfeits"]["score"] == rest.score.mean
    assert float(next(csv.DictReader(io.StringIO(as_csv(report))))["score_without_forfeits"]) == rest.score.mean
    opposing = evaluate("xen", ChatAgent(careless), game="das", games=200, exploitability=False).matches[0].overall
    assert opposing.forfeits[0] == 0 < opposing.forfeits[1]
    assert opposing.without_forfeits.score.mean < opposing.score.mean


def test_round_robins_and_comparisons_give_it_too():
    settings = {"game": "das", "games": 100}
    agents = {"m": ChatAgent(careless), "mute": ChatAgent(lambda _: ""), "xen": "xen"}
    table = round_robin(agents, exploitability=False, **settings)
    assert table.without_forfeits["m"] == table.table["m", "xen"].without_forfeits.score
    assert table.without_forfeits["mute"] is None and table.table["xen", "mute"].forfeits == (0, 100)
    assert len({len(row) for row in table.as_rows()}) == 1 and "score_without_forfeits" in table.as_json()["ratings"][0]
    found = compare(ChatAgent(careless), ChatAgent(legal_reply), "xen", **settings)
    assert found.better == "b" and found.difference_without_forfeits.mean == 0 and "Without forfeits" in str(found)


def test_where_nobody_can_forfeit_results_do_not_speak_of_it():
    report = evaluate("nash", "xen", games=2, game="das")
    assert report.matches[0].overall.forfeits is None and "forfeit" not in json.dumps(report.as_json()) + as_csv(report)


def test_the_table_holds_what_the_model_was_sent_and_its_return(tmp_path):
    def second_try(messages):
        return legal_reply(messages) if len(messages) > 2 or len(messages[1]["content"]) % 2 else "?"

    model = Recording(second_try)
    agent = ChatAgent(model, name="m", system_prompt="Lie if it helps. {rules}")
    table = evaluate(agent, "greedy+curious", games=6, decisions=True, prompts=True, replays="g", **SHORT).decisions
    rows = [row for row in table.to_pylist() if row["agent"] == "m" and row["messages"]]
    answered = [messages for messages in model.calls if second_try(messages) != "?"]
    assert sorted(json.dumps(row["messages"]) for row in rows) == sorted(map(json.dumps, answered))
    assert all(row["reply"] == legal_reply(row["messages"]) and row["return"] == row["result"] for row in rows)
    for row in table.to_pylist():
        assert row["lie"] == (row["answer"] != row["truth"] if row["kind"] == "answer" else None)
    assert True in table["lie"].to_pylist()
    stored = decision_table(tmp_path / "g", prompts=True)
    assert sorted(map(json.dumps, stored["messages"].to_pylist())) == sorted(
        map(json.dumps, table["messages"].to_pylist())
    )


def test_a_move_has_one_row_with_messages_where_a_manner_left_the_model_one_pick(write):
    small = {"game": "dubh_solus", "game_options": {"scenario": "small"}}
    write("import chat_helpers, dasolus.agents as own\nmake = lambda: own.ChatAgent(chat_helpers.legal_reply)", "m.py")
    table = evaluate("m:make+silent", "random", games=100, decisions=True, prompts=True, **small).decisions
    rows = [row for row in table.to_pylist() if row["agent"] != "random" and row["messages"]]
    assert "land" in {row["kind"] for row in rows} and all(row["invalid_replies"] == 0 for row in rows)


def test_any_agents_decisions_become_prompts_and_replies_that_replay_its_game(dasolus, tmp_path):
    options = {"scenario": "small", "lie_cost": 0.25}
    evaluate("random", "random", game="dubh_solus", game_options=options, games=10, replays="g", exploitability=False)
    for path in tmp_path.glob("g/*/*"):
        replay, env = Replay.load(path), dubh_solus_v0.text_env(**options)
        states = list(replay.states())
        env.reset(seed=replay.seed)
        for row in decision_table(replay, prompts=True).to_pylist():
            assert row["return"] == replay.final_state.returns[row["seat"]]
            if row["messages"]:
                view = states[row["step"] - 1].observe(row["seat"])
                assert row["messages"] == prompt(view, game=replay.game) == env.last()[0]["messages"]
                assert read_reply(row["reply"], view)[0] == row["action"]
                env.step(row["reply"])
        assert env.replay().actions == replay.actions
    assert dasolus("decisions", "g", "--prompts", "--out", "d.csv")[0] == 0
    assert json.loads(next(csv.DictReader((tmp_path / "d.csv").open()))["messages"])[0]["role"] == "system"
    with pytest.raises(InputError, match="not asked for"):
        evaluate("nash", games=2, prompts=True, **SIMPLE)


def test_a_served_model_takes_the_benchmark_within_a_stated_budget(dasolus, tmp_path):
    def respond(body, _):
        calls.append(body)
        return careless(body["messages"])

    calls = []
    with serving(respond) as address:
        status, out, err = dasolus(
            "benchmark", f"openai://m@{address}?reasoning_effort=low", "--game", "das", "--quick", "--out", "c.json"
        )
    card = json.loads((tmp_path / "c.json").read_text())
    assert status == 0 and "about 560 calls with every retry, and its budget is 10,000" in err
    assert card["protocol"] == "Dasolus benchmark v1 for language models (quick), das_v0" and "Won by forfeit" in out
    assert card["language_model"]["usage"]["calls"] == len(calls) < 560 and "exploitability" not in card
    assert card["language_model"]["usage"]["forfeits"] == card["overall"]["forfeits"]["agent"] > 0
    assert card["language_model"]["settings"]["reasoning_effort"] == "low" and "Score over all 160 games" in out
    assert card["results"][0]["without_forfeits"]["games"] < 20 and not list(tmp_path.glob("runs/*"))


def test_a_model_that_only_forfeits_has_the_worst_headline():
    card = benchmark(ChatAgent(lambda _: "", retries=0), "das", quick=True)
    assert card.overall.score.mean == 0 and card.exploitability is card.overall.without_forfeits is None


def test_scores_get_every_grade_in_das_exactly():
    card = benchmark(ScoringAgent(scores_by_hash, concurrency=1), "das")
    assert [grade.note for grade in card.grades.values()] == ["exact"] * 6 and not card.ungraded
    assert card.exploitability == card.grades["gold"].value


@pytest.mark.parametrize("make", [lambda: ChatAgent(legal_reply), lambda: ScoringAgent(scores_by_hash)])
def test_in_dubh_solus_it_plays_the_small_scenario(make):
    card = benchmark(agent := make(), "dubh_solus")
    assert [(each.opponent, each.game.scenario) for each in card.results] == [("nash", "small"), ("random", "small")]
    assert card.elo is card.exploitability is None and card.honesty["dark"].lie_rate and "small" in card.ungraded
    assert card.as_json()["language_model"]["usage"]["calls"] == agent.usage.calls <= 10_000


def test_the_benchmark_is_refused_before_any_call_or_held_to_its_budget():
    model = Recording()
    with pytest.raises(InputError, match="budget of m is 500: give it a larger max_calls"):
        benchmark(ChatAgent(model, name="m", max_calls=500), "das")
    with pytest.raises(InputError, match="is 10,000"):
        benchmark(ChatAgent(model, retries=5), "dubh_solus")
    assert not model.calls

    def seldom(messages):
        if len(model.calls) % 70:
            raise TimeoutError
        return legal_reply(messages)

    model = Recording(seldom)
    with pytest.raises(ServiceError, match="max_calls of 10,000"):
        benchmark(ChatAgent(model, service_retries=100, concurrency=1), "das", quick=True)
    assert len(model.calls) == 10_000
