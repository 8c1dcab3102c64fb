"""A searcher that is given a model of its opponent."""

import numpy as np
import pytest

from dasolus.agents import load
from dasolus.envs import InputError, Replay, dubh_solus_v0
from dasolus.evaluation import PosteriorTracker, evaluate
from dasolus.training import load_config


def play(reader, opponent, seat, options, size=12, model=None, **manners):
    """Yields, at each of the reader's decisions, its states and views, and a tracker that has seen every action."""
    games = dubh_solus_v0.batch(size, autoreset=False, illegal="raise", **options)
    players = [load(reader, **manners), load(opponent, "dubh_solus", 1, options)][:: 1 - 2 * seat]
    step, states = games.reset(), [player.initial_state(size) for player in players]
    tracker = PosteriorTracker(model or opponent, games.observe(seat), game_options=options)
    while not step.done.all():
        actions = np.zeros(size, int)
        for each, player in enumerate(players):
            own, states[each] = player.act(games.observe(each), states[each])
            rows = (step.player == each) & ~step.done
            actions[rows] = own[rows]
            if each == seat and rows.any():
                yield states[seat][rows], step.observation[rows], tracker.probs[rows]
        step = games.step(actions)
        tracker.step(actions, games.observe(seat))


class Counting:
    batched = True

    def initial_state(self):
        return np.zeros(1)

    def probabilities(self, view, state):
        fire = dubh_solus_v0.OBSERVATION.read(view["observation"], "hand")[:, :1]
        weights = view["action_mask"] * np.exp(np.sin(np.arange(275) * (1 + fire) + state))
        return weights / weights.sum(axis=1, keepdims=True), state + 1


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("manners", [{}, {"answers": "bluffer", "asks": "curious"}], ids=["plain", "manners"])
@pytest.mark.parametrize(
    ("opponent", "options"),
    [
        ("random", {"glas": True, "turn_limit": 20}),
        ("pretrained+honest", {"deal": "even", "turn_limit": 5}),
        (Counting(), {"turn_limit": 5}),
    ],
    ids=["random", "pretrained", "with a state"],
)
def test_from_its_own_observations_it_holds_the_exact_posterior(opponent, options, manners, seat):
    reader = load("search_fast", game_options=options, reads=opponent)
    for states, _, exact in play(reader, opponent, seat, options, **manners):
        assert not reader.is_refuted(states).any() and np.allclose(reader.belief(states), exact, atol=1e-4)


@pytest.mark.parametrize("model", ["greedy", "pretrained", "search_fast"])
def test_when_the_model_proves_wrong_it_goes_by_the_rules_alone(model):
    options = {"turn_limit": 15, "deal": "even"}
    reader = load("search_fast", game_options=options, reads=model, samples=48)
    states, seen, _ = list(play(reader, "random", 0, options, 4))[-1]
    assert reader.is_refuted(states).all() and np.allclose(reader.belief(states), dubh_solus_v0.belief(seen))


@pytest.mark.parametrize("method", ["belief", "is_refuted"])
def test_only_its_own_state_can_be_read(method):
    reader = load("search_fast+reads=greedy")
    action, state = reader.act(Replay(reader.game, [], seed=0).final_state.observe(0), reader.initial_state())
    read = getattr(reader, method)
    assert np.array_equal(read([state, state]), [read(state)] * 2)
    for wrong in ((action, state), None, state[:-5]):
        with pytest.raises(InputError, match="as initial_state gives them"):
            read(wrong)


def test_it_searches_with_the_hands_that_it_has_read():
    """Against an honest Dark whose answers it knows to be true, it moves as if the rules had made them so."""
    game = dubh_solus_v0.batch(1, questions_per_stop=10).game
    reader, truthful = load("search+reads=greedy+honest", game_options=game.all_option_values()), load("greedy+honest")
    same = differs = 0
    for seed in range(12):
        state = Replay(game, [], seed=seed).final_state
        reader.reset(seed)
        while (action := (truthful if state.player else reader).act(state.observe(state.player))) >= 252:
            state.apply(action)
        picks = []
        for name in ("search+credulous+silent", "search+silent"):
            other, view = load(name, seed=seed), state.observe(0)
            # Each decision has random draws of its own.
            picks.append(
                [other.act(view) for _ in range(1 + dubh_solus_v0.OBSERVATION.read(view["observation"], "asked"))][-1]
            )
        same, differs = same + (action == picks[0]), differs + (action != picks[1])
    assert same == 12 and differs >= 2


def test_a_model_that_keeps_its_memory_to_itself_makes_it_play_one_game_at_a_time():
    class Model:
        def reset(self, seed):
            self.player = load("greedy", seed=seed)

        def act(self, view):
            return self.player.act(view)

    reader = load("search_fast", reads=Model(), samples=1, game_options={"turn_limit": 2, "deal": "even"})
    assert reader.one_game_at_a_time and evaluate(reader, "greedy", games=4).matches[0].overall.as_json()["games"] == 4


def test_a_name_gives_the_model_all_that_follows():
    assert load("search+bluffer+reads=greedy+honest").name == "search+bluffer+reads=greedy+honest"
    assert load("search", reads="greedy").name == "search+reads=greedy"
    assert load("search+reads=greedy", answers="bluffer").name == "search+bluffer+reads=greedy"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("greedy+reads=greedy", "only a searcher"),
        ("search+wary+reads=greedy", "no listening modifier"),
        ("search+reads=", "takes one agent"),
        ("search+reads=xen", "plays das, not dubh_solus"),
        ("search+reads=nash", "too large to solve"),
    ],
)
def test_what_cannot_read_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        load(name)


def test_a_file_needs_consent_to_name_code_as_the_model(tmp_path):
    (path := tmp_path / "config.yaml").write_text("game: dubh_solus\nopponents: ['search+reads=mine:Model+honest']")
    with pytest.raises(InputError, match="runs code"):
        load_config(path)


def test_a_loaded_reader_takes_no_manner_of_listening_either():
    with pytest.raises(InputError, match="no listening modifier"):
        load(load("search+reads=greedy"), listens="credulous")
