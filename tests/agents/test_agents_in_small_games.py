"""Named agents, manners and what is inferred from their play, under a set-up, listed questions and a lie cost."""

import numpy as np
import pytest
from agent_helpers import YES, start, to_act

from dasolus.agents import load
from dasolus.agents.rosters import rosters
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.evaluation import PosteriorTracker, evaluate

HANDS, FIRE_2, EARTH_2 = dubh_solus_v0.HANDS.tolist(), 253, 263
ONE_EARTH, TWO_EARTH = [2, 1, 1, 1], [1, 1, 2, 1]
# Either side can lose its only piece, and must then pass.
DUEL = {
    "setup": {"bright": {"farmer": [24]}, "dark": {"farmer": [26]}},
    "deal": [ONE_EARTH, TWO_EARTH],
    "turn_limit": 2,
    "stops": [2, 1],
    "questions_per_stop": 1,
    "questions": [["fire", 2]],
    "lie_cost": 0.25,
}
# With one earth card Bright's farmer cannot pass Dark's two, and only the one on 24 can be picked.
HEMMED_IN = DUEL | {"setup": {"bright": {"farmer": [24, 40]}, "dark": {"genius": [39, 41]}}}
MANNERS = ["+honest+wary", "+always_false+curious", "+coin_flip+credulous", "+bluffer+contrary", "+ignoring+silent"]


def play(agent, opponent, options, games=12):
    """Play half of the games in each seat. Return the agent's last states."""
    batch = dubh_solus_v0.batch(games, seed=0, autoreset=False, illegal="raise", **options)
    step, seats = batch.reset(), np.arange(games) % 2
    own, opposing = agent.initial_state(games), opponent.initial_state(games)
    while not step.done.all():
        ours, own = agent.act(batch.observe(seats), own)
        theirs, opposing = opponent.act(batch.observe(1 - seats), opposing)
        step = batch.step(np.where(step.player == seats, ours, theirs))
    return own


@pytest.mark.parametrize("name", sorted(rosters("dubh_solus")["dubh_solus"].keys() - {"random"}))
def test_an_agent_plays_legally_with_one_piece_and_takes_a_win(name):
    play(load(name, "dubh_solus", 0, DUEL), load("random", "dubh_solus", 1, DUEL), DUEL)
    options = DUEL | {"setup": {"bright": {"farmer": [23]}, "dark": {"farmer": [9]}}, "turn_limit": 1}
    assert evaluate(name, "random", game="dubh_solus", games=8, game_options=options).matches[0].in_seat(0).wins == 4


@pytest.mark.parametrize("mover", ["search_fast", "pretrained_2"])
@pytest.mark.parametrize("manners", MANNERS)
def test_manners_ask_only_the_listed_questions(mover, manners):
    play(load(mover + manners, "dubh_solus", 0, DUEL), load("random+curious", "dubh_solus", 1, DUEL), DUEL)


def test_nash_takes_manners_of_talking_but_none_of_listening():
    play(load("nash+always_false+curious", "dubh_solus", 0, DUEL), load("nash+silent", "dubh_solus", 1, DUEL), DUEL)
    with pytest.raises(InputError, match="no listening modifier"):
        load("nash+wary", "dubh_solus", 0, DUEL)


def test_a_bluff_need_not_cover_a_kind_that_dark_cannot_have():
    def claims_fire(dark):
        options = DUEL | {"setup": {"bright": {"spirit": [24]}, "dark": {dark: [40]}}}
        state = start("dubh_solus", chance={"hands": [TWO_EARTH] * 2}, **options)
        state.apply(FIRE_2)
        return load("random+bluffer", "dubh_solus", 0, options).probabilities(to_act(state))[YES]

    assert (claims_fire("spirit"), claims_fire("farmer")) == (1, 0)


@pytest.mark.parametrize("form", ["name", "object", "object of the default game", "reader"])
def test_the_posterior_counts_only_the_listed_questions(form):
    """`random` asks with probability 1/2 where it has one piece to pick, and 1/3 where it has two."""
    state = start("dubh_solus", chance={"hands": [TWO_EARTH] * 2}, **HEMMED_IN)
    before, prior = state.observe(1), dubh_solus_v0.belief(state.observe(1))
    state.apply(FIRE_2)
    if form == "reader":
        reader = load("search_fast+reads=random", "dubh_solus", 0, HEMMED_IN)
        found = reader.belief(reader.act(state.observe(1), reader.initial_state())[1])
    else:
        agent = {"name": "random", "object": load("random", "dubh_solus", 0, HEMMED_IN)}.get(form)
        given = None if form == "object" else HEMMED_IN
        tracker = PosteriorTracker(agent or load("random", "dubh_solus"), before, game_options=given)
        [found] = tracker.step([FIRE_2], state.observe(1))
    odds = found / prior.clip(1e-9)
    assert odds[HANDS.index(ONE_EARTH)] / odds[HANDS.index(TWO_EARTH)] == pytest.approx(3 / 2)


def test_a_posterior_under_the_wrong_questions_names_the_options():
    state = start("dubh_solus")
    tracker = PosteriorTracker(load("random", "dubh_solus", 0, DUEL), state.observe(1))
    state.apply(EARTH_2)
    with pytest.raises(InputError, match="Give the game_options"):
        tracker.step([EARTH_2], state.observe(1))


def test_leaks_are_those_of_the_game_that_is_played():
    def leaks(agent):
        report = evaluate(agent, "greedy", game="dubh_solus", games=20, game_options=HEMMED_IN, honesty=True)
        return report.leaks[0][0].as_json()

    assert leaks(load("random", "dubh_solus")) == leaks("random")


@pytest.mark.parametrize("model", ["random", "pretrained_2", "nash"])
def test_a_true_model_is_never_refuted(model):
    opponent = load(model, "dubh_solus", 1, HEMMED_IN)
    for reader in (
        load("search_fast", "dubh_solus", 0, HEMMED_IN, reads=model),
        opponent.game.part("response_search")(opponent.game, 0, opponent),
    ):
        assert not reader.is_refuted(play(reader, opponent, HEMMED_IN)).any()
