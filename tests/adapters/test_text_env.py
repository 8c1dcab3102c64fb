"""`text_env`, whose observations are prompts and whose actions are replies."""

import copy
import json
import pickle
import random

import pytest
from pettingzoo.test import api_test

from dasolus.agents import AgentError, ChatAgent
from dasolus.envs import InputError, Replay, das_v0, dubh_solus_v0
from dasolus.envs.text import CUT_OFF, prompt
from dasolus.evaluation import decision_table

GAMES = [
    (das_v0, {}),
    (das_v0, {"series": "match", "tribe": "tears"}),
    (dubh_solus_v0, {"scenario": "small", "lie_cost": 0.25}),
    (dubh_solus_v0, {"turn_limit": 10}),
]
each_game = pytest.mark.parametrize(("module", "options"), GAMES, ids=["das", "series", "small", "full"])


def play(env, seed=0, form=str):
    """Finish a game with random legal replies. Return each player's rewards, its last info, and all observations."""
    rng, paid, infos, seen = random.Random(seed), {}, {}, []
    for player in env.agent_iter():
        observation, reward, over, _, infos[player] = env.last()
        paid[player] = paid.get(player, 0) + reward
        seen.append(observation)
        env.step(None if over else form(rng.choice(observation["legal"])))
    return paid, infos, seen


@each_game
@pytest.mark.parametrize("form", [str, "I think so.\nAction: {}".format, lambda reply: json.dumps({"action": reply})])
def test_every_legal_reply_is_played_and_each_seat_is_paid(module, options, form):
    env = module.text_env(**options)
    for seed in range(6):
        env.reset(seed=seed)
        paid, infos, seen = play(env, seed, form)
        replay = Replay.from_json(env.replay().to_json())
        assert [paid["player_0"], paid["player_1"]] == list(replay.final_state.returns) and not replay.forfeit
        assert not any(info["invalid_replies"] for info in infos.values()) and len(replay.replies) == len(seen) - 2
        for observation in seen[:-2]:
            assert observation.keys() == {"messages", "legal", "schema"} and len(observation["legal"]) > 1
            assert observation["schema"]["properties"]["action"]["enum"] == observation["legal"]


@each_game
def test_the_legal_replies_are_the_games_whole_moves_and_the_prompt_is_the_players_own(module, options):
    env = module.text_env(**options)
    env.reset(seed=3)
    for turn in range(5):
        if env.terminations[env.agent_selection]:
            break
        state, observation, reached = env.clone_state(), env.last()[0], set()
        assert observation["messages"] == prompt(state.observe(state.player), game=env.game)
        for reply in observation["legal"]:
            (trial := copy.deepcopy(env)).step(reply)
            reached.add(tuple(trial.replay().actions[len(env.replay()) :]))
        assert len(reached) == len(observation["legal"])
        assert {actions[0] for actions in reached} == set(state.legal_actions())
        env.step(observation["legal"][turn % 2])


@each_game
@pytest.mark.filterwarnings("ignore:.*(NumPy array|space|render)")
def test_it_passes_pettingzoos_test(module, options):
    api_test(module.text_env(**options), 20)


def test_a_prompt_shows_nothing_of_the_other_hand_or_words():
    def shown(other_hand, words):
        env = dubh_solus_v0.text_env(stops=0)
        env.reset(seed=0, options={"hands": ([2, 1, 1, 1], other_hand)})
        first = env.last()
        assert env.observe("player_1") == {"messages": [], "legal": [], "schema": {}}
        env.step(f"{words}\nAction: {first[0]['legal'][0]}")
        return first, env.last()

    assert shown([5, 0, 0, 0], "")[0] == shown([0, 1, 2, 2], "")[0]
    assert shown([5, 0, 0, 0], "My plan is secret.") == shown([5, 0, 0, 0], "")


def test_invalid_replies_are_retried_with_the_reason_and_then_forfeit():
    env = das_v0.text_env(patrons=False, retries=1)
    env.reset(seed=0)
    env.step("lay 1 1 2 3 4")
    assert env.agent_selection == "player_0" and "each once" in env.last()[0]["messages"][-1]["content"]
    env.step("Action: lay 1 2 3 4 5" + CUT_OFF)
    paid, infos, _ = play(env)
    assert paid == {"player_0": -1, "player_1": 1} and env.replay().forfeit
    assert infos["player_0"] == {"forfeit": True, "invalid_replies": 2, "cut_off_replies": 1, "lies": 0}


def test_what_is_no_string_is_refused_and_changes_nothing():
    env = das_v0.text_env()
    env.reset(seed=0)
    before = env.last()
    with pytest.raises(InputError, match="must be a string"):
        env.step(3)
    assert env.last() == before


def test_it_counts_lies_as_the_table_does():
    env, counted, replays = dubh_solus_v0.text_env(turn_limit=6), 0, []
    for seed in range(10):
        env.reset(seed=seed)
        counted += sum(info["lies"] for info in play(env, seed)[1].values())
        replays.append(env.replay())
    assert counted == decision_table(replays, prompts=True, posteriors=False)["lie"].to_pylist().count(True) > 0


@each_game
@pytest.mark.parametrize("opponent", [None, "random"])
def test_games_wait_side_by_side_and_a_copy_continues_alone(module, options, opponent):
    envs = [module.text_env(opponent=opponent, **options) for _ in range(2)]
    for env in envs:
        env.reset(seed=5)
    copies = [copy.deepcopy(envs[0]), pickle.loads(pickle.dumps(envs[0]))]
    first, *others = (play(env) for env in envs + copies)
    assert others == [first] * 3


def test_with_an_opponent_inside_the_model_has_one_seat():
    env, seats = das_v0.text_env(opponent="conservative"), []
    for seed in range(20):
        env.reset(seed=seed)
        [(player, paid)] = play(env)[0].items()
        seats.append(seat := int(player[-1]))
        assert paid == env.replay().final_state.returns[seat] and env.replay().players[1 - seat] == "conservative"
    assert set(seats) == {0, 1}
    (env := dubh_solus_v0.text_env(opponent="greedy", seat="dark", scenario="small")).reset(seed=0)
    assert env.agents == ["player_1"] and "as Dark" in env.last()[0]["messages"][0]["content"]
    with pytest.raises(InputError, match="opponent="):
        das_v0.text_env(seat=0)


def test_a_language_model_inside_keeps_its_words_in_the_replay_and_cannot_forfeit():
    env = das_v0.text_env(ChatAgent(lambda _: "Mine.\nAction: 12345"), seat=0, patrons=False)
    env.reset(seed=7)
    env.step("54321")
    assert env.replay().replies == {1: ["54321"], 2: ["Mine.\nAction: 12345"]}
    with pytest.raises(AgentError, match=r"cannot forfeit here.*seed 7"):
        das_v0.text_env(ChatAgent(lambda _: "?"), seat=1, patrons=False).reset(seed=7)


@pytest.mark.parametrize(
    ("slip", "meant"), [("retires", "retries"), ("system_promt", "system_prompt"), ("patron", "patrons")]
)
def test_a_slip_is_told_the_setting_or_the_option_that_it_is_near(slip, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        das_v0.text_env(**{slip: 1})


def test_own_prompts_are_shown_and_kept_in_the_replay():
    def terse(view, messages):
        return [*messages, {"role": "user", "content": f"{view['action_mask'].sum()} choices."}]

    env = das_v0.text_env(patrons=False, system_prompt="Never lie. {rules}", prompt=terse, system_role=False)
    env.reset(seed=0)
    sent = play(env)[2][0]["messages"]
    assert [each["role"] for each in sent] == ["user", "user"] and sent[1]["content"] == "120 choices."
    assert sent[0]["content"].startswith("Never lie. You are playing")
    assert Replay.from_json(env.replay().to_json()).prompts[1] == sent
    with pytest.raises(InputError, match="prompt function must return"):
        das_v0.text_env(prompt=lambda *_: "words").reset()
