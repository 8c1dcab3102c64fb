"""An SB3 model plays as its own `predict` does under its own wrappers, or the error says what to supply."""

import copy
import importlib
import pickle
import random
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

from dasolus.adapters.sb3 import BothSeatsVecEnv, DecisionBuffer, NativeVecEnv
from dasolus.agents import ExactAgent, load
from dasolus.agents.rosters import digest_of
from dasolus.envs import InputError, das_v0
from dasolus.evaluation import compare, evaluate, exploitability

pytestmark = pytest.mark.filterwarnings("error:.*(VecNormalize|statistics|plays without)")

DAS = "dasolus.envs:dasolus/Das-v0"
STACK = partial(VecFrameStack, n_stack=3)
SMALL_PPO = {"n_steps": 8, "batch_size": 32, "n_epochs": 1}
SMALL_DQN = {"buffer_size": 64, "learning_starts": 8, "batch_size": 8}
SETTINGS = {
    PPO: SMALL_PPO,
    MaskablePPO: SMALL_PPO,
    RecurrentPPO: SMALL_PPO,
    A2C: {},
    TRPO: {"n_steps": 8, "batch_size": 32, "n_critic_updates": 1},
    DQN: SMALL_DQN,
    QRDQN: SMALL_DQN,
    ARS: {"n_delta": 2, "zero_policy": False},
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(algorithm, env, policy=None, callback=None, seed=0, **policy_kwargs):
    """A few steps, and then large weights, so that every input matters to the choice."""
    policy = policy or ("MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy")
    policy_kwargs |= {"net_arch": [16]} | {RecurrentPPO: {"lstm_hidden_size": 8}}.get(algorithm, {})
    model = algorithm(policy, env, seed=seed, policy_kwargs=policy_kwargs, **SETTINGS[algorithm]).learn(32, callback)
    for weights in model.policy.parameters():
        torch.nn.init.normal_(weights, std=0.7)
    return model


def wrapped(layers, game="das", size=4, **settings):
    env = NativeVecEnv(game, size, **settings)
    for layer in layers:
        env = layer(env)
    return env


def first_observation(env):
    games = (env if isinstance(env, NativeVecEnv) else env.envs[0].unwrapped).games
    return games.raw_observations()[0].copy()


def views_and_inputs(model, steps):
    """Plays legal games in the model's own env. Yields the first one's view, and what SB3 would predict from."""
    env, chance = model.get_env(), np.random.default_rng(0)
    if normaliser := model.get_vec_normalize_env():
        normaliser.training = False
    inputs, starts = env.reset(), np.ones(env.num_envs, bool)
    for _ in range(steps):
        masks = np.stack(env.env_method("action_masks"))
        yield {"observation": first_observation(env.unwrapped), "action_mask": masks[0]}, inputs, starts
        inputs, _, starts, _ = env.step((chance.random(masks.shape) * masks).argmax(axis=1))


def assert_plays_alike(model, *agents, steps=40):
    """With every action on offer, since most algorithms know no mask."""
    state, chosen = None, set()
    for view, inputs, starts in views_and_inputs(model, steps):
        expected, state = model.predict(inputs, state, starts, deterministic=True)
        chosen.add(expected[0])
        for agent in agents:
            if starts[0]:
                agent.reset()
            assert agent.act(view | {"action_mask": np.ones_like(view["action_mask"])}) == expected[0]
    assert len(chosen) > 2


def in_memory_and_saved(model, **keywords):
    model.save("model")
    if normaliser := model.get_vec_normalize_env():
        normaliser.save("model_vecnormalize.pkl")
    return [load(each, argmax=True, trust_code=True, **keywords) for each in (model, "model")]


@pytest.mark.parametrize("layers", [(), (VecNormalize,)], ids=["plain", "normalised"])
@pytest.mark.parametrize("algorithm", SETTINGS, ids=lambda each: each.__name__)
def test_every_algorithm_plays_as_it_predicts(algorithm, layers):
    model = trained(algorithm, wrapped(layers, size=1 if algorithm is ARS else 4))
    assert_plays_alike(model, *in_memory_and_saved(model))
    if layers:
        Path("model_vecnormalize.pkl").unlink()
        with pytest.raises(InputError, match=r"under VecNormalize.*env\.save\('model_vecnormalize\.pkl'\)"):
            load("model.zip", trust_code=True)


@pytest.mark.parametrize("observation", ["features", "raw"])
@pytest.mark.parametrize("layers", [(STACK,), (STACK, VecNormalize), (VecNormalize, STACK)], ids=["alone", "in", "out"])
def test_frames_are_stacked_in_either_order_with_normalising(layers, observation):
    model = trained(MaskablePPO, wrapped(layers, observation=observation, series="match"))
    agents = in_memory_and_saved(model)
    assert_plays_alike(model, *agents, pickle.loads(pickle.dumps(copy.deepcopy(agents[1]))))
    assert not isinstance(agents[0], ExactAgent)
    if len(layers) > 1:
        Path("model_vecnormalize.pkl").unlink()
        with pytest.raises(InputError, match="needs its statistics"):
            load("model.zip", trust_code=True)


def test_a_memory_in_dubh_solus_takes_in_forced_moves_and_serves_one_game():
    model = trained(RecurrentPPO, wrapped([STACK], "dubh_solus", turn_limit=6, dark_may_lie=False, seat="dark"))
    agent, state, forced = load(model, argmax=True), None, 0
    for view, inputs, starts in views_and_inputs(model, 120):
        expected, state = model.predict(inputs, state, starts, deterministic=True)
        if starts[0]:
            agent.reset()
        if view["action_mask"].sum() == 1:
            forced += view["action_mask"][agent.act(view)]
        else:
            assert agent.act(view | {"action_mask": np.ones_like(view["action_mask"])}) == expected[0]
    assert forced
    with pytest.raises(InputError, match="remembers its game"):
        agent.act({key: np.stack([each] * 2) for key, each in view.items()})
    assert evaluate(model, model, games=2, game_options={"turn_limit": 2}).matches[0].opponent == "RecurrentPPO"


def test_a_memory_for_single_games_starts_each_game_of_a_series_afresh():
    model = trained(PPO, wrapped([STACK]))
    in_series, alone = load(model, argmax=True, game_options={"series": "final"}), load(model, argmax=True)
    env, played = gymnasium.make(DAS, observation="raw", series="final"), 0
    (seen, info), over = env.reset(seed=0), False
    while not over:
        action = in_series.act({"observation": seen, "action_mask": info["action_mask"]})
        assert action == alone.act({"observation": seen[: alone.game.layout.size], "action_mask": info["action_mask"]})
        if action < 120:
            alone.reset()
            played += 1
        seen, _, over, _, info = env.step(action)
    assert played >= 3


@pytest.mark.parametrize("options", [{}, {"seals": [1, 0]}], ids=["standard", "seals"])
def test_the_probabilities_of_a_memory_are_those_of_its_whole_games(options):
    """Every roll and every choice on a wild is played out with SB3's own stack and network."""
    model = trained(MaskablePPO, wrapped([STACK], **options))
    agent, totals, views = load(model, game_options=options), {}, {}

    def probs_after(history):
        frames = [das_v0.features(view) for view in history]
        stack = np.concatenate([*[0 * frames[0]] * (3 - len(frames)), *frames])
        distribution = model.policy.get_distribution(torch.tensor(stack[None]), history[-1]["action_mask"])
        return distribution.distribution.probs[0].detach().numpy()

    def walk(env, seat, history, reach):
        player, view = int(env.agent_selection[-1]), env.observe(env.agent_selection)
        legal = np.flatnonzero(view["action_mask"])
        probs = probs_after([*history, view]) if player == seat else None
        if player == seat and legal[0] == 0:
            key = view["observation"].tobytes()
            totals[key], views[key] = totals.get(key, 0) + reach * probs, view
            return
        for action in legal if player == seat else legal[:1]:
            following = copy.deepcopy(env)
            following.step(action)
            walk(following, seat, *(([*history, view], reach * probs[action]) if player == seat else (history, reach)))

    for seat in range(2):
        for own in ("life", "blood", "gold", "death", "tears", "wild"):
            for opposing in ("death", "wild"):
                env = das_v0.env(**options)
                env.reset(seed=1, options={"rolls": [opposing, own] if seat else [own, opposing]})
                walk(env, seat, [], 1.0)
    assert len(totals) == 20
    for key, total in totals.items():
        assert agent.probabilities(views[key]) == pytest.approx(total / total.sum(), abs=1e-5)
    assert max(abs(probs_after([view]) - agent.probabilities(view)).max() for view in views.values()) > 0.01


def test_a_model_with_a_memory_is_graded_exactly_and_is_an_opponent_in_a_batch():
    model = trained(RecurrentPPO, wrapped([]))
    for agent in (model, load(trained(PPO, wrapped([STACK])), argmax=True)):
        assert evaluate(agent, "xen", games=4).as_json()["exploitability_note"] == "exact"
    env = NativeVecEnv("das", 3, 0, opponent=model, illegal="raise")
    env.reset()
    assert sum(env.step(env.action_masks().argmax(axis=1))[2].sum() for _ in range(4)) >= 6


def test_sampling_follows_the_normalised_and_masked_distribution():
    model = trained(MaskablePPO, wrapped([VecNormalize]))
    agent = load(model)
    for view, inputs, _ in views_and_inputs(model, 10):
        expected = model.policy.get_distribution(torch.tensor(inputs[:1]), view["action_mask"]).distribution.probs
        assert agent.probabilities(view) == pytest.approx(expected[0].detach().numpy(), abs=1e-5)


def test_statistics_are_given_by_keyword_and_a_file_of_them_needs_trust():
    env = wrapped([VecNormalize])
    model = trained(PPO, env)
    model.save("model")
    env.save("elsewhere.pkl")
    right, reloaded = exploitability(model), PPO.load("model")
    for agent, given in (("model", "elsewhere.pkl"), ("model", env), (reloaded, env), (model.policy, env)):
        assert exploitability(load(agent, vec_normalize=given, trust_code=True)) == right
    assert exploitability(load(model, vec_normalize=False)) != right
    for agent in (reloaded, PPO.load("model", wrapped([]))):
        with pytest.raises(InputError, match="needs its statistics: pass vec_normalize="):
            load(agent)
    with pytest.raises(InputError, match="does not show whether it was trained under VecNormalize"):
        load(model.policy)
    Path("list.pkl").write_bytes(pickle.dumps([]))
    for given, trust, message in (
        ("elsewhere.pkl", False, "trust_code=True"),
        ("missing.pkl", True, "cannot be read as a saved VecNormalize"),
        ("list.pkl", True, "holds a list"),
        (True, True, "must be a VecNormalize"),
        (wrapped([VecNormalize], observation="raw"), True, "give those that were saved with it"),
    ):
        with pytest.raises(InputError, match=message):
            load(reloaded, vec_normalize=given, trust_code=trust)


def test_statistics_are_found_where_sb3_and_rl_zoo_put_them(dasolus):
    env = wrapped([VecNormalize])
    model = trained(PPO, env, callback=CheckpointCallback(8, "saved", save_vecnormalize=True))
    assert dasolus("evaluate", "saved/rl_model_32_steps.zip", "--games", 2, "--trust-code")[0] == 0
    for name, statistics in (
        ("manual/lr_0.01", "manual/vec_normalize.pkl"),
        ("zoo/Das-v0.zip", "zoo/Das-v0/vecnormalize.pkl"),
        ("best/best_model.zip", "best/Das-v0/vecnormalize.pkl"),
    ):
        Path(statistics).parent.mkdir(parents=True)
        Path(statistics).with_name("args.yml").touch()
        model.save(name)
        env.save(statistics)
        assert exploitability(load(name, trust_code=True)) == exploitability(model)
    trained(PPO, wrapped([VecNormalize]), seed=1).save("manual/other")
    with pytest.raises(InputError, match="may be those of another model"):
        load("manual/other", trust_code=True)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_model_without_statistics_takes_no_others(algorithm):
    model = trained(algorithm, wrapped([]))
    model.save("model")
    trained(PPO, wrapped([VecNormalize])).get_env().save("vecnormalize.pkl")
    assert exploitability(load("model", trust_code=True)) == exploitability(model)


def test_an_off_policy_model_that_is_given_a_plain_env_still_needs_its_statistics():
    trained(DQN, wrapped([VecNormalize])).save("model")
    for force_reset in (True, False):
        with pytest.raises(InputError, match="pass vec_normalize="):
            load(DQN.load("model", wrapped([]), force_reset=force_reset))


def test_a_zip_with_normalised_rewards_is_told_that_observations_were_left_alone():
    model = trained(PPO, wrapped([partial(VecNormalize, norm_obs=False)]))
    model.save("model")
    with pytest.raises(InputError, match="False if observations were left alone"):
        load("model", trust_code=True)
    assert_plays_alike(model, load("model", argmax=True, trust_code=True, vec_normalize=False))
    assert_plays_alike(model, *in_memory_and_saved(model))


def test_the_same_weights_with_other_statistics_are_another_agent():
    env = wrapped([VecNormalize])
    model = trained(PPO, env)
    for name in "ab":
        model.save(name)
        env.save(f"{name}_vecnormalize.pkl")
    assert digest_of("a") == digest_of(Path("b.zip"))
    env.reset()
    env.save("b_vecnormalize.pkl")
    assert digest_of("a") != digest_of("b")
    assert compare(["a", "b"], "xen", games=2, trust_code=True)
    trained(PPO, wrapped([])).save("plain")
    before = digest_of("plain")
    env.save("vecnormalize.pkl")
    assert digest_of("plain") == before


class Noisy(BaseFeaturesExtractor):
    """It draws from every generator as it is built, plays differently in training, and keeps part of a graph."""

    def __init__(self, observation_space):
        super().__init__(observation_space, 8)
        random.random(), np.random.random()
        self.layers = torch.nn.Sequential(torch.nn.Linear(observation_space.shape[0], 8), torch.nn.Dropout())

    def forward(self, observations):
        self.latest = self.layers(observations)
        return self.latest


def test_loading_and_playing_leave_the_model_and_every_generator_alone():
    env = wrapped([VecNormalize])
    model = trained(MaskablePPO, env, features_extractor_class=Noisy)

    def state():
        generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        return generators, model.policy.training, id(model.policy.action_dist.distribution), env.obs_rms.count

    before, agents = state(), in_memory_and_saved(model)
    evaluate(model, model, games=4)
    gymnasium.make(DAS, opponent=model).reset(seed=0)
    assert state() == before and model.policy.training and env.training
    assert_plays_alike(model, *agents)
    grade = exploitability(agents[0])
    env.training = True
    model.learn(32)
    assert exploitability(agents[0]) == grade


def as_dict(features):
    return {"first": features[:10], "rest": features[10:]}


def dict_env():
    env = gymnasium.make(DAS)
    parts = {key: spaces.Box(0, 1, part.shape) for key, part in as_dict(env.observation_space.low).items()}
    return wrappers.TransformObservation(env, as_dict, spaces.Dict(parts))


def scaled_env():
    return wrappers.TransformObservation(gymnasium.make(DAS), lambda features: features / 2, None)


@pytest.mark.parametrize("layers", [(), (VecNormalize, STACK)], ids=["alone", "under_sb3s"])
@pytest.mark.parametrize(
    ("make", "change", "policy"), [(dict_env, as_dict, "MultiInputPolicy"), (scaled_env, lambda x: x / 2, None)]
)
def test_a_wrapper_of_the_users_is_asked_for_and_then_applied(make, change, policy, layers):
    env = DummyVecEnv([make] * 4)
    for layer in layers:
        env = layer(env)
    model = trained(PPO, env, policy)
    agents = in_memory_and_saved(model, preprocess=lambda view: change(das_v0.features(view)))
    for each in (model, "model"):
        with pytest.raises(InputError, match="pass preprocess="):
            load(each, trust_code=True)
    assert_plays_alike(model, *agents)
    with pytest.raises(InputError, match=r"preprocess returns shape \(126,\), and the model reads"):
        load(model, preprocess=lambda view: view["action_mask"])
    with pytest.raises(InputError, match=r"preprocess fails.*KeyError"):
        load(model, preprocess=lambda view: view["board"])


class TwoFrames:
    def reset(self):
        self.previous = None

    def __call__(self, view):
        frame = das_v0.features(view)
        stack, self.previous = np.concatenate([frame if self.previous is None else self.previous, frame]), frame
        return stack


def test_gymnasiums_frame_stack_is_not_taken_for_sb3s():
    def make():
        return wrappers.FlattenObservation(wrappers.FrameStackObservation(gymnasium.make(DAS), 2))

    model = trained(PPO, DummyVecEnv([make] * 4))
    assert_plays_alike(model, *in_memory_and_saved(model, preprocess=TwoFrames()))
    with pytest.raises(InputError, match="pass preprocess="):
        load("model", trust_code=True)
    with pytest.raises(InputError, match="preprocess returns shape"):
        load(model, preprocess=das_v0.features)


def test_a_zip_whose_space_has_other_bounds_is_refused():
    env = gymnasium.make(DAS)
    PPO("MlpPolicy", wrappers.RescaleObservation(env, np.float32(-1), np.float32(1))).save("model")
    with pytest.raises(InputError, match=r"with bounds that are neither.*pass preprocess="):
        load("model", trust_code=True)


@pytest.mark.parametrize("settings", [{"id": DAS, "observation": "raw"}, {"id": "dasolus.envs:dasolus/DubhSolus-v0"}])
def test_its_bounds_show_it_in_a_zip_with_no_repeated_frame(settings):
    PPO("MlpPolicy", wrappers.FlattenObservation(wrappers.FrameStackObservation(gymnasium.make(**settings), 2))).save(
        "m"
    )
    with pytest.raises(InputError, match="pass preprocess="):
        load("m", trust_code=True)


class Mirrored(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()[:, ::-1].copy()

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return observations[:, ::-1].copy(), *rest


class Plain(gymnasium.Wrapper):
    pass


def test_a_wrapper_that_may_change_what_the_model_sees_is_named():
    mirrored = trained(PPO, wrapped([Mirrored]))
    for model, name in ((mirrored, "Mirrored"), (PPO("MlpPolicy", Plain(gymnasium.make(DAS))), "Plain")):
        with pytest.raises(InputError, match=f"trained under {name}, and would play without it.*pass preprocess="):
            load(model)
    assert load(model, preprocess=das_v0.features).game.name == "das"
    assert_plays_alike(mirrored, load(mirrored, argmax=True, preprocess=lambda view: das_v0.features(view)[::-1]))
    assert load(PPO("MlpPolicy", wrappers.RecordEpisodeStatistics(gymnasium.make(DAS)))).game.name == "das"


def test_a_wrapper_outside_vec_normalize_is_not_applied_before_it():
    model = trained(PPO, wrapped([VecNormalize, Mirrored]))
    normalise = model.get_vec_normalize_env().normalize_obs
    with pytest.raises(InputError, match="Mirrored outside VecNormalize"):
        load(model, preprocess=lambda view: das_v0.features(view)[::-1])
    whole = {"preprocess": lambda view: normalise(das_v0.features(view))[::-1], "vec_normalize": False}
    assert_plays_alike(model, load(model, argmax=True, **whole))
    plain = {"reset": lambda self: self.venv.reset(), "step_wait": lambda self: self.venv.step_wait()}
    model = trained(PPO, wrapped([VecNormalize, type("Logger", (VecEnvWrapper,), plain)]))
    assert_plays_alike(model, load(model, argmax=True, preprocess=das_v0.features))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_wrappers_in_worker_processes_are_seen():
    known, unknown = (
        SubprocVecEnv([lambda kind=kind: kind(gymnasium.make(DAS))], "fork")
        for kind in (wrappers.RecordEpisodeStatistics, Plain)
    )
    with closing(known), closing(unknown):
        assert load(PPO("MlpPolicy", known)).game.name == "das"
        with pytest.raises(InputError, match="under a wrapper in its worker processes"):
            load(PPO("MlpPolicy", unknown))


def test_a_subclass_of_vec_normalize_is_followed():
    model = trained(PPO, wrapped([type("Mine", (VecNormalize,), {})]))
    assert_plays_alike(model, load(model, argmax=True))


def test_a_memory_of_the_steps_in_which_a_seat_waits_is_refused():
    model = MaskablePPO("MlpPolicy", STACK(BothSeatsVecEnv("das", 2)), rollout_buffer_class=DecisionBuffer)
    model.save("model")
    for each in (model, "model"):
        with pytest.raises(InputError, match="trained on both seats"):
            load(each, trust_code=True)


class Contrary(ActorCriticPolicy):
    def _predict(self, observation, deterministic=False):
        return self.get_distribution(observation).distribution.logits.argmin(dim=1)


def test_what_cannot_be_followed_is_refused_with_a_remedy():
    reversed_actions = wrappers.TransformAction(gymnasium.make(DAS), lambda action: 125 - action, None)
    broken = trained(DQN, wrapped([]))
    broken.policy.q_net.q_net[0].weight.data[:] = torch.nan
    for model, message in (
        (trained(PPO, wrapped([]), Contrary), "way of its own to choose actions: give an agent of your own"),
        (PPO("MlpPolicy", reversed_actions), "changes its actions: give an agent of your own"),
        (PPO("MlpPolicy", wrapped([STACK, STACK])), "twice in its env"),
        (broken, "not finite"),
    ):
        with pytest.raises(InputError, match=message):
            load(model)


def test_a_zip_needs_the_users_network_but_not_their_schedule(monkeypatch):
    Path("my_schedule.py").write_text("def rate(progress):\n    return 0.001\n")
    Path("my_policy.py").write_text("from stable_baselines3.ppo import MlpPolicy\nclass Mine(MlpPolicy): ...\n")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        model = PPO(importlib.import_module("my_policy").Mine, wrapped([]), importlib.import_module("my_schedule").rate)
        model.save("model")
    del sys.modules["my_schedule"], sys.modules["my_policy"]
    Path("my_schedule.py").unlink()
    monkeypatch.setattr(sys, "path", sys.path.copy())
    assert exploitability(load("model", trust_code=True)) == exploitability(model)
    del sys.modules["my_policy"]
    Path("my_policy.py").unlink()
    importlib.invalidate_caches()
    with pytest.raises(InputError, match=r"my_policy.*If it needs code of yours"):
        load("model", trust_code=True)
