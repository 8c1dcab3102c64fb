"""`pretrained_2`: its belief, its talk, its critic and its searches."""

import threading
from importlib.resources import files

import numpy as np
import pytest
from agent_helpers import ASK, start, to_act

from dasolus.agents import load
from dasolus.agents.dubh_solus.response_search import ResponseSearch
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.envs.dubh_solus.cards import rows_of
from dasolus.envs.registry import make_game
from dasolus.evaluation import evaluate, exploitability
from dasolus.training import train
from dasolus.training.algorithms.expert_iteration.expert import play_itself

EVEN = {"deal": "even"}
NO = ASK + 20


def after_self_play(steps, games=100):
    agent, batch = load("pretrained_2", "dubh_solus"), dubh_solus_v0.batch(games, seed=4, **EVEN)
    step = batch.reset()
    for _ in range(steps):
        step = batch.step(agent.act(step))
    return agent, batch, step


def test_the_weights_still_fit_the_features():
    assert exploitability(load("pretrained_2", "das")) < 0.007
    assert exploitability(load("pretrained_2", "das"), {"tribe": "life"}) < 0.03
    match = evaluate("pretrained_2", "pretrained", game="dubh_solus", games=100, game_options=EVEN).matches[0]
    assert match.overall.score.low > 0.5


def test_its_belief_reads_more_than_the_rules_show():
    agent, batch, step = after_self_play(45)
    hands, rows = rows_of(batch.hidden(step.player)), np.arange(len(batch))
    by_rules, learned = dubh_solus_v0.belief(step.observation), agent.predict_hand(step.observation)
    assert np.log(learned[rows, hands]).mean() > np.log(by_rules[rows, hands]).mean() + 0.1
    assert not learned[by_rules == 0].any()


def test_what_it_knows_of_the_opposing_hand_changes_its_moves():
    agent, _, step = after_self_play(30)
    before = agent.probabilities(step)[:, :ASK]
    possible = dubh_solus_v0.OBSERVATION.read(step.observation, "possible_hands")
    # By now it has mostly guessed the true hand, so it is shown the one that it least expects.
    possible[:, 1] = np.eye(56)[np.where(possible[:, 1], agent.predict_hand(step.observation), 2).argmin(axis=1)]
    assert np.abs(agent.probabilities(step)[:, :ASK] - before).sum(axis=1).max() > 0.5


def test_the_search_talks_as_its_network_does_under_any_manner_of_answering():
    network, state = load("pretrained_2", "dubh_solus"), start("dubh_solus")
    wanted = network.probabilities(to_act(state))
    views = {key: np.tile(value, (1500, 1)) for key, value in to_act(state).items()}
    for name in ("pretrained_2_search", "pretrained_2_search+honest"):
        asked = np.bincount(load(name, depth=1, moves=2).act(views), minlength=275) / 1500
        assert asked[ASK:NO] == pytest.approx(wanted[ASK:NO], abs=0.05)
    state.apply(ASK + 2)
    yes = load("pretrained_2_search").prob_of_yes(to_act(state)["observation"][None])
    assert yes == pytest.approx(network.probabilities(to_act(state))[NO + 1], abs=1e-5)


@pytest.mark.parametrize("steps", [40, 41])
def test_the_search_keeps_to_a_narrower_mask_and_does_not_depend_on_its_batch(steps):
    _, _, step = after_self_play(steps, 12)
    masks = step.action_mask * ((np.cumsum(step.action_mask, axis=1) % 3 == 1) | (np.arange(275) >= NO))
    searcher, keys = load("pretrained_2_search", depth=2), np.arange(12, dtype=np.uint64)
    actions = searcher.choose(step.observation, masks, keys)
    assert masks[np.arange(12), actions].all()
    assert np.array_equal(
        searcher.choose(step.observation[::-1].copy(), masks[::-1].copy(), keys[::-1].copy())[::-1], actions
    )


def test_the_search_tells_lost_positions_apart_by_their_material():
    state = dubh_solus_v0.position(
        bright={"spirit": [27]},
        dark={"spirit": [0, 0, 1, 1, 3, 3], "genius": [4, 4, 5, 5, 6, 6], "farmer": [26]},
        hands=[[1, 2, 1, 1]] * 2,
        turns_played=59,
    )
    view, keys, spreads = {key: each[None] for key, each in to_act(state).items()}, np.zeros(1, np.uint64), []
    for weight in (0, 0.3):
        searcher = load("pretrained_2_search", lead_weight=weight)
        seen = searcher.encode(view["observation"])
        before, after = (
            searcher.best_moves(seen, view["action_mask"], keys, searcher.hands_to_draw(seen), depth)[0]
            for depth in (0, 1)
        )
        logits = {(move["target"], move["convert"]): move["value"] for move in before[before["action"] == 27]}
        spreads.append(np.ptp([move["value"] - logits[move["target"], 0] for move in after[after["action"] == 27]]))
    assert spreads[1] > 3 * spreads[0] > 0


def test_each_search_refuses_the_other_generations_network():
    for name, folder in (("pretrained_search", "dubh_solus_2"), ("pretrained_2_search", "dubh_solus")):
        with pytest.raises(InputError, match="no critic to search with"):
            load(name, checkpoint=files("dasolus.agents.pretrained") / folder)


def test_a_network_whose_critic_was_never_trained_cannot_guide_the_search(tmp_path):
    tiny = ["start_from=null", "workers=1", "total_steps=1", "learner.num_envs=2", "evaluation.against=[]"]
    with pytest.raises(InputError, match="no critic to search with"):
        load("pretrained_2_search", checkpoint=train("dubh_solus_fine_tune", tiny, tmp_path))


def test_the_incremental_critic_equals_the_trained_one():
    critic, games = load("pretrained_2", "dubh_solus").network.critic, make_game("dubh_solus").blank(3)
    turns, _ = play_itself(critic.compiled(), games, 0.05, np.arange(3, dtype=np.uint64))
    values = critic(turns.inputs.ravel()).detach().numpy()
    assert values.std() > 0.1
    assert turns.values.ravel() == pytest.approx(values, abs=1e-3)
    # The sums are linear in the rows, so the hand-written gradient must give them back.
    squares = critic.requires_grad_().sum_rows(turns.inputs.ravel()).square().sum()
    squares.backward()
    assert (critic.rows.grad * critic.rows).sum().item() == pytest.approx(2 * squares.item(), rel=1e-3)


class Spy:
    """It plays at random, and cannot be copied."""

    batched = True

    def __init__(self):
        self.lock, self.turns = threading.Lock(), set()

    def probabilities(self, view):
        self.turns |= set(dubh_solus_v0.OBSERVATION.read(view["observation"], "turn").ravel().tolist())
        return view["action_mask"] / view["action_mask"].sum(axis=-1, keepdims=True)


def test_the_response_search_asks_its_target_for_the_replies_to_moves_not_yet_made():
    spy, view = Spy(), to_act(start("dubh_solus"))
    view["action_mask"][ASK:] = 0
    ResponseSearch(load("pretrained_2_search"), load(spy, "dubh_solus"), 0).act(view)
    assert spy.turns == {1}


@pytest.mark.parametrize("remembers", [False, True])
def test_the_response_search_plays_whole_games_against_a_target_with_or_without_a_memory(remembers, tmp_path):
    options, target = EVEN | {"turn_limit": 8}, "greedy"
    if remembers:
        tiny = ["workers=1", "total_steps=1", "learner.num_envs=4", "evaluation.against=[]"]
        target = train("dubh_solus_gru", tiny, tmp_path)
    model = load(target, "dubh_solus", game_options=options)
    responder = ResponseSearch(load("pretrained_2_search", game_options=options), model, 0)
    assert evaluate(responder, target, games=20, game_options=options).matches[0].overall.score.mean > 0.6
