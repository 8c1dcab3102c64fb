"""A real small model, in this process and behind a real server on loopback. It is downloaded if need be."""

import json
import runpy
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from dasolus.agents import ServiceError, load
from dasolus.envs import InputError, Replay, das_v0, dubh_solus_v0
from dasolus.envs.text import CUT_OFF
from dasolus.evaluation import evaluate

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = "max_tokens=24&retries=1"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("server") / "log"
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--host", "127.0.0.1", "--port", port]
    with (
        log.open("w") as file,
        subprocess.Popen([*map(str, command), "--device", "cpu"], stdout=file, stderr=file) as server,
    ):
        try:
            deadline = time.monotonic() + 600
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.fixture(params=["local", "served"])
def name(request, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    if request.param == "local":
        return f"hf://{MODEL}?{SETTINGS}"
    return f"openai://{MODEL}@{request.getfixturevalue('address')}?{SETTINGS}&concurrency=2"


def test_it_answers_a_plain_question(name):
    agent = load(name, "das", temperature=0, cache=None)
    reply = agent.service.reply([{"role": "user", "content": "What is the capital of France?"}], 0, threading.Event())
    assert "Paris" in reply and reply.endswith(".")
    assert agent.usage.prompt_tokens > 20 and 5 < agent.usage.completion_tokens < 24


@pytest.mark.parametrize(("game", "games"), [("das", 4), ("dubh_solus", 2)])
def test_every_game_ends_every_reply_is_kept_and_none_is_paid_for_twice(name, game, games, dasolus, tmp_path):
    options = ["-o", "turn_limit=2"] * (game == "dubh_solus")
    name += "&cache=replies.sqlite"
    arguments = "evaluate", name, "--game", game, "--against", "random", "--games", games, *options, "--json"
    status, out, err = dasolus(*arguments, "--replays", "games")
    assert status == 0, err
    first, again = json.loads(out), json.loads(dasolus(*arguments)[1])
    replays = [Replay.load(path) for path in tmp_path.glob("games/*/*")]
    replies = [reply for replay in replays for own in replay.replies.values() for reply in own]
    assert len(replays) == games and all(replay.outcome for replay in replays)
    assert len(replies) == first["usage"]["replies"] >= games and any(reply.endswith(CUT_OFF) for reply in replies)
    assert sum(replay.forfeit for replay in replays) == first["usage"]["forfeits"]
    assert again["usage"] == first["usage"] | {"calls": 0, "prompt_tokens": 0, "completion_tokens": 0}
    assert again["results"][0]["score"] == first["results"][0]["score"]


def test_a_folder_that_holds_no_model_is_refused(write):
    with pytest.raises(InputError, match="cannot load the model"):
        load(f"hf://{write('', 'notes.txt').parent}", "das")


SMALL = {"scenario": "small"}
TURNS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)


def tiny_model(folder, template=TURNS, kind="qwen2", **config):
    """The name of a model with random weights, and the real one's tokenizer."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "initializer_range": 0.2}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": len(tokenizer), "eos_token_id": 2}
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(kind, **sizes | config))
    tokenizer.chat_template = template
    model.save_pretrained(folder), tokenizer.save_pretrained(folder)
    return f"hf://{folder}"


def close_to(probabilities):
    return pytest.approx(probabilities, rel=1e-3)


def first_probabilities(name):
    (env := das_v0.env(patrons=False)).reset(seed=0)
    return load(name, "das", game_options={"patrons": False}, constrained=True).probabilities(env.last()[0])


@pytest.mark.parametrize("config", [None, {"kind": "mistral", "sliding_window": 16}], ids=["real", "sliding_window"])
def test_scores_are_those_of_reading_each_whole_text_alone(config, tmp_path):
    source = tiny_model(tmp_path, **config).removeprefix("hf://") if config else MODEL
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype="float32")
    tokenizer, agent = (
        transformers.AutoTokenizer.from_pretrained(source),
        load(f"hf://{source}?constrained=true", "das"),
    )
    (env := dubh_solus_v0.text_env(**SMALL)).reset(seed=0)
    messages, replies = env.last()[0]["messages"], [f"Action: {each}" for each in env.last()[0]["legal"][-4:]]
    text, wanted = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False), []
    for reply in replies:
        start, tokens = len(tokenizer(text).input_ids), torch.tensor(tokenizer(f"{text}{reply}<|im_end|>").input_ids)
        with torch.no_grad():
            steps = model(tokens[None]).logits[0, start - 1 : -1].log_softmax(-1)
        wanted.append(float(steps.gather(1, tokens[start:, None]).sum()))
    assert agent.service.scores(messages, replies, threading.Event()) == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize(("game", "options"), [("das", {}), ("dubh_solus", SMALL)])
def test_constrained_it_finishes_whole_games(game, options):
    name = f"hf://{MODEL}?constrained=true"
    report = evaluate(name, "random", game=game, game_options=options, games=4, exploitability=False)
    assert report.matches[0].overall.without_forfeits.games == 4 and report.usage.invalid_replies == 0


@pytest.mark.parametrize(
    "start",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('System role not supported') }}{% endif %}",
        "{% set messages = messages | rejectattr('role', 'eq', 'system') %}",
    ],
    ids=["refused", "dropped"],
)
def test_a_template_with_no_system_role_gets_the_rules_from_the_user(start, tmp_path):
    folded = first_probabilities(tiny_model(tmp_path / "with") + "?system_role=false")
    assert first_probabilities(tiny_model(tmp_path / "without", start + TURNS)) == close_to(folded)
    assert first_probabilities(f"hf://{tmp_path / 'with'}") != close_to(folded)


def test_a_templates_options_act_or_are_refused(tmp_path):
    name = tiny_model(tmp_path, TURNS + "{% if enable_thinking is false %}No thoughts.\n{% endif %}")
    quick = first_probabilities(f"{name}?enable_thinking=false")
    assert quick != close_to(first_probabilities(name))
    assert quick == close_to(first_probabilities(name + '?chat_template_kwargs={"enable_thinking":false}'))
    for query in ("thoughts=false", "role=user", "top_p=7", "temperature=0&top_k=5"):
        with pytest.raises(InputError, match=query.split("&")[-1].partition("=")[0]):
            load(f"{name}?{query}", "das")


def test_a_prompt_that_does_not_fit_stops_the_evaluation(tmp_path):
    with pytest.raises(ServiceError, match="its context holds 200"):
        evaluate(tiny_model(tmp_path, max_position_embeddings=200), "random", game="das", games=2)


def test_in_the_grpo_example_the_games_returns_reach_the_trainer_and_the_weights_move(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "grpo.py"))
    envs, paid = [das_v0.text_env(opponent="random", reward="points") for _ in range(example["GROUP"])], []

    class Watcher(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            paid.append([env.rewards[env.agent_selection] for env in envs])

    trainer = example["make_trainer"](MODEL, str(tmp_path), envs, max_steps=2, logging_steps=1)
    trainer.add_callback(Watcher())
    before = trainer.model.lm_head.weight.detach().clone()
    trainer.train()
    logged = [entry["reward"] for entry in trainer.state.log_history if "reward" in entry]
    assert logged == pytest.approx(np.mean(paid, axis=1), abs=1e-6) and np.std(paid, axis=1).any()
    assert not any(env.replay().forfeit for env in envs) and not torch.equal(before, trainer.model.lm_head.weight)
    trainer.save_model()
    assert first_probabilities(f"hf://{tmp_path}") != close_to(first_probabilities(f"hf://{MODEL}"))
