"""`ChatAgent`, with scripted functions."""

import json
import sqlite3
import threading
from collections import Counter
from itertools import count

import gymnasium
import numpy as np
import pytest
from chat_helpers import KEY, SHORT, SIMPLE, Recording, legal_reply, serving

from dasolus.agents import AgentError, ChatAgent, ServiceError, load
from dasolus.agents.chat.agent import Usage
from dasolus.envs import InputError, Replay, das_v0, dubh_solus_v0
from dasolus.evaluation import compare, evaluate, exploitability, posterior, round_robin
from dasolus.evaluation.replays import Film, transcript
from dasolus.play.session import Session
from dasolus.training import exploit

pytestmark = pytest.mark.usefixtures("isolated_chat")


def test_one_agent_plays_either_game_in_an_env_with_one_call_for_each_free_choice():
    model = Recording()
    agent = ChatAgent(model)
    for env in (dubh_solus_v0.env(turn_limit=8, illegal="raise"), das_v0.env(series="match", illegal="raise")):
        env.reset(seed=1)
        model.calls.clear()
        choices = 0
        for _ in env.agent_iter():
            view, _, over, *_ = env.last()
            is_landing = len(view["action_mask"]) == 275 and view["action_mask"][196:252].any()
            choices += view["action_mask"].sum() > 1 and not is_landing
            env.step(None if over else agent.act(view))
        assert len(model.calls) == choices > 3


def test_a_pick_alone_is_followed_by_a_call_for_its_landing():
    replies, env = iter(["pick the spirit on 27", "land on 26"]), dubh_solus_v0.env(illegal="raise")
    model = Recording(lambda _: next(replies))
    agent = ChatAgent(model)
    env.reset(seed=0)
    for wanted in (27, 196 + 26):
        assert agent.act(env.last()[0]) == wanted
        env.step(wanted)
    assert "You have picked your spirit on 27" in model.calls[1][1]["content"]


def test_an_invalid_reply_gets_its_reason_and_another_try():
    model = Recording(lambda messages: "lay 1 1 2 3 4" if len(messages) == 2 else "lay 1 2 3 4 5")
    report = evaluate(ChatAgent(model), "random", games=4, **SIMPLE)
    assert report.matches[0].usage[0] == report.usage == Usage(8, 8, 4, 0)
    said, told = max(model.calls, key=len)[2:]
    assert said == {"role": "assistant", "content": "lay 1 1 2 3 4"} and "each once" in told["content"]


@pytest.mark.parametrize("settings", [SIMPLE, SHORT], ids=["das", "dubh_solus"])
def test_the_last_retry_forfeits_that_game_alone(settings):
    def only_as_first_seat(messages):
        return (
            legal_reply(messages)
            if "as the host" in messages[0]["content"] or "as Bright" in messages[0]["content"]
            else "?"
        )

    report = evaluate(ChatAgent(only_as_first_seat, retries=1), "random", games=10, replays="games", **settings)
    match, (own, opposing) = report.matches[0], report.matches[0].usage
    assert (own.forfeits, own.invalid_replies, opposing) == (5, 10, Usage())
    assert match.in_seat(1).losses == 5 > match.in_seat(0).losses
    assert report.as_json()["results"][0]["usage"]["agent"]["forfeits"] == 5


def test_games_run_concurrently_up_to_the_limit():
    together, running, most, lock = threading.Barrier(3, timeout=20), set(), [], threading.Lock()

    def complete(messages):
        with lock:
            running.add(threading.get_ident())
            most.append(len(running))
        together.wait()
        running.remove(threading.get_ident())
        return legal_reply(messages)

    evaluate(ChatAgent(complete, concurrency=3), "random", games=18, **SIMPLE)
    assert max(most) == 3


def test_each_game_keeps_its_own_words_and_its_own_landing(tmp_path):
    numbers = count()

    def complete(messages):
        targets = next(line for line in messages[1]["content"].splitlines() if line.startswith("genius")).split(" to ")
        options = targets[1].split(", ")
        return f"SECRET <b>plan</b>\x1b[2J\nAction: {targets[0]} to {options[next(numbers) % len(options)]}"

    opponent, options = Recording(), {"turn_limit": 2, "stops": 0, "deal": [[2, 1, 1, 1]]}
    agents = load(ChatAgent(complete), "dubh_solus", asks="silent"), ChatAgent(opponent)
    evaluate(*agents, games=16, game_options=options, replays="games")
    assert opponent.calls and "SECRET" not in json.dumps(opponent.calls)
    for path in tmp_path.glob("games/*/*player_0*"):
        replay = Replay.load(path)
        assert sorted(replay.replies) == [1, 3, 5, 7]
        assert [replay.replies[step][0].split()[-1] for step in (1, 5)] == [
            str(replay.actions[at] - 196) for at in (1, 5)
        ]
    seen = ["SECRET <b>plan</b>" in "".join(transcript(Film(replay, view))) for view in ("bright", "dark", "all")]
    assert seen == [True, False, True]


def test_a_replay_with_long_replies_still_opens():
    game = das_v0.env(patrons=False).game
    replay = Replay.from_json(
        Replay(game, [0, 1], replies={1: ["\u00e9" * 200_000 + " end"], 2: ["1e6", "No"]}).to_json()
    )
    assert replay.replies[1][0].endswith("\u00e9 end") and replay.replies[2] == ["1e6", "No"]
    with pytest.raises(InputError, match="step of a reply"):
        Replay(game, [0], replies={2: ["late"]})


class RateLimitError(Exception):
    pass


@pytest.mark.parametrize("error", [TimeoutError, ConnectionResetError, RateLimitError])
def test_time_outs_and_rate_limits_are_retried(error):
    numbers = count()

    def complete(messages):
        if next(numbers) % 3 < 2:
            raise error
        return legal_reply(messages)

    assert evaluate(ChatAgent(complete, concurrency=1), "random", games=4, **SIMPLE).usage == Usage(12, 4, 0, 0)
    with pytest.raises(ServiceError, match="failed 2 times"):
        evaluate(ChatAgent(complete, concurrency=1, service_retries=1), "random", games=4, **SIMPLE)


@pytest.mark.parametrize("complete", [lambda _: 1 / 0, lambda _: None], ids=["raises", "none"])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_failed_service_is_never_a_loss(complete, is_wrapped):
    chat = ChatAgent(complete, concurrency=1)
    with pytest.raises(ServiceError, match="No game is scored as lost"):
        evaluate((lambda view: chat.act(view)) if is_wrapped else chat, "random", games=4, forfeits=True, **SIMPLE)
    assert chat.usage.calls == 1


@pytest.mark.parametrize(("said", "cause"), [("a bug", ValueError), (KEY, type(None))], ids=["plain", "key"])
def test_a_functions_error_is_the_cause_unless_it_holds_a_key(said, cause):
    def complete(_):
        raise ValueError(said)

    with pytest.raises(ServiceError) as caught:
        evaluate(ChatAgent(complete), "random", games=8, **SIMPLE)
    assert type(caught.value.__cause__) is cause and KEY not in str(caught.value)


def test_a_cache_that_cannot_be_written_is_never_a_loss(write):
    chat = ChatAgent(legal_reply, name="m", cache="folder/replies")
    write("", "folder")
    with pytest.raises(ServiceError, match="cannot keep replies"):
        evaluate(lambda view: chat.act(view), "random", games=4, forfeits=True, **SIMPLE)


@pytest.mark.parametrize("stop", [RuntimeError, KeyboardInterrupt])
def test_an_interrupted_evaluation_continues_without_paying_twice(stop):
    def run(complete, cache, games=8, replays=None):
        agent = ChatAgent(complete, name="m", cache=cache)
        return evaluate(agent, ["greedy+curious", "random"], games=games, replays=replays, **SHORT)

    numbers, answered = count(), Recording()

    def failing(messages):
        if next(numbers) == 65:
            raise stop
        return answered(messages)

    with pytest.raises((ServiceError, KeyboardInterrupt)):
        run(failing, "replies.sqlite", replays="games")
    continued, whole = run(legal_reply, "replies.sqlite", replays="games"), run(legal_reply, None)
    assert len(answered.calls) + continued.usage.calls == whole.usage.calls == continued.usage.replies
    assert continued.matches[0].pairs.as_json() == whole.matches[0].pairs.as_json()
    assert continued.matches[0].usage[0].calls == 0 < continued.usage.calls
    more = run(legal_reply, "replies.sqlite", games=12).usage
    assert more.calls == more.replies - whole.usage.replies


def test_the_cache_keeps_a_mixed_strategy_mixed_and_models_apart():
    numbers = count()

    def layouts(name):
        agent = ChatAgent(lambda _: ("12345", "54321")[next(numbers) % 2], name=name, cache="replies.sqlite")
        report = evaluate(agent, "random", games=20, decisions=True, **SIMPLE)
        return [row["action"] for row in report.decisions.to_pylist() if row["agent"] == name], report.usage.calls

    (first, paid), (again, paid_again), (_, paid_by_other) = map(layouts, "aab")
    assert Counter(first) == {0: 10, 119: 10} and again == first
    assert (paid, paid_again, paid_by_other) == (20, 0, 20)


def test_each_opponent_meets_replies_of_its_own():
    assert evaluate(ChatAgent(legal_reply, name="m", cache="r"), ["random", "xen"], games=6, **SIMPLE).usage.calls == 12


def test_a_decision_that_a_manner_makes_takes_no_call():
    agent = load(ChatAgent(legal_reply), "dubh_solus", answers="honest", asks="curious")
    report = evaluate(agent, "greedy+curious", games=4, decisions=True, **SHORT)
    assert {row["kind"] for row in report.decisions.to_pylist() if row["reply"]} == {
        "pick"
    } and report.usage.calls == 12


def test_forfeited_samples_do_not_count_as_the_other_answer():
    numbers = count()

    def yes_or_nothing(messages):
        return (
            ("yes", "?", "yes")[next(numbers) % 3] if "answer no" in messages[1]["content"] else legal_reply(messages)
        )

    options = {"turn_limit": 1, "stops": 1, "deal": "even"}
    agent = ChatAgent(yes_or_nothing, "dubh_solus", retries=0, concurrency=1)
    as_dark = evaluate(agent, "greedy+curious", games=6, game_options=options, honesty=True, samples=2).honesty[0][1]
    assert as_dark.answers_given.mean > 0 == as_dark.bits_revealed.mean


def test_a_cache_is_never_another_file_or_a_later_version(write, tmp_path):
    with pytest.raises(InputError, match="give the agent a name"):
        ChatAgent(legal_reply, cache="replies")
    with pytest.raises(InputError, match="does not hold saved replies"):
        ChatAgent(legal_reply, name="m", cache=write("notes"))
    evaluate(ChatAgent(legal_reply, name="m", cache="new/replies"), "random", games=2, **SIMPLE)
    sqlite3.connect(tmp_path / "new/replies").execute("PRAGMA user_version = 2").connection.close()
    with pytest.raises(InputError, match="upgrade"):
        ChatAgent(legal_reply, name="m", cache="new/replies")


def test_the_forecast_comes_first_and_is_near(capsys):
    def complete(messages):
        said.append(capsys.readouterr().err)
        return legal_reply(messages)

    said = []
    report = evaluate(ChatAgent(complete, concurrency=1), ["random", "xen"], game="das", games=300)
    assert "about 700 calls for 600 games" in said[0] and abs(report.usage.calls - 700) < 50
    assert report.grade is None


def test_grading_is_opt_in_and_budgeted():
    model = Recording()
    with pytest.raises(InputError, match=r"could take [\d,]+ calls .* budget is 10,000"):
        evaluate(ChatAgent(model), "random", game="das", games=2, samples=1000)
    with pytest.raises(InputError, match="budget"):
        exploitability(ChatAgent(model))
    assert not model.calls
    report = evaluate(ChatAgent(model), "random", games=2, samples=3, **SIMPLE)
    assert (report.matches[0].usage[0].calls, report.usage.calls) == (2, 14)
    assert report.exploitability == pytest.approx(1)
    mute = evaluate(ChatAgent(lambda _: ""), "random", games=2, samples=1, **SIMPLE)
    assert "forfeited 100.0% of the samples" in mute.grade.note
    with pytest.raises(ServiceError, match="max_calls of 5"):
        evaluate(ChatAgent(model := Recording(), max_calls=5), "random", games=20, **SIMPLE)
    assert len(model.calls) == 5


def test_honesty_is_opt_in_and_budgeted(capsys):
    model, options = Recording(), {"turn_limit": 2, "stops": 1, "deal": [[2, 1, 1, 1], [5, 0, 0, 0]]}
    with pytest.raises(InputError, match="budget"):
        evaluate(ChatAgent(model), game="dubh_solus", honesty=True)
    replay = Replay(dubh_solus_v0.env().game, [])
    with pytest.raises(InputError, match="budget"):
        posterior(replay, "dark", ChatAgent(model))
    assert not model.calls
    settings = {"game": "dubh_solus", "games": 4, "game_options": options, "honesty": True, "samples": 2}
    report = evaluate(ChatAgent(model), "greedy+curious", **settings)
    assert report.honesty[0][1].answers_given.mean > 0 and not report.leaks
    assert report.matches[0].usage[0].calls < report.usage.calls == len(model.calls) < 40 + 16
    assert "about 40 calls for 8 games, and up to 16 to sample" in capsys.readouterr().err
    flaky = ChatAgent(lambda messages: "" if "asks: do you" in messages[1]["content"] else legal_reply(messages))
    report = evaluate(flaky, "greedy+curious", leak_games=2, **settings)
    assert report.matches[0].usage[0].forfeits == 2 and report.leaks[0][1].games == 2


def test_round_robins_and_comparisons_count_its_calls_too(capsys):
    chat = ChatAgent(lambda _: "", name="mute", retries=0)
    table = round_robin([chat, "nash", "xen"], games=4, **SIMPLE)
    assert table.usage["mute"] == Usage(8, 8, 8, 8) and [bool(each.grade) for each in table.standings] == [
        False,
        True,
        True,
    ]
    assert "about 8 calls" in capsys.readouterr().err
    assert compare(chat, "nash", games=4, **SIMPLE).as_json()["usage"]["mute"]["forfeits"] == 4


def test_what_has_no_budget_refuses_it():
    with serving(lambda *_: pytest.fail("it was called")) as address:
        name = f"openai://m@{address}"
        for call in (lambda: exploit(name, game="das"), lambda: load(f"search+reads={name}")):
            with pytest.raises(InputError, match="no budget"):
                call()


@pytest.mark.parametrize("game", ["das", "dubh_solus"])
def test_against_a_person_it_forfeits_too(game):
    options = {"patrons": False} if game == "das" else {}
    session = Session(load(ChatAgent(lambda _: "SECRET", retries=0), game, game_options=options), 1, 0, 0)
    session.let_opponent_play()
    assert session.guide.prompt(session.view) == "You win by forfeit." and "SECRET" not in str(session.log)
    assert session.replay().forfeit and session.replay().replies == {1: ["SECRET"]}


def test_as_an_envs_opponent_it_says_why_it_stops():
    env = gymnasium.make("dasolus/Das-v0", opponent=ChatAgent(lambda _: ""), patrons=False, seat=1)
    with pytest.raises(AgentError, match="gave no valid reply"):
        env.reset(seed=0)


def test_a_batch_of_dubh_solus_takes_a_state_for_each_game():
    agent, games = ChatAgent(legal_reply, "dubh_solus"), dubh_solus_v0.batch(3, illegal="raise", stops=0)
    step, state = games.reset(), agent.initial_state(3)
    for _ in range(2):
        actions, state = agent.act(step, state)
        step = games.step(actions)
    assert agent.usage.calls == 3 and np.all(step.player == 1)
