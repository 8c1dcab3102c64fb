"""The posterior over a hand, against replaying the game with each of the 56."""

import pickle
from math import comb, prod

import numpy as np
import pytest

from dasolus.agents import load
from dasolus.envs import InputError, Replay, dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import HANDS, OBSERVATION
from dasolus.evaluation import PosteriorTracker, posterior

OPTIONS = {"turn_limit": 6}
GREEDY = load("greedy")


def played(bright, dark, seed, options=OPTIONS):
    agents, actions = [load(each, "dubh_solus", seed, options) for each in (bright, dark)], []
    state = Replay(dubh_solus_v0.batch(1, **options).game, [], seed=seed).final_state
    for agent in agents:
        agent.reset(seed)
    while not state.over:
        actions.append(agents[state.player].act(state.observe(state.player)))
        state.apply(actions[-1])
    return Replay(state.game, actions, seed=seed)


def hands_of(replay):
    return [OBSERVATION.read(replay.final_state.observe(seat)["observation"], "hand").tolist() for seat in (0, 1)]


def brute_force(replay, seat, make_agent):
    """A hand's weight is its ways to be dealt, times the probability that the observer sees what it saw."""
    seen = [state.observe(1 - seat)["observation"] for state in replay.states()]
    weights, hands = np.zeros((len(seen), 56)), hands_of(replay)
    for row in np.flatnonzero(replay.game.allowed_hands[seat]):
        hands[seat], agent = HANDS[row].tolist(), make_agent()
        state, memory = Replay(replay.game, [], chance=hands).final_state, agent.initial_state()
        weight = weights[0, row] = prod(comb(13 - n, m) for n, m in zip(hands[1 - seat], hands[seat], strict=True))
        for step, action in enumerate(replay.actions, 1):
            if action not in state.legal_actions():
                break
            if state.player == seat:
                probs, memory = agent.probabilities(state.observe(seat), memory)
                weight *= probs[action]
            state.apply(action)
            if not np.array_equal(state.observe(1 - seat)["observation"], seen[step]):
                break
            weights[step, row] = weight
    return weights / weights.sum(axis=1, keepdims=True)


def leaning(view, count):
    """Leans towards high or low action ids, by its fire cards and by how many decisions it has made."""
    fire = OBSERVATION.read(view["observation"], "hand")[0]
    weights = view["action_mask"] * np.exp(np.sin(np.arange(275) * (1 + fire) + count))
    return weights / weights.sum()


class Counting:
    def initial_state(self):
        return np.zeros(1, int)

    def probabilities(self, view, state):
        return leaning(view, state[0]), state + 1


class CountingInside:
    """The same policy, with the memory in the object."""

    def reset(self, seed):
        self.count, self.random = 0, np.random.default_rng(seed)

    def probabilities(self, view):
        self.count += 1
        return leaning(view, self.count - 1)


class CountingAndActing(CountingInside):
    def act(self, view):
        return self.random.choice(275, p=self.probabilities(view))


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("options", [{}, {"deal": "even"}, {"glas": True}], ids=str)
@pytest.mark.parametrize(
    "name",
    ["random", "greedy+bluffer+curious", "pretrained", Counting()],
    ids=["random", "manners", "network", "state"],
)
def test_it_equals_replaying_the_game_with_every_hand(name, options, seat):
    options = OPTIONS | options
    replay, agent = played(name, name, 3 + seat, options), load(name, "dubh_solus", 0, options)
    found = posterior(replay, seat, name)
    assert found.shape == (len(replay) + 1, 56) and (found.samples, found.note) == (None, "exact")
    assert np.allclose(found, brute_force(replay, seat, lambda: agent), atol=1e-4)


def test_a_turned_piece_shows_brights_hand_on_darks_move():
    for seed in range(200):
        replay = played("random+silent", "trapper", seed, {"turn_limit": 25})
        if OBSERVATION.read(replay.final_state.observe(0)["observation"], "turned").any():
            assert np.allclose(
                posterior(replay, "bright", "random"), brute_force(replay, 0, lambda: load("random", "dubh_solus"))
            )
            return
    pytest.fail("no piece was turned")


@pytest.mark.parametrize("kind", [CountingInside, CountingAndActing])
def test_an_agent_that_keeps_its_memory_to_itself_has_a_history_for_each_hand(kind):
    replay, agent = played(Counting(), Counting(), 1, {"turn_limit": 3, "deal": "even"}), kind()
    found = posterior(replay, 1, agent, samples=2)
    assert found.samples is None and np.allclose(found, posterior(replay, 1, Counting()))
    assert vars(agent) == {}


def test_a_private_draw_at_the_start_of_a_game_is_averaged_over():
    class HonestOrFalse:
        def reset(self, seed):
            self.player = load("random+silent+" + ("honest", "always_false")[seed % 2], "dubh_solus")

        def probabilities(self, view):
            return self.player.probabilities(view)

    game = dubh_solus_v0.batch(1, deal="even").game
    found = posterior(Replay(game, [254, 273], seed=0), "dark", HonestOrFalse(), samples=100)
    assert found.samples == 100 and abs(found[2] - found[0]).sum() < 0.25


def test_an_agent_that_only_acts_is_sampled_within_its_budget_and_the_result_says_so():
    calls = []

    class Acting:
        batched = True

        def act(self, view):
            calls.append(len(view["action_mask"]))
            return GREEDY.act(view)

    replay = played("greedy", "greedy", 5, {"turn_limit": 3, "deal": "even"})
    exact, errors = posterior(replay, 0, "greedy"), []
    for samples in (4, 1000):
        calls.clear()
        found = posterior(replay, 0, Acting(), samples=samples)
        assert found.samples == pickle.loads(pickle.dumps(found[-1])).samples == samples and "samples" in found.note
        assert 0 < sum(calls) <= samples * 19 * 6
        errors.append(abs(found - exact).max())
    assert errors[1] < min(0.08, errors[0])


def test_an_agent_that_plans_a_whole_move_is_sampled_without_a_fault():
    class Planning:
        def reset(self, seed):
            self.random, self.landing = np.random.default_rng(seed), None

        def act(self, view):
            if self.landing is not None:
                action, self.landing = self.landing, None
                return action
            state = dubh_solus_v0.sample_state(view)
            state.apply(pick := int(self.random.choice(np.flatnonzero(view["action_mask"][:196]))))
            self.landing = state.legal_actions()[0]
            return pick

    replay = played(Planning(), "greedy", 2, {"turn_limit": 3, "deal": "even"})
    assert posterior(replay, 0, Planning(), samples=2)[-1, HANDS.tolist().index(hands_of(replay)[0])] > 0


def test_probabilities_that_are_not_played_are_not_believed():
    class Misstating:
        batched = True
        act = staticmethod(load("greedy+honest").act)
        probabilities = staticmethod(load("greedy+coin_flip").probabilities)

    with pytest.warns(UserWarning, match="the posterior is estimated"):
        assert posterior(played("greedy+curious", "greedy+honest", 0), 1, Misstating()).samples == 16


def test_a_file_a_forfeit_and_a_game_from_a_state(tmp_path):
    replay = played("greedy", "greedy", 0)
    whole = posterior(replay.save(tmp_path / "game.json"), "player_0", "greedy")
    forfeited = posterior(Replay(replay.game, [*replay.actions[:4], 273], forfeit=True), 0, "greedy")
    assert np.array_equal(forfeited, whole[[0, 1, 2, 3, 4, 4]])
    start = list(replay.states())[4]
    later = posterior(Replay(replay.game, replay.actions[4:], start=start), 0, "greedy")
    assert np.array_equal(later[0], dubh_solus_v0.belief(start.observe(1)))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda replay: posterior(replay, 0, "greedy"), r"step \d+: with no hand would agent 'greedy'"),
        (lambda replay: posterior(replay, 2, "random"), "a player must be"),
        (lambda replay: posterior(replay, 0, "search", samples=0), "samples must be"),
        (lambda replay: posterior(replay.actions, 0, "random"), "must be a Replay"),
        (lambda replay: posterior(Replay("das", []), 0, "random"), "a game of Das"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call(played("random", "random", 0))


def test_live_games_that_pause_and_restart_follow_their_replays():
    games, agent, random = (
        dubh_solus_v0.batch(4, turn_limit=2),
        load(Counting(), "dubh_solus"),
        np.random.default_rng(0),
    )
    step, observers, memory = games.reset(), np.array([0, 1, 0, 1]), agent.initial_state(8).reshape(2, 4, 1)
    tracker, finished = PosteriorTracker(Counting(), games.observe(observers)), 0
    records = [(games.clone_state(index), [], [tracker.probs[index]]) for index in range(4)]
    while finished < 8:
        active, places = random.random(4) < 0.8, (step.player.copy(), np.arange(4))
        actions, after = agent.act(step, memory[places])
        memory[places] = np.where(active[:, None], after, memory[places])
        step = games.step(actions, active)
        probs = tracker.step(actions, games.observe(observers))
        for index in np.flatnonzero(active):
            start, taken, rows = records[index]
            if step.done[index]:
                assert np.allclose(rows, posterior(Replay(games.game, taken, start=start), 1 - observers[index], agent))
                records[index], memory[:, index], finished = (
                    (games.clone_state(index), [], [probs[index]]),
                    0,
                    finished + 1,
                )
            else:
                taken.append(actions[index])
                rows.append(probs[index])


def test_a_live_game_that_contradicts_the_agent_goes_by_the_rules_and_a_skipped_step_is_refused():
    games = dubh_solus_v0.batch(2)
    step = games.reset()
    tracker = PosteriorTracker("greedy", games.observe(1))
    step = games.step(actions := np.array([252, GREEDY.act(step)[1]]))
    probs = tracker.step(actions, games.observe(1))
    assert tracker.contradicted.tolist() == [True, False]
    assert np.array_equal(probs[0], dubh_solus_v0.belief(games.observe(1))[0])
    games.step(actions := GREEDY.act(games.step(GREEDY.act(step))))
    with pytest.raises(InputError, match="does not lead to that observation"):
        tracker.step(actions, games.observe(1))
