"""A learner for each seat, and learners that only talk."""

import shutil

import numpy as np
import pytest
from training_helpers import PAST, TINY, checkpoints, untimed_metrics

from dasolus.agents import load
from dasolus.agents.rosters import digest_of
from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import OBSERVATION
from dasolus.evaluation import PosteriorTracker, compare, evaluate
from dasolus.training import Callback, exploit, load_config, read_metrics, resume, train, write_report

STEADY = [*TINY, "workers=1", "learner.learning_rate=1e-3", "ppo.entropy=0.02", "total_steps=2048"]
TALK = ["game_options.turn_limit=4", "learner.stagger_steps=0"]
ALONE = ["seats={}", "evaluation.against=[]"]
GREEDY = load("greedy")
EAGER = ["learner={}", "ppo={}", "learner={num_envs: 256, rollout_steps: 8, learning_rate: 2e-2}", "ppo.entropy=0"]


def weights(run, seat, checkpoint=-1):
    return (checkpoints(run)[checkpoint] / f"player_{seat}" / "weights.safetensors").read_bytes()


def first_layout(observations, actions, hidden):
    return 5.0 * (actions == 0)


def last_layout(observations, actions, hidden):
    return 5.0 * (actions == 119)


def lying(observations, actions, hidden):
    suit, more = np.divmod(OBSERVATION.read(observations, "question") - 1, 5)
    truth = OBSERVATION.read(observations, "hand")[np.arange(len(suit)), suit] > more
    return 3.0 * ((suit >= 0) & (truth != (actions == 273)))


class Remembering:
    """A mover that fails if it is given another game's or another seat's memory."""

    batched = True

    def initial_state(self):
        return np.full(5, -1)

    def act(self, view, state):
        now = np.column_stack([OBSERVATION.read(view["observation"], name) for name in ("hand", "seat")])
        assert ((state == now) | (state < 0) & (OBSERVATION.read(view["observation"], "turn")[:, None] <= 1)).all()
        return view["action_mask"].argmax(axis=1), now


class RememberingInside:
    def reset(self, seed):
        self.state = Remembering().initial_state()[None]

    def act(self, view):
        actions, self.state = Remembering().act({key: each[None] for key, each in view.items()}, self.state)
        return actions[0]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    own = "seats={host: {reward_bonus: 'test_seats:first_layout'}, player_1: {network: {width: 32, gru_size: 4}}}"
    quick = [*EAGER, "total_steps=1e5"]
    overrides = [*TINY, *quick, own, "seats.guest.reward_bonus=test_seats:last_layout", "evaluation.every_steps=1e6"]
    return train("das_simple", [*overrides, "checkpoints.every_steps=5e4"], tmp_path_factory.mktemp("pair"))


def test_each_seat_learns_from_its_own_rewards_with_its_own_network_and_they_load_as_one_agent(pair):
    agent, games = load(pair), das_v0.batch(50, patrons=False)
    step = games.reset()
    hosts, state = agent.act(step, agent.initial_state(50))
    guests, _ = agent.act(games.step(hosts), state)
    assert (hosts == 0).mean() > 0.9 and (guests == 119).mean() > 0.9
    host, guest = (load(checkpoints(pair)[-1] / f"player_{seat}").settings for seat in range(2))
    assert (host.width, host.gru_size, guest.width, guest.gru_size) == (8, 0, 32, 4)
    assert {"host/policy_loss", "guest/policy_loss", "exploitability"} <= read_metrics(pair)[-1].keys()


def test_a_seat_learns_to_answer_the_other_which_stays_as_it_is_when_frozen(pair, tmp_path):
    quick = [*EAGER, "total_steps=6e4"]
    frozen = [
        f"seats.host={{start_from: '{pair}', frozen: 'true'}}",
        "evaluation.every_steps=1e6",
        "checkpoints.every_steps=3e4",
    ]
    run = train("das_simple", [*TINY, *quick, *frozen], tmp_path)
    assert weights(run, 0) == weights(pair, 0) and weights(run, 1) != weights(run, 1, 0)
    assert evaluate(run, load(pair), games=200).matches[0].in_seat(1).score.mean > 0.9


def test_comparisons_and_reports_take_such_runs(pair, tmp_path):
    copy = shutil.copytree(pair, tmp_path / "copy")
    assert str(copy) in compare([pair, copy], "nash", games=4).sentence
    write_report([pair], tmp_path / "report", games=4)
    assert (tmp_path / "report" / "report.json").exists()


@pytest.mark.parametrize(
    "setup",
    [
        ["das", "seats={guest: {network: {gru_size: 4}}}", "opponents=self,past,xen", PAST, "ppo.magnet_weight=0.1"],
        ["das_rnad", "seats={host: {rnad: {eta: 0.1}}}"],
        ["dubh_solus_talk", *TALK, "opponents=self,past", PAST, "seats.dark.network.gru_size=4"],
        ["dubh_solus_talk", *TALK, "moves_by=test_seats:Remembering"],
        ["dubh_solus_talk", *TALK, "workers=2"],
    ],
    ids=["das", "rnad", "talk", "a mover with a state", "two workers"],
)
def test_it_resumes_exactly(setup, tmp_path):
    steady = [each for each in STEADY if not (setup[0] == "das_rnad" and each.startswith("ppo."))]
    whole, shorter = (
        train(setup[0], [*steady, *setup[1:], f"total_steps={steps}"], tmp_path / str(steps)) for steps in (2048, 1024)
    )
    resume(shorter, ["total_steps=2048"], trust_code=True)
    assert all(weights(whole, seat) == weights(shorter, seat) for seat in range(2))
    assert untimed_metrics(whole)[-1] == untimed_metrics(shorter)[-1]


def test_each_plays_the_others_latest_weights_until_a_callback_changes_the_opponents(tmp_path):
    class Watching(Callback):
        def on_update(self, run, metrics):
            host, guest = run.learner.learners.values()
            met = guest.pool.agents[0].network.state_dict()
            assert all(each.equal(met[name]) for name, each in host.network.state_dict().items())
            run.set_opponents("xen")
            assert host.pool.opponents == guest.pool.opponents == run.opponents == {"xen": 1}

    assert read_metrics(train("das", [*STEADY, "seats.host={}"], tmp_path, callbacks=Watching()))[-1]["steps"] == 2048


@pytest.fixture(scope="module")
def liar(tmp_path_factory):
    dark = ["seat=1", "opponents=greedy+curious", "moves_by=greedy", "reward_bonus=test_seats:lying", "total_steps=6e4"]
    return train(
        "dubh_solus_talk",
        [*TALK, *ALONE, *dark, "learner.rollout_steps=16", "learner.minibatch_size=256"],
        tmp_path_factory.mktemp("liar"),
    )


def test_a_learner_that_only_talks_learns_its_answers_and_leaves_the_moves_to_its_mover(liar):
    assert evaluate(liar, "greedy+curious", games=40, honesty=True).honesty[0][1].lie_rate.mean > 0.8
    games, agent = dubh_solus_v0.batch(32, deal="even", stops=0), load(liar)
    step = games.reset()
    for _ in range(12):
        assert np.allclose(agent.probabilities(step), GREEDY.probabilities(step))
        step = games.step(agent.act(step))


def test_it_plays_the_probabilities_that_it_states_and_can_take_another_mover(liar):
    agent, games = load(liar, moves_by="pretrained"), dubh_solus_v0.batch(1, deal="even")
    games.reset()
    games.step([254])
    step = games.step([273])
    view = {"observation": step.observation.repeat(4000, 0), "action_mask": step.action_mask.repeat(4000, 0)}
    assert abs(np.bincount(agent.act(view), minlength=275) / 4000 - agent.probabilities(step)[0]).max() < 0.03


@pytest.mark.parametrize(("choice", "manner"), [(272, "contrary"), (273, "credulous"), (274, "ignoring")])
def test_what_the_network_believes_is_what_its_mover_is_shown(liar, choice, manner):
    shown, games = [], dubh_solus_v0.batch(1, deal="even")

    def mover(view):
        shown.append(OBSERVATION.read(view["observation"], "possible_hands")[1] == 1)
        return view["action_mask"].argmax()

    agent = load(liar, moves_by=mover)
    agent.network.listening.bias.data[choice - 272] = 1e4
    games.reset()
    games.step([254])
    agent.act(step := games.step([273]))  # Dark says that it has three fire cards.
    load(mover, "dubh_solus", listens=manner).act(step)
    fire = set(dubh_solus_v0.HANDS[shown[0], 0].tolist())
    assert fire == {"contrary": {2}, "credulous": {3, 4, 5}, "ignoring": {2, 3, 4, 5}}[manner]
    assert np.array_equal(*shown)


def test_a_mover_that_keeps_its_memory_to_itself_has_a_copy_for_each_seat_of_each_game_and_needs_consent(tmp_path):
    run = train(
        "dubh_solus_talk",
        [*STEADY, *TALK, "moves_by=test_seats:RememberingInside", "opponents=self,past", PAST],
        tmp_path,
    )
    with pytest.raises(InputError, match="runs code"):
        load(run)
    assert load(run, trust_code=True).one_game_at_a_time and not load(run, moves_by="greedy").one_game_at_a_time


@pytest.mark.parametrize(
    ("config", "overrides", "cause"),
    [
        ("das", ["seats.dark={}"], "unknown seat 'dark'"),
        ("das", ["seats.host.seed=1"], "cannot have its own seed"),
        ("das", ["seats.host.learner.num_envs=8"], "its own learner.num_envs"),
        ("das", ["seats.host.learner.gama=1"], "seats.host.*Did you mean 'gamma'"),
        ("das", ["seats.host.learner.belief_weight=1"], "seats.host.learner.belief_weight cannot act"),
        ("das", ["seats.host.frozen=true"], "needs start_from"),
        ("das", ["seats.host={frozen: true, start_from: pretrained, ppo: {clip: 1}}"], "its ppo cannot act"),
        ("das", ["start_from=pretrained", "seats={host: {frozen: true}, guest: {frozen: true}}"], "both are frozen"),
        ("das", ["seats.host={}", "seat=0"], "remove seat"),
        ("dubh_solus_pretrained", ["seats.dark={}"], "takes no seats"),
        ("das", ["moves_by=random"], "needs a game with questions"),
        ("dubh_solus_sb3", ["moves_by=greedy"], "does not take moves_by"),
        ("dubh_solus_talk", ["moves_by=null"], "cannot move"),
        ("dubh_solus_talk", ["moves_by=nobody"], "unknown agent"),
    ],
)
def test_what_cannot_act_is_refused(config, overrides, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        train(config, [*TINY, *overrides], tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_seats_code_in_a_file_needs_consent(tmp_path):
    for key in ("moves_by: ", "reward_bonus: ", "network:\n      name: "):
        (path := tmp_path / "config.yaml").write_text(f"game: dubh_solus\nseats:\n  dark:\n    {key}mine:thing")
        with pytest.raises(InputError, match="runs code"):
            load_config(path)


def test_a_mover_that_leads_back_to_its_own_run_is_refused(liar, tmp_path):
    description = checkpoints(run := shutil.copytree(liar, tmp_path / "run"))[-1] / "checkpoint.json"
    description.write_text(description.read_text().replace('"greedy"', f'"{run}"'))
    with pytest.raises(InputError, match="leads back to it"):
        load(run)


def test_a_mover_that_reads_its_opponent_is_shown_the_true_view(liar):
    agent, dark = load(liar, moves_by="search_fast+reads=greedy+honest"), load("greedy+honest")
    games = dubh_solus_v0.batch(16, autoreset=False, illegal="raise", deal="even", turn_limit=4)
    step, state = games.reset(), agent.initial_state(16)
    tracker = PosteriorTracker(dark, games.observe(0))
    while not step.done.all():
        actions, state = agent.act(games.observe(0), state)
        if (rows := (step.player == 0) & ~step.done).any():
            assert np.allclose(agent.mover.belief(state[rows]), tracker.probs[rows])
        step = games.step(actions := np.where(step.player, dark.act(step), actions))
        tracker.step(actions, games.observe(0))


def test_an_agent_is_another_once_the_run_that_it_names_has_changed(liar, tmp_path):
    named, naming = shutil.copytree(liar, tmp_path / "named"), shutil.copytree(liar, tmp_path / "naming")
    description = checkpoints(naming)[-1] / "checkpoint.json"
    description.write_text(description.read_text().replace('"greedy"', f'"{named}"'))
    before = digest_of(naming), digest_of(f"search+reads={named}")
    resume(named, ["total_steps=7e4"], trust_code=True)
    assert digest_of(naming) != before[0] and digest_of(f"search+reads={named}") != before[1]


def test_a_responder_says_why_it_cannot_start_from_such_runs(pair, liar, tmp_path):
    for run, cause in ((pair, "a network for each seat"), (liar, "only talks")):
        with pytest.raises(InputError, match=cause):
            exploit(run, out=tmp_path, start_from=run)


def test_the_answers_of_a_recurrent_talker_are_exact_whoever_moves(tmp_path):
    run = train(
        "dubh_solus_talk", [*STEADY, *TALK, *ALONE, "network.gru_size=4", "learner.learning_rate=0.05"], tmp_path
    )
    settings = {"games": 4, "honesty": True, "leak_games": 0}
    few, many = (evaluate(run, samples=samples, **settings).honesty[0][1].bits_revealed for samples in (1, 5))
    assert few == many and few.mean > 0


class CountingAnswers:
    batched = True

    def initial_state(self):
        return np.array([-1])

    def act(self, view, state):
        given = OBSERVATION.read(view["observation"], "answers")[:, 0].sum(axis=(1, 2, 3))
        assert ((state[:, 0] < 0) | (state[:, 0] == given)).all()
        is_answer = OBSERVATION.read(view["observation"], "question") > 0
        return view["action_mask"].argmax(axis=1), (given + is_answer)[:, None]


def test_expert_iteration_shows_an_opponent_with_a_state_the_talk_that_it_makes_for_it(tmp_path):
    small = ["learner.num_envs=8", "learner.rollout_steps=8", "total_steps=600", "evaluation.against=[]"]
    opponent = ["opponents=test_seats:CountingAnswers", "game_options.turn_limit=4"]
    assert read_metrics(train("dubh_solus_pretrained", [*small, *opponent], tmp_path))[-1]["steps"] >= 600
