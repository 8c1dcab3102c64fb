"""Feature set 2 in runs, staggered games and discounting by turn, on `dubh_solus`."""

import json

import numpy as np
import pytest
import torch
from training_helpers import SET_1, TINY, checkpoints, same_weights

from dasolus.agents import load
from dasolus.agents.dubh_solus.action_network import legal_rows
from dasolus.agents.networks import register_network
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.evaluation import evaluate
from dasolus.training import load_config, resume, train
from dasolus.training.algorithms.ppo import PPO
from dasolus.training.rollout import Timeline

SMALL = [*TINY, "workers=1", "game_options.turn_limit=4", "learner.stagger_steps=16", "learner.learning_rate=1e-3"]


def stops_left(observations):
    return dubh_solus_v0.OBSERVATION.read(observations, "stops_left")[:, 0]


def description(run):
    return json.loads((checkpoints(run)[-1] / "checkpoint.json").read_text())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train("dubh_solus_ppo", [*SMALL, "ppo.entropy=0.02"], tmp_path_factory.mktemp("set_2"))


def test_it_learns_to_beat_greedy_now_and_then_within_seconds(tmp_path):
    """An untrained network scores 0."""
    brief = ["workers=1", "total_steps=2e5", "learner.num_envs=128", "learner.minibatch_size=256"]
    run = train("dubh_solus_ppo", [*brief, "evaluation.against=[]"], tmp_path)
    assert evaluate(run, "greedy", games=200).matches[0].overall.score.mean > 0.25


def test_a_checkpoint_records_its_feature_set(run):
    assert description(run)["network"]["feature_set"] == 2


def test_its_agent_reads_set_2_under_any_options_and_meets_agents_of_set_1(run):
    agent, observations = load(run, game_options={"glas": True}), dubh_solus_v0.batch(2, glas=True).reset().observation
    assert torch.equal(agent.inputs(observations), torch.from_numpy(dubh_solus_v0.features_v2(observations)))
    assert evaluate(run, "pretrained", games=2).matches[0].overall.as_json()["games"] == 2


def test_it_resumes_exactly(run, tmp_path):
    shorter = train("dubh_solus_ppo", [*SMALL, "ppo.entropy=0.02", "total_steps=512"], tmp_path)
    assert same_weights(resume(shorter, ["total_steps=1024"]), run)


def test_a_users_network_is_given_set_2(tmp_path):
    class Linear(torch.nn.Linear):
        def forward(self, features):
            outputs = super().forward(features)
            return outputs[:, 1:], outputs[:, 0]

    register_network("linear", lambda game, _: Linear(game.num_features, game.num_actions + 1))
    run = train("dubh_solus_ppo", [*SMALL, "network.name=linear"], tmp_path)
    assert load(run).network.in_features == dubh_solus_v0.FEATURES_V2.size


def test_a_potential_shapes_a_run_of_set_2(run, tmp_path):
    shaping = ["ppo.entropy=0.02", "shaping.potential=test_dubh_solus_ppo:stops_left"]
    assert not same_weights(train("dubh_solus_ppo", [*SMALL, *shaping], tmp_path), run)


def test_weights_of_another_set_are_refused(run, tmp_path):
    with pytest.raises(InputError, match="reads feature set 2, and this run's network reads set 1"):
        train(SET_1, [*TINY, f"start_from={run}"], tmp_path / "new")


def test_by_turn_a_question_costs_nothing():
    """Seat 0 asks, seat 1 answers, seat 0 picks and lands, seat 1 moves, and seat 0's next move wins."""
    seats, turns = np.array([[0, 1, 0, 0, 1, 1, 0, 0]]).T, np.array([[0, 0, 0, 0, 0, 0, 1, 1]]).T
    done, values = np.arange(8)[:, None] == 7, np.zeros(8, np.float32)
    timeline = Timeline(seats, seats >= 0, values, np.float32(done[..., None] * [1, -1]), done)
    assert timeline._replace(turns=turns).gae(0.5, 1.0)[1].tolist() == [0.5, -1, 0.5, 0.5, -1, -1, 1, 1]
    assert timeline.gae(0.5, 1.0)[1].tolist() == [0.0625, -0.25, 0.125, 0.25, -0.5, -1, 0.5, 1]


def test_discounting_by_turn_changes_a_run(run, tmp_path):
    by_turn = train("dubh_solus_ppo", [*SMALL, "ppo.entropy=0.02", "learner.discount_by=turn"], tmp_path)
    assert not same_weights(by_turn, run)


def test_a_seats_turn_ends_with_its_landing_and_at_nothing_else():
    overrides = [*SMALL, "game_options.turn_limit=60", "learner.discount_by=turn"]
    learner = PPO(load_config("dubh_solus_ppo", overrides), False)
    rollout = learner.collector.collect(np.random.default_rng(0))
    timeline, seen = rollout.timeline, set()
    for seats, turns, actions in zip(
        timeline.seats.T, timeline.turns.T, rollout.actions.numpy().reshape(timeline.seats.shape).T, strict=True
    ):
        for own in (seats == 0, seats == 1):
            lands = (actions[own] >= 196) & (actions[own] < 252)
            assert np.diff(turns[own]).tolist() == lands[:-1].tolist()
            seen |= set(actions[own].tolist())
    assert seen & {272, 273}


def test_staggered_games_start_at_every_stage():
    def turns(steps):
        config = load_config("dubh_solus_ppo", ["workers=1", "learner.num_envs=32", f"learner.stagger_steps={steps}"])
        return dubh_solus_v0.OBSERVATION.read(PPO(config, False).collector.step.observation, "turn")

    assert not turns(0).any()
    assert np.histogram(turns(260), 4, (0, 120))[0].min() >= 4


@pytest.mark.parametrize(
    ("config", "override", "cause"),
    [
        ("das", "learner.discount_by=turn", "must be decision in Das"),
        ("das", "network.feature_set=2", "feature"),
        ("dubh_solus_sb3", "learner.discount_by=turn", "does not discount by turn"),
        ("dubh_solus_sb3", "learner.stagger_steps=5", "stagger_steps=0"),
        ("dubh_solus_pretrained", "learner.stagger_steps=5", "stagger_steps=0"),
        ("dubh_solus_pretrained", "network.feature_set=2", "feature_set 2"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(config, override, cause):
    with pytest.raises(InputError, match=cause):
        load_config(config, [override])


@pytest.mark.parametrize("options", [{}, {"glas": True, "spirits_ignore_cards": True, "return_on_capture": True}])
def test_blanking_a_field_is_refused_or_leaves_the_rows_of_the_legal_moves(options):
    games, player = dubh_solus_v0.batch(64, seed=0, **options), load("random", "dubh_solus")
    step, seen = games.reset(), []
    for _ in range(200):
        seen.append((step := games.step(player.act(step))).observation.copy())
    seen, accepted = np.concatenate(seen[::7]), []
    legal = legal_rows(torch.from_numpy(dubh_solus_v0.features_v2(seen)))[2]
    for field, span in dubh_solus_v0.OBSERVATION.items():
        try:
            load_config("dubh_solus_ppo", [f"network.blank=[{field}]"])
        except InputError as error:
            assert f"legal moves from {field}" in str(error)
            continue
        (blanked := seen.copy())[:, span] = 0
        assert torch.equal(legal_rows(torch.from_numpy(dubh_solus_v0.features_v2(blanked)))[2], legal), field
        accepted.append(field)
    assert {"answers", "possible_hands"} <= set(accepted)
