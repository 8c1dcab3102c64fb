"""The learners really learn, and credit the right seat."""

import numpy as np
import pytest
import torch
from training_helpers import TINY, same_weights

from dasolus.agents import load
from dasolus.core.config_files import shipped_names
from dasolus.envs import das_v0, dubh_solus_v0
from dasolus.evaluation import evaluate, exploitability
from dasolus.training import load_config, read_metrics, train
from dasolus.training.gae import compiled_gae


def test_self_play_makes_das_far_less_exploitable_than_uniform_play(tmp_path):
    run = train("das", ["total_steps=1.5e6", "learner.average_rate=0.2", "evaluation.against=[]"], tmp_path)
    assert exploitability(run) == pytest.approx(read_metrics(run)[-1]["exploitability"])
    assert exploitability(run) < 0.3 < exploitability("random")
    assert (run / "exploitability.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("config", ["dubh_solus", "dubh_solus_sb3"])
def test_short_games_of_dubh_solus_are_learned_in_both_seats(config, tmp_path):
    settings = [
        "game_options.turn_limit=6",
        "total_steps=50000",
        "opponents=random",
        "learner.num_envs=64",
        "learner.minibatch_size=256",
        "workers=1",
    ]
    run = train(config, [*settings, "learner.average_rate=1", "evaluation.against=[]"], tmp_path)
    match = evaluate(run, "random", games=200).matches[0]
    assert min(match.in_seat(seat).score.mean for seat in range(2)) > 0.8


def test_sb3_learns_to_beat_conservative_play(tmp_path):
    run = train("das_sb3", ["total_steps=120000", "evaluation.against=[]"], tmp_path)
    assert evaluate(run, "conservative", games=1000).matches[0].overall.score.low > 0.85


def test_a_learner_in_one_seat_is_paid_for_that_seat(tmp_path):
    settings = [
        "seat=1",
        "opponents=conservative",
        "total_steps=6e5",
        "learner={num_envs: 1024, rollout_steps: 8, learning_rate: 1e-2}",
    ]
    rows = read_metrics(train("das", settings, tmp_path))
    assert rows[0]["return_against_opponents"] < 0 and rows[-1]["return_against_opponents"] > 0.8


def test_every_decision_of_a_seat_is_credited_with_that_seats_return():
    random = np.random.default_rng(0)
    seats, done = random.integers(2, size=(40, 30)), random.random((40, 30)) < 0.15
    deciding = (seats == 0) | (np.arange(30) % 2 == 0)
    # Not zero-sum, like a Das match that both lose.
    rewards = (random.integers(-1, 2, (40, 30, 2)) * done[..., None]).astype(np.float32)
    values = random.normal(size=(40, 30)).astype(np.float32)
    advantages, defined = compiled_gae(seats, deciding, values, rewards, done, 1.0, 1.0)
    assert not defined[~deciding].any()
    for time, game in zip(*np.nonzero(deciding), strict=True):
        seat, endings = seats[time, game], time + np.flatnonzero(done[time:, game])
        last = np.flatnonzero(seats[:, game] == seat)[-1]
        assert defined[time, game] == (len(endings) > 0 or time < last)
        if defined[time, game]:
            target = rewards[endings[0], game, seat] if len(endings) else values[last, game]
            assert advantages[time, game] + values[time, game] == pytest.approx(target, abs=1e-5)


def test_discounting_counts_a_seats_own_decisions():
    seats, done = np.array([[0], [0], [1], [1], [1]]), np.arange(5)[:, None] == 4
    rewards = np.float32(done[..., None] * [-1, 1])
    advantages, _ = compiled_gae(seats, seats >= 0, np.zeros((5, 1), np.float32), rewards, done, 0.5, 1.0)
    assert advantages[:, 0].tolist() == [-0.5, -1, 0.25, 0.5, 1]


@pytest.mark.parametrize("name", shipped_names())
def test_every_shipped_config_trains_and_loads(name, tmp_path):
    games = f"learner.num_envs={max(16, len(load_config(name).game_mix))}"  # Each entry of a mix needs one.
    run = train(name, [*TINY, games, "total_steps=256", "evaluation.against=[]", "start_from=null"], tmp_path)
    assert load(run).game.options == load_config(name).make_game().options
    losses = [value for name, value in read_metrics(run)[-1].items() if name.endswith("loss")]
    assert losses and np.isfinite(losses).all()


@pytest.mark.parametrize("config", ["das", "das_sb3"])
def test_a_seed_fixes_the_run_and_leaves_the_callers_generators_alone(config, tmp_path):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    runs = [
        train(config, [*TINY, f"seed={seed}"], tmp_path / name) for name, seed in zip("abc", (1, 1, 2), strict=True)
    ]
    assert same_weights(runs[0], runs[1]) and not same_weights(runs[0], runs[2])
    assert torch.equal(before[0], torch.get_rng_state()) and np.array_equal(before[1], np.random.get_state()[1])


def test_the_magnet_holds_the_policy_back_and_the_entropy_weight_follows_its_schedule(tmp_path):
    settings = [
        *TINY,
        "total_steps=8192",
        "evaluation={every_steps: 1e9, against: []}",
        "checkpoints.every_steps=1e9",
        "ppo.magnet_rate=0",
        "learner.learning_rate=0.02",
        "ppo.entropy={start: 0.004, end: 0}",
    ]
    weak, strong = (
        read_metrics(train("das", [*settings, f"ppo.magnet_weight={w}"], tmp_path / w)) for w in ("1e-6", "5")
    )
    assert strong[-1]["magnet_kl"] < weak[-1]["magnet_kl"] / 5
    assert [weak[0]["entropy_weight"], weak[16]["entropy_weight"]] == pytest.approx([0.004, 0.002])


def test_a_network_with_blanked_fields_does_not_react_to_them(tmp_path):
    views = []
    for opposing_layout in (0, 119):
        env = das_v0.env(series="final", patrons=False)
        env.reset(seed=0)
        env.step(0), env.step(opposing_layout)
        views.append(env.observe("player_0"))
    for view in views:
        for field in ("wins", "totals"):
            view["observation"][das_v0.SERIES_OBSERVATION[field]] = 0
    for config, reacts in (("das_match", True), ("das_match_blank", False)):
        agent = load(train(config, TINY, tmp_path / config))
        assert np.array_equal(*map(agent.probabilities, views)) != reacts


def test_the_belief_head_gives_chances_over_possible_hands_and_is_reported(tmp_path):
    run = train("dubh_solus_belief", [*TINY, "workers=1", "game_options.turn_limit=5"], tmp_path)
    assert {"hand_log_loss", "deck_log_loss"} <= read_metrics(run)[-1].keys()
    env = dubh_solus_v0.env()
    env.reset(options={"hands": [[2, 1, 1, 1], [0, 2, 2, 1]]})
    for action in (27, 196 + 11, 252 + 1, 273):
        env.step(action)
    view = env.observe("player_1")
    guess, odds = load(run).predict_hand(view), dubh_solus_v0.belief(view)
    assert (
        guess.sum() == pytest.approx(1)
        and np.array_equal(guess > 0, odds > 0)
        and not np.allclose(guess, odds, rtol=1e-6)
    )
    losses = evaluate(run, "random", games=10).as_json()["results"][0]["hand_log_loss"]
    assert losses["head"]["mean"] - losses["deck_odds"]["mean"] == pytest.approx(losses["difference"]["mean"])
