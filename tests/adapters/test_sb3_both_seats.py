"""MaskablePPO on both seats of each game."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.vec_env import VecNormalize

from dasolus.adapters.sb3 import BothSeatsVecEnv, DecisionBuffer
from dasolus.envs import InputError, das_v0, dubh_solus_v0


@pytest.mark.parametrize(
    ("name", "module", "options"),
    [("das", das_v0, {"series": "match", "seals": (0, 2)}), ("dubh_solus", dubh_solus_v0, {"turn_limit": 2})],
)
def test_each_sub_env_sees_and_earns_what_its_seat_does_in_the_aec_env(name, module, options):
    env, random = BothSeatsVecEnv(name, 2, seed=6, reward="points", **options), np.random.default_rng(0)
    games = [module.env(reward="points", **options) for _ in range(2)]
    rows = [(game, player) for game in games for player in game.possible_agents]
    for seed, game in enumerate(games, 6):
        game.reset(seed=seed)
    seen, paid, repeated_turns = env.reset(), [], 0
    for _ in range(60):
        masks = np.stack(env.env_method("action_masks"))
        for row, (game, player) in enumerate(rows):
            view, waits = game.observe(player), game.agent_selection != player
            assert np.array_equal(seen[row], module.features(view))
            offered = [env.action_space.n - 1] if waits else np.flatnonzero(view["action_mask"])
            assert np.array_equal(np.flatnonzero(masks[row]), offered)
        actions = (random.random(masks.shape) * masks).argmax(axis=1)
        seen, rewards, done, infos = env.step(actions)
        for game, pair in zip(games, actions.reshape(2, 2), strict=True):
            actor = game.agent_selection
            game.step(pair[game.possible_agents.index(actor)])
            repeated_turns += game.agent_selection == actor
        for row, (game, player) in enumerate(rows):
            assert (rewards[row], done[row]) == (game.rewards[player], game.terminations[player])
            if done[row]:
                assert np.array_equal(infos[row]["terminal_observation"], module.features(game.observe(player)))
                paid.append(infos[row]["episode"]["r"])
        for game in np.array(games)[done[::2]]:
            game.reset()
    assert repeated_turns and min(paid) < 0 and sum(paid) == 0


def filled(kind, steps, ends_at_last):
    """`steps` holds (the number of legal actions, reward, whether an episode starts, value)."""
    buffer = kind(len(steps), spaces.Box(-9, 9, (1,)), spaces.Discrete(3), "cpu", gae_lambda=0.7, gamma=0.9)
    for legal, reward, starts, value in steps:
        given = np.array([[value]]), np.zeros(1), reward, starts, torch.tensor([value]), torch.zeros(1)
        buffer.add(*given, action_masks=np.arange(3) < legal)
    buffer.compute_returns_and_advantage(torch.tensor([0.8]), np.array([ends_at_last]))
    (samples,) = buffer.get()
    table = torch.column_stack([samples.observations, samples.advantages, samples.returns])
    return table[table[:, 0].argsort()].numpy()


def test_the_buffer_equals_sb3s_own_on_the_decisions_alone():
    waits = (1, 0, False, 5.0)
    first_game = [(1, 0, True, 5.0), (2, 0, False, 0.1), (3, 0, False, 0.2), waits, (2, 0, False, 0.3), waits]
    lost, without_a_decision = (1, -1, False, 5.0), (1, 1, True, 5.0)
    steps = [*first_game, lost, without_a_decision, (2, 0, True, 0.4), waits, (2, 0, False, 0.8), waits]
    decisions = [(2, 0, True, 0.1), (3, 0, False, 0.2), (2, -1, False, 0.3), (2, 0, True, 0.4)]
    assert filled(DecisionBuffer, steps, False) == pytest.approx(filled(MaskableRolloutBuffer, decisions, False))
    steps[-1], decisions = lost, [*decisions, (2, -1, False, 0.8)]
    assert filled(DecisionBuffer, steps, True) == pytest.approx(filled(MaskableRolloutBuffer, decisions, True))


def test_no_minibatch_is_a_single_sample_and_an_empty_rollout_is_explained():
    settings = {"batch_size": 2, "n_epochs": 1, "rollout_buffer_class": DecisionBuffer}
    model = MaskablePPO("MlpPolicy", BothSeatsVecEnv("das", 2, seed=0), n_steps=7, **settings).learn(100)
    assert np.isfinite(model.policy.parameters_to_vector()).all()
    with pytest.raises(InputError, match="raise n_steps"):
        MaskablePPO("MlpPolicy", BothSeatsVecEnv("das", 1), n_steps=1, **settings).learn(2)


@pytest.mark.parametrize("buffer", [DecisionBuffer, None])
def test_maskable_ppo_learns_both_seats(buffer):
    """Random play leads itself by 0 points, with a standard error here of 0.06."""
    env = VecNormalize(BothSeatsVecEnv("das", 128, illegal="raise", reward="points"), norm_obs=False)
    settings = {"n_steps": 8, "batch_size": 256, "n_epochs": 2, "learning_rate": 0.01, "seed": 0}
    model = MaskablePPO("MlpPolicy", env, rollout_buffer_class=buffer, **settings).learn(12_000)
    random = np.random.default_rng(0)
    for seat in range(2):
        games, leads = BothSeatsVecEnv("das", 500, seed=1, reward="points"), []
        seen = games.reset()
        for _ in range(6):
            masks = games.action_masks()
            actions = (random.random(masks.shape) * masks).argmax(axis=1)
            actions[seat::2] = model.predict(seen[seat::2], action_masks=masks[seat::2])[0]
            seen, rewards, done, _ = games.step(actions)
            leads += list(rewards[seat::2][done[seat::2]])
        assert np.mean(leads) > 0.3


def test_seeds_and_options_are_by_game_and_an_opponent_is_refused():
    env, hands = BothSeatsVecEnv("dubh_solus", 2, observation="raw"), np.eye(4, dtype=int) * 5
    assert env.num_envs == 4 and env.seed(3) == [3, 3, 4, 4]
    env.set_options([{"hands": hands[:2]}, {"hands": hands[2:]}])
    assert np.array_equal(dubh_solus_v0.OBSERVATION.read(env.reset(), "hand"), hands)
    with pytest.raises(InputError, match="two for each game"):
        env.step(np.zeros(2, int))
    with pytest.raises(InputError, match="opponent does not apply"):
        BothSeatsVecEnv("das", 2, opponent="random")
