"""PPO with a memory: the built-in GRU, and users' own recurrent networks."""

import json

import numpy as np
import pytest
import torch
from training_helpers import PAST, SET_1, TINY, checkpoints, same_weights

from dasolus.agents import load
from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.evaluation import evaluate
from dasolus.training import PPO, load_config, read_metrics, register_network, resume, train

STEADY = [*TINY, "workers=1", "learner.learning_rate=1e-3", "ppo.entropy=0.02"]
SHORT = ["game_options.turn_limit=4", "learner.stagger_steps=0"]
OWN = ["network.name=lstm", "network.gru_size=0", "network.belief_head=false"]
SERIES = das_v0.batch(1, series="match").game.layout


class LSTM(torch.nn.Module):
    def __init__(self, game, settings):
        super().__init__()
        self.cell, self.heads = torch.nn.LSTMCell(game.num_features, 32), torch.nn.Linear(32, game.num_actions + 1)

    def initial_state(self):
        return torch.full((2, 32), 0.1)

    def forward(self, features, state):
        hidden, cell = self.cell(features, state.unbind(1))
        outputs = self.heads(hidden)
        return outputs[:, 1:], outputs[:, 0], torch.stack([hidden, cell], 1)


register_network("lstm", LSTM)
SETUPS = {
    "das": ("das_gru", "opponents=self,past"),
    "one game of das": ("das", "network.gru_size=8", "opponents=self,past"),
    "set 2": ("dubh_solus_gru", *SHORT, "opponents=self,past,greedy"),
    "set 1": (SET_1, *SHORT, "network.gru_size=8", "ppo.magnet_weight=0.1"),
    "own": ("dubh_solus_gru", *SHORT, *OWN, "opponents=self,past"),
}


def recalls_its_last_patron(observations, actions, hidden):
    """Pays for the tile 5 on the column of its own patron in the previous game, which the network is not shown."""
    column = SERIES.read(observations, "earlier_patrons")[:, 0, 0] - 1
    return 3.0 * ((column >= 0) & (actions < 120) & (das_v0.LAYOUTS[actions.clip(max=119), column] == 5))


@pytest.mark.parametrize(
    ("overrides", "least", "most"),
    [(["network.gru_size=32"], 0.8, 1), (OWN, 0.8, 1), (["network.gru_size=0"], 0, 0.3)],
    ids=["gru", "own", "no memory"],
)
def test_only_a_network_with_a_memory_learns_what_it_is_no_longer_shown(overrides, least, most, tmp_path):
    small = ["learner={num_envs: 256, rollout_steps: 16, minibatch_size: 256, learning_rate: 5e-3, gamma: 0.1}"]
    small += ["network.width=64", "network.depth=1", "ppo.entropy=0.01", "total_steps=2e5", "evaluation.against=[]"]
    bonus = "reward_bonus=test_recurrent_networks:recalls_its_last_patron"
    agent = load(train("das_gru", [*small, "opponents=self", bonus, *overrides], tmp_path))
    games, recalled = das_v0.batch(500, 7, autoreset=False, series="match"), []
    step, states = games.reset(), [agent.initial_state(500) for _ in range(2)]
    while not step.done.all():
        (host, states[0]), (guest, states[1]) = (agent.act(games.observe(seat), states[seat]) for seat in range(2))
        actions = np.where(step.player, guest, host)
        rows = ~step.done & (actions < 120) & (SERIES.read(step.observation, "games_played") > 0)
        recalled += (recalls_its_last_patron(step.observation, actions, None)[rows] > 0).tolist()
        step = games.step(actions)
    assert least <= np.mean(recalled) <= most


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_learning_sees_what_playing_saw_and_so_does_the_saved_agent(setup):
    config = load_config(setup[0], [*STEADY, *setup[1:], "opponents=self"])
    learner, random = PPO(config, False), np.random.default_rng(0)
    with torch.no_grad():  # An untrained memory hardly shows.
        for parameter in learner.network.parameters():
            parameter += 0.05 * torch.randn(parameter.shape, generator=torch.Generator().manual_seed(0))
    steps, play = [], learner.collector.play

    def recording(actions, random):
        before = learner.collector.step
        steps.append(
            ({"observation": before.observation.copy(), "action_mask": before.action_mask.copy()}, before.player.copy())
        )
        return play(actions, random)

    learner.collector.play, agent = recording, learner.acting
    states, games = agent.initial_state(32).reshape(2, 16, -1), np.arange(16)
    for _ in range(3):
        steps.clear()
        rollout, expected = learner.collector.collect(random), []
        for (view, seats), done in zip(steps, rollout.timeline.done, strict=True):
            probs, states[seats, games] = agent.probabilities(view, states[seats, games])
            states[:, done] = agent.initial_state()
            expected.append(probs)
        assert np.allclose(rollout.policies.exp(), np.concatenate(expected), atol=1e-4)
        batches = list(rollout.minibatches(learner.network, 64, random))
        assert sorted(torch.cat([batch.rows for batch in batches]).tolist()) == rollout.usable.tolist()
        assert all(torch.allclose(batch.new_log_probs, batch.old_log_probs, atol=1e-4) for batch in batches)


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_it_resumes_exactly_with_recurrent_opponents(setup, tmp_path):
    overrides = [*STEADY, PAST, *setup[1:], *["ppo.magnet_weight=0.1"] * (setup[0] == "das")]
    whole, shorter = (
        train(setup[0], overrides, tmp_path / "a"),
        train(setup[0], [*overrides, "total_steps=512"], tmp_path / "b"),
    )
    assert same_weights(resume(shorter, ["total_steps=1024"]), whole)


def test_two_workers_share_it_and_resume_exactly(tmp_path):
    overrides = [*STEADY, *SHORT, "workers=2"]
    whole, shorter = (
        train("dubh_solus_gru", [*overrides, f"total_steps={steps}"], tmp_path / str(steps)) for steps in (1024, 512)
    )
    assert same_weights(resume(shorter, ["total_steps=1024"]), whole)


def test_its_checkpoint_records_the_memory_and_its_head_reads_it(tmp_path):
    run = train(
        "dubh_solus_gru", [*STEADY, *SHORT, "evaluation.honesty=true", "evaluation.against=greedy+curious"], tmp_path
    )
    assert json.loads((checkpoints(run)[-1] / "checkpoint.json").read_text())["network"]["gru_size"] > 0
    last = read_metrics(run)[-1]
    assert last["leaks/bright/answers/greedy+curious"] > 0 < last["honesty/bright/bits_revealed/greedy+curious"]
    agent, view = load(run), dubh_solus_v0.batch(2).reset().observation
    first, state = agent.predict_hand(view, agent.initial_state(2))
    assert not np.array_equal(agent.predict_hand(view, state)[0], first)
    assert evaluate(agent, "greedy", games=4).hand_guesses[0].head.mean > 0


@pytest.mark.parametrize(
    ("config", "overrides", "cause"),
    [
        ("das_rnad", ["network.gru_size=8"], "does not take network.gru_size"),
        ("das_sb3", ["network.name=lstm"], "cannot train a recurrent network"),
        ("das", ["network.name=lstm", "network.gru_size=8"], "gru_size is for the built-in networks"),
        ("das_sb3", ["reward_bonus=numpy:add"], "does not take reward_bonus"),
        ("das", ["reward_bonus=numpy:ones"], "the reward_bonus numpy:ones raised"),
        ("das", ["network.name=stateless"], "last output must be the next states"),
        ("das", ["evaluation.honesty=true"], "needs a game with questions"),
    ],
)
def test_what_cannot_act_is_refused(config, overrides, cause, tmp_path):
    class Stateless(LSTM):
        def forward(self, features, state):
            return *super().forward(features, state)[:2], state[:, 0]

    register_network("stateless", Stateless)
    with pytest.raises(InputError, match=cause):
        train(config, [*TINY, *overrides], tmp_path / "run")
    assert not (tmp_path / "run").exists()
