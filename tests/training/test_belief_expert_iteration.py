"""`expert_iteration_2` learns to move, believe and talk, resumes exactly, and hands over to PPO."""

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from training_helpers import TINY, checkpoints, resumes_exactly

from dasolus.agents import load
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.envs.dubh_solus.cards import rows_of
from dasolus.evaluation import evaluate
from dasolus.training import load_config, read_metrics, train
from dasolus.training.algorithms import build_learner
from dasolus.training.algorithms.expert_iteration.talk import Decisions, TalkRecord, advantages_of
from dasolus.training.soap import Soap
from dasolus.training.worker_group import ALONE

CONFIG = "dubh_solus_pretrained_2"
SHORT = ["workers=1", "game_options.turn_limit=6", "evaluation.against=[]", "network.width=16"]


def test_short_games_are_learned_in_both_seats(tmp_path):
    sizes = ["learner.num_envs=32", "learner.rollout_steps=12", "learner.minibatch_size=256", "total_steps=70000"]
    run = train(CONFIG, [*SHORT, *sizes, "expert.drill_share=0.6"], tmp_path)
    rows = read_metrics(run)
    for name, share in (("regret", 0.5), ("ordering_loss", 0.99)):
        logged = [row[name] for row in rows if name in row]
        assert logged[-1] < share * logged[0], name
    games, network = dubh_solus_v0.batch(200, deal="even", turn_limit=6), load(run)
    step = games.reset()
    for _ in range(30):
        step = games.step(network.act(step))
    truth = np.arange(200), rows_of(games.hidden(step.player))
    by_rules, learned = dubh_solus_v0.belief(step.observation), network.predict_hand(step.observation)
    assert np.log(learned[truth]).mean() > np.log(by_rules[truth]).mean()
    for agent in (run, load("pretrained_2_search", checkpoint=run, depth=2, game_options={"turn_limit": 6})):
        match = evaluate(agent, "random", games=60).matches[0]
        assert min(match.in_seat(seat).score.mean for seat in range(2)) > 0.9


@pytest.mark.parametrize(
    ("stop_at", "workers", "optimiser"),
    [(3000, 1, "adam"), (8000, 1, "adam"), (8000, 2, "soap")],
    ids=["pretraining", "distillation", "soap"],
)
def test_a_resumed_run_ends_with_the_same_weights(stop_at, workers, optimiser, tmp_path):
    settings = [*SHORT, *TINY, f"workers={workers}", "total_steps=9000", "expert.drill_share=0.8"]
    settings += [f"expert.optimiser={optimiser}"]
    settings += ["learner.minibatch_size=1024", "checkpoints.every_steps=1000", "evaluation.against=[]"]
    assert resumes_exactly(CONFIG, settings, stop_at, tmp_path)


@pytest.mark.parametrize("overrides", [["game_options.stops=0"], ["network.belief_head=false"]], ids=str)
def test_it_trains_without_questions_or_without_a_belief_head(overrides, tmp_path):
    run = train(CONFIG, [*SHORT, *TINY, "expert.drill_share=0", *overrides], tmp_path)
    assert np.isfinite(read_metrics(run)[-1]["regret"])


def test_imitation_alone_teaches_the_policy(tmp_path):
    """At this weight the regret's own gradient is lost beside it."""
    sizes = ["learner={num_envs: 32, rollout_steps: 12, minibatch_size: 256}", "total_steps=12000"]
    settings = [*SHORT, *sizes, "expert={drill_share: 0, imitation: 1e4, critic_learning_rate: 0}"]
    regrets = [row["regret"] for row in read_metrics(train("dubh_solus_expert", settings, tmp_path / "with"))]
    plain = train("dubh_solus_expert", [*settings, "expert.imitation=0", "total_steps=1"], tmp_path / "without")
    assert regrets[-1] < regrets[0] / 2 and regrets[0] != read_metrics(plain)[0]["regret"]


@pytest.mark.parametrize(
    ("change", "others", "figure"),
    [
        ("final_temperature=1", "drill_share: 0", "policy_loss"),
        ("lopsided_temperature=1", "drill_share: 0", "policy_loss"),
        ("lopsided_temperature=1", "exploration: 0", "ordering_loss"),
        ("lopsided_temperature=1", "exploration: 0.1, critic_learning_rate: 0", "value_loss"),
        ("optimiser=adam", "", "value_loss"),
    ],
)
def test_each_setting_of_the_short_recipe_acts(change, others, figure):
    def second_update(*overrides):
        settings = [*SHORT, *TINY, "total_steps=20000", *[f"expert={{{others}}}"] * bool(others), *overrides]
        learner = build_learner(load_config("dubh_solus_expert", settings), False)
        return [learner.update() for _ in range(2)][-1][figure]

    assert second_update() == second_update() != second_update(f"expert.{change}")


def test_soap_fits_inputs_that_are_much_alike_far_sooner_than_adam():
    def loss_after(optimiser_type, **keywords):
        torch.manual_seed(0)
        inputs, layer = torch.randn(256, 1) + 0.05 * torch.randn(256, 16), torch.nn.Linear(16, 8)
        targets = inputs @ torch.randn(16, 8)
        optimiser = optimiser_type([{"params": list(layer.parameters())}], **keywords)
        for step in range(200):
            optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 200)
            optimiser.zero_grad()
            (loss := (layer(inputs) - targets).square().mean()).backward()
            optimiser.step()
        return loss.item()

    assert loss_after(Soap, workers=ALONE) < loss_after(torch.optim.Adam) / 100


def test_talk_is_paid_the_opponents_later_regret_less_its_own_within_its_game():
    observations = np.zeros((4, dubh_solus_v0.OBSERVATION.size), np.int16)
    observations[2:, dubh_solus_v0.OBSERVATION["question"]] = 1  # The last two are answers.
    made = Decisions(np.zeros(4, int), np.array([0, 1, 0, 1]), observations, None, None)
    # In the first game the mover's opponent errs. In the second the mover does, and then a new game begins.
    regrets, ended = np.array([[0.0, 0.1], [0.1, 0.9]]), np.array([[False, True], [False, False]])
    advantages = advantages_of(made, regrets, ended)
    assert advantages == pytest.approx(np.array([1, -1, -1, 1]) * 0.0975)


def test_a_question_that_spares_regret_comes_to_be_asked():
    learner, random = build_learner(load_config(CONFIG, [*SHORT, *TINY]), False), np.random.default_rng(0)
    learner.optimisers["talk"].param_groups[0]["lr"] = 0.02
    seen, games = dubh_solus_v0.batch(64).reset().observation, np.arange(64)
    offered = np.tile(np.isin(np.arange(23), [3, 7, 11, 22]), (64, 1))
    for _ in range(15):
        talker = TalkRecord(learner.acting, learner.network, random)
        is_useful = talker(games, seen, offered) == 252 + 7
        for loss, _ in talker.losses(0.05 * ~is_useful[None], np.ones((1, 64), bool), 2):
            learner.gradient_step(loss, learner.optimisers["talk"])
    assert is_useful.mean() > 0.8


def test_ppo_goes_on_from_the_shipped_network_and_leaves_its_critic_to_the_search(tmp_path):
    small = [each for each in TINY if not each.startswith("network")]
    run = train("dubh_solus_fine_tune", [*small, "workers=1", "learner.stagger_steps=40"], tmp_path)
    assert all(row["update_kl"] < 0.1 for row in read_metrics(run))
    before, after = (
        load("pretrained_2", "dubh_solus").network.state_dict(),
        load_file(checkpoints(run)[-1] / "weights.safetensors"),
    )
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], torch.from_numpy(after[name]))}
    assert {"embed", "talk_head", "belief_head", "value"} <= changed and "critic" not in changed
    assert (
        evaluate(load("pretrained_2_search", checkpoint=run, depth=1), "random", games=4).matches[0].overall.wins == 4
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["network.feature_set=2"], "feature_set: 3"),
        (["network.name=flat", "network.belief_head=false"], "feature_set: 3"),
        (["network.gru_size=8"], "takes no gru_size"),
        (["network.material_prior=1"], "material_prior"),
        (["learner.stagger_steps=5"], "staggers its games itself"),
        (["seats={dark: {}}"], "takes no seats"),
    ],
)
def test_what_cannot_act_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        load_config(CONFIG, overrides)


def test_a_magnet_is_refused(tmp_path):
    with pytest.raises(InputError, match="magnet_weight"):
        train(CONFIG, [*TINY, "workers=1", "total_steps=1", "ppo.magnet_weight=0.1"], tmp_path)
