"""What a language model is sent, and what is learnt from its counts of tokens."""

import asyncio
import json

import pytest
from chat_helpers import SHORT, SIMPLE, Recording, completion, legal_reply, serving

from dasolus.agents import ChatAgent, Completion, ServiceError, load
from dasolus.envs import Replay
from dasolus.evaluation import evaluate

pytestmark = pytest.mark.usefixtures("isolated_chat")


def counted(reply, prompt_tokens, completion_tokens=7, ending="stop"):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
    return 200, completion(reply, ending)[1] | {"usage": usage}


def tokens_in(messages):
    return sum(len(message["content"]) for message in messages) // 3


def test_further_parameters_are_passed_on_and_keep_cached_replies_apart():
    def respond(body, _):
        bodies.append(body)
        return legal_reply(body["messages"])

    bodies = []
    with serving(respond) as address:
        for effort in ("low", "high", "low"):
            name = f"openai://m@{address}?cache=kept&Max-Completion-Tokens=900&reasoning_effort={effort}&store=False"
            name += "&reasoning_format=raw"
            evaluate(load(name, "das", chat_template_kwargs={"Mode": "Quick"}), "random", games=2, **SIMPLE)
    assert [body["reasoning_effort"] for body in bodies] == ["low", "low", "high", "high"]
    assert {key: value for key, value in bodies[0].items() if key != "messages"} == {
        "model": "m",
        "max_completion_tokens": 900,
        "reasoning_effort": "low",
        "reasoning_format": "raw",
        "store": False,
        "chat_template_kwargs": {"Mode": "Quick"},
    }


def test_a_reply_that_was_cut_off_is_counted_apart_from_a_bad_move(dasolus):
    responses = iter([counted("Let me", 500, 9, "length"), counted("lay 1", 600), counted("12345", 700)] * 4)
    with serving(lambda *_: next(responses)) as address:
        name = f"openai://m@{address}?max_completion_tokens=9&check_prompt_tokens=false"
        report = evaluate(name, "random", games=2, decisions=True, prompts=True, **SIMPLE)
        out = dasolus("evaluate", name, "--game", "das", "--against", "random", "--games", 2, "-o", "patrons=false")[1]
    assert report.usage == (6, 6, 4, 0, 2, 3600, 46) and "Cut off" in out and "3,600" in out
    assert report.decisions["cut_off_replies"].drop_null().to_pylist() == [1, 1]


@pytest.mark.parametrize("settings", [{"game": "das"}, SHORT], ids=["das", "dubh_solus"])
def test_a_constrained_server_gets_the_schema_of_the_legal_replies(settings):
    def respond(body, _):
        assert body["response_format"]["type"] == "json_schema" and body["response_format"]["json_schema"]["strict"]
        return json.dumps(
            {"action": body["response_format"]["json_schema"]["schema"]["properties"]["action"]["enum"][-1]}
        )

    with serving(respond) as address:
        usage = evaluate(f"openai://m@{address}?constrained=true", "random", games=6, **settings).usage
    assert usage.replies >= 6 and usage.invalid_replies == 0


def test_a_server_that_ignores_the_schema_stops_the_evaluation():
    with serving(lambda *_: "I would rather not.") as address, pytest.raises(ServiceError, match="ignores the schema"):
        evaluate(f"openai://m@{address}?constrained=true", "random", games=2, **SIMPLE)


@pytest.mark.parametrize("said", ["System role not supported", "Conversation roles must alternate user/assistant"])
def test_a_served_template_with_no_system_role_gets_the_rules_from_the_user(said):
    def respond(body, _):
        sent.append(body["messages"])
        first, *_ = body["messages"]
        return (400, {"error": said}) if first["role"] == "system" else "12345" * ("its rules" in first["content"])

    sent = []
    with serving(respond) as address:
        name = f"openai://m@{address}?concurrency=1"
        report = evaluate(name, "random", games=4, decisions=True, prompts=True, **SIMPLE)
    assert report.usage[:4] == (5, 4, 0, 0)
    assert [row["messages"] for row in report.decisions.to_pylist() if row["agent"] != "random"] == sent[1:]


@pytest.mark.parametrize("limit", [100, 2048, 2047, 2000, 2222])
def test_a_prompt_that_the_server_cut_short_stops_the_evaluation_and_is_not_kept(limit, tmp_path):
    def respond(body, _):
        return counted(legal_reply(body["messages"]), min(tokens_in(body["messages"]), limit))

    with serving(respond) as address, pytest.raises(ServiceError, match=f"cut a prompt short.* {limit:,} tokens"):
        evaluate(f"openai://m@{address}?concurrency=1", "random", games=4, **SHORT)
    assert limit == 2222 or not list(tmp_path.glob("runs/*"))  # The first prompts fit in that.


@pytest.mark.parametrize(("limit", "patrons"), [(256, True), (333, True), (450, True), (350, False)])
def test_a_cut_shows_in_das_too_whose_prompts_are_much_alike(limit, patrons):
    agent = ChatAgent(lambda messages: Completion(legal_reply(messages), min(tokens_in(messages), limit)))
    with pytest.raises(ServiceError, match="cut a prompt short"):
        evaluate(agent, "random", game="das", game_options={"patrons": patrons}, games=20)


@pytest.mark.parametrize("excess", ["capped", "halved", "refused"])
def test_prompts_pass_exactly_if_all_fit_and_no_reply_to_a_cut_one_is_kept(excess):
    def complete(messages):
        if (tokens := tokens_in(messages)) <= limit:
            return Completion(legal_reply(messages), tokens)
        if excess == "refused":
            raise ValueError("too long")
        return Completion("Half of it.\n" + legal_reply(messages), limit if excess == "capped" else limit // 2)

    def rows():
        agent = ChatAgent(complete, name="m", cache=f"kept_{spare}")
        return evaluate(agent, "greedy+curious", games=2, decisions=True, prompts=True, **SHORT).decisions.to_pylist()

    limit, spare = 10**6, None
    whole = rows()
    longest = max(tokens_in(row["messages"]) for row in whole if row["agent"] == "m" and row["messages"])
    for spare in (20, -3, -41):
        limit = longest + spare
        if spare < 0:
            with pytest.raises(ServiceError, match="too long" if excess == "refused" else "cut a prompt short"):
                rows()
            limit = 10**6
        assert rows() == whole


def test_a_rate_limit_that_speaks_of_the_system_prompt_changes_no_prompt():
    def respond(body, _):
        roles.append(body["messages"][0]["role"])
        return "12345" if roles[1:] else (429, {"error": "Shorten your system prompt"})

    roles = []
    with serving(respond) as address:
        evaluate(f"openai://m@{address}", "random", games=2, **SIMPLE)
    assert roles == ["system"] * 3


def test_whole_prompts_pass_that_check_with_few_further_calls():
    model = Recording(lambda messages: Completion(legal_reply(messages), tokens_in(messages), 7))
    usage = evaluate(
        ChatAgent(model), "greedy+curious", game="dubh_solus", games=6, game_options={"turn_limit": 20}
    ).usage
    assert usage.replies > 100 and usage.calls - usage.replies <= 5
    assert (usage.prompt_tokens, usage.completion_tokens) == (sum(map(tokens_in, model.calls)), 7 * usage.calls)


def test_an_async_function_is_awaited_for_many_games_at_once():
    together = asyncio.Barrier(4)

    async def complete(messages):
        await asyncio.wait_for(together.wait(), 20)
        return legal_reply(messages)

    async def failing(_):
        raise ValueError("no reply")

    assert evaluate(ChatAgent(complete, concurrency=4), "random", games=16, **SIMPLE).usage[:4] == (16, 16, 0, 0)
    with pytest.raises(ServiceError, match="ValueError: no reply"):
        evaluate(ChatAgent(failing), "random", games=2, **SIMPLE)


def test_a_name_can_give_a_system_prompt_and_a_prompt_function(write, tmp_path):
    def respond(body, _):
        sent.append(body["messages"])
        return "12345"

    write("def words(view, messages):\n    return [*messages, {'role': 'user', 'content': 'Be quick.'}]", "my_words.py")
    sent = []
    with serving(respond) as address:
        name = f"openai://m@{address}?system_prompt=Never lie. {{rules}}&prompt=my_words:words"
        evaluate(name, "random", games=2, replays="games", **SIMPLE)
    assert sent[0][0]["content"].startswith("Never lie. You are playing") and sent[0][2]["content"] == "Be quick."
    assert [own for path in sorted(tmp_path.glob("games/*/*")) for own in Replay.load(path).prompts.values()] == sent
