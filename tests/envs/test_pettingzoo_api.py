"""The contract of the AEC and the Parallel envs."""

import copy
import pickle
import random
import subprocess
import sys
import warnings

import matplotlib
import numpy as np
import pettingzoo
import pytest
from env_helpers import PLAYERS, REFERENCE_GAMES, both_games, every_setup, illegal, legal, same, start

from dasolus.envs import das_v0, dubh_solus_v0

with warnings.catch_warnings():  # PettingZoo's checkers import some of its own deprecated envs.
    warnings.simplefilter("ignore")
    from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
    from pettingzoo.test.state_test import state_test


@every_setup
@pytest.mark.filterwarnings("ignore::UserWarning")  # Advice against dict observations and masks of zeros.
def test_pettingzoos_own_checks(module, options):
    api_test(module.env(**options), num_cycles=100)
    parallel_api_test(module.parallel_env(**options), num_cycles=100)
    seed_test(lambda: module.env(**options), num_cycles=50)
    parallel_seed_test(lambda: module.parallel_env(**options), num_cycles=50)
    state_test(module.env(**options), module.parallel_env(**options))


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
@pytest.mark.parametrize("name", ["das", "dubh_solus"])
@pytest.mark.parametrize(("form", "base"), [("aec", pettingzoo.AECEnv), ("parallel", pettingzoo.ParallelEnv)])
def test_the_registry_makes_each_env(name, form, base):
    env = pettingzoo.make(form, f"dasolus/{name}-v0", reward="points")
    assert isinstance(env, base)
    assert (env.metadata["name"], env.unwrapped.game.options.reward) == (f"{name}_v0", "points")


def test_importing_the_envs_does_not_import_torch():
    subprocess.run([sys.executable, "-c", "import sys, dasolus.envs; assert 'torch' not in sys.modules"], check=True)


def play_aec(env, choose):
    """Play to the end, checking the contract at each step. Returns what `last()` paid each player."""
    paid, last_steps = dict.fromkeys(PLAYERS, 0), []
    for agent in env.agent_iter():
        view, reward, terminated, truncated, _ = env.last()
        paid[agent] += reward
        assert not truncated
        assert env.state_space.contains(env.state())
        for player in PLAYERS:
            assert env.observation_space(player).contains(env.observe(player))
            assert env.observe(player)["action_mask"].any() == (player == agent and not terminated)
        if terminated:
            last_steps.append(agent)
        env.step(None if terminated else choose(view))
    assert sorted(last_steps) == list(PLAYERS)
    assert list(paid.values()) == env.clone_state().returns
    return list(paid.values())


@every_setup
def test_aec_games_keep_the_contract_whether_played_out_or_forfeited(module, options):
    env, choices = module.env(**options), random.Random(0)
    env.reset(seed=0)
    for slip in (0, 0, 0.1, 0.5):
        play_aec(env, lambda view, slip=slip: illegal(view) if choices.random() < slip else choices.choice(legal(view)))
        env.reset()


@pytest.mark.parametrize(
    ("module", "options", "chance", "actions", "returns"),
    [
        pytest.param(das_v0, {"patrons": False}, None, [0, 119], [0, 0], id="drawn game"),
        pytest.param(das_v0, {"patrons": False, "series": "match"}, None, [0, 119] * 3, [-1, -1], id="double loss"),
        *[
            pytest.param(
                dubh_solus_v0, game["options"], {"hands": game["hands"]}, game["actions"], game["returns"], id=name
            )
            for name, game in [("outright", REFERENCE_GAMES[6]), ("drawn count", REFERENCE_GAMES[22])]
        ],
    ],
)
def test_each_ending_gives_each_player_one_last_step(module, options, chance, actions, returns):
    env, script = module.env(**options), iter(actions)
    env.reset(seed=0, options=chance)
    assert play_aec(env, lambda _: next(script)) == returns


@every_setup
def test_a_parallel_game_is_the_aec_game_with_idle_actions(module, options):
    env, choices = module.parallel_env(**options), random.Random(0)
    idle = 125 if module is das_v0 else 274
    for seed in range(4):
        (views, _), state, paid = env.reset(seed=seed), start(module, seed, **options), np.zeros(2)
        while env.agents:
            together = module is das_v0 and "seals" not in options and state.legal_actions()[0] == 0
            actions = dict.fromkeys(PLAYERS, "ignored")
            for seat in (0, 1) if together else (state.player,):
                assert state.player == seat
                assert same(views[PLAYERS[seat]], state.observe(seat))
                assert together or legal(views[PLAYERS[1 - seat]]) == [idle]
                actions[PLAYERS[seat]] = np.int32(choices.choice(state.legal_actions()))
                state.apply(actions[PLAYERS[seat]])
            views, rewards, terminations, truncations, _ = env.step(actions)
            paid += list(rewards.values())
            assert all(env.observation_space(player).contains(views[player]) for player in PLAYERS)
            assert (terminations, truncations) == (dict.fromkeys(PLAYERS, state.over), dict.fromkeys(PLAYERS, False))
        assert paid.tolist() == state.returns
        assert not any(view["action_mask"].any() for view in views.values())


def advance(env):
    if isinstance(env, pettingzoo.AECEnv):
        env.step(legal(env.observe(env.agent_selection))[0])
    else:
        env.step({player: legal(env.observe(player))[0] for player in PLAYERS})


@both_games
@pytest.mark.parametrize("form", ["env", "parallel_env"])
@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"]
)
def test_a_copy_made_in_mid_game_continues_identically_and_independently(module, options, form, duplicate):
    env = getattr(module, form)(**options)
    env.reset(seed=3)
    advance(env)
    twin, before = duplicate(env), env.state()
    for _ in range(2):
        advance(twin)
    assert same(env.state(), before)
    for _ in range(2):
        advance(env)
    assert same(twin.history(0), env.history(0))
    for each in (env, twin):
        each.reset()
    assert twin.clone_state().to_json() == env.clone_state().to_json()


@both_games
def test_a_seed_fixes_the_following_episodes_too(module, options):
    def episodes(seed):
        env = module.env(**options)
        return [(env.reset(seed=given), env.state().tobytes()) for given in [seed] + [None] * 7]

    assert episodes(5) == episodes(np.int64(5)) != episodes(6)
    assert len(set(episodes(5))) > 4
    assert episodes(None) != episodes(None)


@both_games
def test_observations_share_no_memory_with_the_env(module, options):
    env = module.env(**options)
    env.reset(seed=0)
    view = env.last()[0]
    kept = copy.deepcopy(view)
    for array in view.values():
        array[:] = 0
    assert same(env.last()[0], kept)


@both_games
def test_rendering_returns_text_or_prints_it_at_every_step(module, options, capsys):
    matplotlib.use("agg")  # As without a display.
    quiet, loud = module.env(render_mode="ansi", **options), module.env(render_mode="human", **options)
    for env in (quiet, loud):
        env.reset(seed=0)
    while not quiet.terminations["player_0"]:
        assert capsys.readouterr().out.strip() == quiet.render()
        for env in (quiet, loud):
            advance(env)
    assert capsys.readouterr().out.strip() == quiet.render()
    assert any(word in quiet.render().splitlines()[-1] for word in ("wins", "Drawn", "Both lose"))
