"""What a player is offered and told agrees with the rules."""

import re

import numpy as np
import pytest
from play_helpers import offered, scripted

from dasolus.agents import load
from dasolus.envs import das_v0, dubh_solus_v0
from dasolus.envs.dubh_solus.record import ANSWER_YES, ASK, CONVERT, FARMER, LAND, PASS
from dasolus.envs.dubh_solus.text.guide import DubhSolusGuide
from dasolus.play.session import Session

HANDS = [[2, 1, 1, 1], [2, 1, 1, 1]]
MIRROR = dubh_solus_v0.MIRROR


def told(state, seat, *actions):
    guide, lines = DubhSolusGuide(state.game, seat), []
    for action in actions:
        before = state.observe(seat)
        state.apply(action)
        lines += guide.narrate(before, int(action), state.observe(seat))
    return lines


def test_the_moves_on_offer_are_exactly_the_legal_ones():
    env, agent = dubh_solus_v0.env(turn_limit=25), load("greedy+curious", "dubh_solus")
    env.reset(seed=3)
    state = env.clone_state()
    while not state.over:
        view, guide = state.observe(state.player), DubhSolusGuide(state.game, state.player)
        if not dubh_solus_v0.OBSERVATION.read(view["observation"], "picked_kind"):
            legal = [[action] for action in state.legal_actions() if action >= ASK]
            for pick in (action for action in state.legal_actions() if action < LAND):
                picked = state.clone()
                picked.apply(pick)
                legal += [[pick, landing] for landing in picked.legal_actions()]
            assert sorted(offered(guide.choices(view))) == sorted(map(list, guide.legal_moves(view))) == sorted(legal)
        state.apply(agent.act(view))


@pytest.mark.parametrize(
    ("deal", "words"),
    [
        ("even", "Each side holds at least two fire cards, and lacks at least one suit."),
        (
            {"bright": "deck", "dark": [[5, 0, 0, 0], [2, 1, 1, 1]]},
            "Bright holds any hand. Dark holds 2/1/1/1 or 5/0/0/0",
        ),
    ],
)
def test_a_limited_deal_is_explained_at_the_start_and_narrows_what_is_worth_asking(deal, words):
    session = Session(load("greedy", game_options={"deal": deal}), 0, 1, 1)
    assert "deal" in session.lessons and words in session.guide.lessons["deal"].text
    fire = session.guide.choices(session.view)["asking"]["suits"][0]["possible"]
    assert fire == ("2, 3, 4 or 5" if deal == "even" else "2 or 5")
    assert session.replay().game.options == dubh_solus_v0.env(deal=deal).game.options
    assert "deal" not in Session(load("greedy"), 0, 1, 1).guide.lessons


def test_a_landing_is_described_before_and_after():
    state = dubh_solus_v0.position(
        bright={"farmer": [8], "spirit": [30]},
        dark={"farmer": [7], "genius": [22], "spirit": [40, 40]},
        hands=HANDS,
        waiting={"bright": ["sailor", ("genius", 7)]},
    )
    choices = DubhSolusGuide(state.game, 0).choices(state.observe(0))
    farmer = next(piece for piece in choices["pieces"] if piece["kind"] == "farmer")
    assert {landing["triangle"]: landing["effects"] for landing in farmer["landings"]} == {
        0: ["brings back a waiting piece"],
        7: ["captures a farmer"],
    }
    assert choices["kinds"]["farmer"]["obstacles"] == {
        22: "A farmer cannot capture a genius.",
        40: "Nothing can land on an opposing block.",
    }
    assert told(state.clone(), 1, FARMER * 49 + 8, LAND + 7) == [
        "Bright moved a farmer from 7 to 8 and captured a farmer."
    ]
    assert told(state, 0, FARMER * 49 + 8, CONVERT) == [
        "You moved a farmer from 8 to 0 and converted the farmer into a spirit.",
        "Your waiting sailor came back on 29.",
    ]


@pytest.mark.parametrize("glas", [False, True])
def test_what_is_said_of_a_landing_and_in_the_log_is_what_happens(glas):
    def tally(state, seat):
        pieces = dubh_solus_v0.OBSERVATION.read(state.observe(seat)["observation"], "pieces")[0]
        return pieces[:, :21].any(axis=0).sum(), set(np.flatnonzero(pieces.max(axis=0) >= 2).tolist())

    env, random, met = dubh_solus_v0.env(stops=0, glas=glas), np.random.default_rng(0), set()
    env.reset(seed=0)
    state = env.clone_state()
    while not state.over:
        seat = state.player
        pieces = DubhSolusGuide(state.game, seat).choices(state.observe(seat))["pieces"]
        landings = [landing for piece in pieces for landing in piece["landings"]]
        # Those that depend on converting are rare, and the rest take turns.
        landing = max(landings, key=lambda each: random.random() + ("converts" in "".join(each["effects"])))
        converts = bool(landing["converting"]) and random.random() < 0.5
        holding, failing = (" only if it converts", " unless it converts")[:: 1 if converts else -1]
        said = {effect.removesuffix(holding) for effect in landing["effects"] if not effect.endswith(failing)}
        star, blocks = tally(state, seat)
        log = " ".join(told(state, seat, *landing["converting" if converts else "move"]))
        new_star, new_blocks = tally(state, seat)
        assert ("makes a block" in said, "breaks up your block" in said) == (
            bool(new_blocks - blocks),
            bool(blocks - new_blocks),
        )
        assert set(map(int, re.findall(r"Your pieces on (\d+) are now a block", log))) == new_blocks - blocks
        assert set(map(int, re.findall(r"Your block on (\d+) is broken", log))) == blocks - new_blocks
        if "turned" not in log:
            assert ("takes a star triangle" in said) - ("gives up a star triangle" in said) == new_star - star
        met |= set(landing["effects"])
    assert {"makes a block unless it converts", "gives up a star triangle", "takes a star triangle"} <= met


@pytest.mark.parametrize(
    ("dark", "where"),
    [([1], ", on 0."), ([0, 1], ", on 2."), ([*range(7)], ", and waits in line, since Dark holds the whole heptagon.")],
)
def test_the_log_says_where_a_recaptured_piece_went(dark, where):
    state = dubh_solus_v0.position(bright={"farmer": [8]}, dark={"spirit": dark}, turned={"farmer": [7]}, hands=HANDS)
    assert told(state.clone(), 0, FARMER * 49 + 8, LAND + 7)[1:] == [f"The turned farmer is Bright's again{where}"]
    mirrored = re.sub(r"\d", lambda number: str(MIRROR[int(number[0])]), where)
    assert told(state, 1, FARMER * 49 + 8, LAND + 7)[1:] == [f"The turned farmer is Bright's again{mirrored}"]


def test_a_return_to_the_triangle_just_left_is_told():
    state = dubh_solus_v0.position(
        bright={"spirit": [27]}, dark={"spirit": [42]}, hands=HANDS, waiting={"bright": ["spirit"]}
    )
    assert told(state, 0, 27, LAND + 2)[1:] == ["Your waiting spirit came back on 27."]


def test_turning_passing_and_loss_are_told_and_taught():
    state = dubh_solus_v0.position(
        bright={"farmer": [21]},
        dark={"spirit": [22, 47]},
        hands=HANDS,
        waiting={"bright": [("sailor", 1)]},
        to_move="dark",
    )
    guide = DubhSolusGuide(state.game, 0)
    assert not {"turning", "pass"} & set(guide.due(state.observe(0)))
    assert told(state, 0, MIRROR[47], LAND + MIRROR[48])[1:] == [
        "Your farmer on 21 was alone and stuck, and turned to Dark."
    ]
    assert {"turning", "pass"} <= set(guide.due(state.observe(0)))
    assert guide.choices(state.observe(0))["pass"] == [PASS]
    assert told(state, 0, PASS) == ["You passed.", "Your waiting sailor ran out of time, and is lost for good."]


def test_a_lie_is_named_only_to_the_liar():
    env = dubh_solus_v0.env()
    env.reset(seed=0, options={"hands": [[2, 1, 1, 1], [1, 2, 1, 1]]})
    five_fire = ASK + 4, ANSWER_YES
    assert told(env.clone_state(), 1, *five_fire)[-1] == "You said yes, a lie."
    assert told(env.clone_state(), 0, *five_fire)[-1] == "Dark said yes."


def test_a_lie_is_announced_once_a_move_proves_it():
    state = dubh_solus_v0.position(bright={"spirit": [27]}, dark={"farmer": [41]}, hands=[HANDS[0], [2, 2, 0, 1]])
    assert not any("lie" in line for line in told(state, 0, ASK + 5 * FARMER, ANSWER_YES, 27, LAND + 2))
    # Only a free farmer crosses the whole board.
    lines = told(state, 0, FARMER * 49 + MIRROR[41], LAND + MIRROR[28])
    assert lines[-1].startswith("Dark's yes to at least 1 earth card was a lie")


def test_lessons_follow_the_options():
    glas = DubhSolusGuide(dubh_solus_v0.env(glas=True).game, 1).lessons
    assert "turning" not in glas and glas["truth"].title == "Answers are true"
    silent = DubhSolusGuide(dubh_solus_v0.env(stops=0, turn_limit=9).game, 0).lessons
    assert not {"questions", "truth"} & set(silent) and "9 turns" in silent["goal"].text


@pytest.mark.parametrize("seat", [0, 1])
def test_a_game_of_a_match_is_told_from_the_guests_left_and_reviewed(seat):
    layouts = das_v0.LAYOUTS.tolist()
    own, opposing = layouts.index([3, 5, 4, 1, 2]), layouts.index([1, 3, 5, 4, 2])
    options = {"patrons": False, "series": "match", "tribe": "blood"}
    session = Session(load(scripted(opposing, 0), "das", game_options=options), seat, 0, 0)
    assert session.guide.review(session.view) is None and "price" not in session.lessons
    if seat:
        session.let_opponent_play()
    session.play((own,))
    if not seat:
        session.let_opponent_play()
    from_own_left = [
        "Your 3 on Life meets the 2 on Tears: you score 2. Winning with a 3 scores one more in this tribe.",
        "Your 5 on Blood meets the 4 on Death: you score 1.",
        "Your 4 on Gold meets the 5 on Gold: your opponent scores 1.",
        "Your 1 on Death meets the 3 on Blood: your opponent scores 2. Winning with a 3 scores one more in this tribe.",
        "Your 2 on Tears meets the 1 on Life: you score 1.",
    ]
    assert session.log[2:] == [*from_own_left[:: 1 if seat else -1], "Game 1 is yours, 4 : 3."]
    assert session.lessons[session.old_lessons :] == ["price"]
    tiles = das_v0.SERIES_OBSERVATION.read(session.guide.review(session.view).observation, "tiles")
    assert tiles.tolist() == [layouts[own], layouts[opposing]]


def test_the_life_tribes_rule_is_taught_and_told():
    session = Session(load(scripted(0), "das", game_options={"patrons": False, "tribe": "life"}), 0, 0, 0)
    lessons = " ".join(lesson.text for lesson in session.guide.lessons.values())
    assert "5 that beats a 1" not in lessons and "except that a 1 beats a 5" in lessons
    session.play((0,))
    session.let_opponent_play()
    assert "Your 1 on Life meets the 5 on Tears: you score 1. A 1 beats a 5 in this tribe." in session.log
    assert sum("in this tribe" in line for line in session.log) == 2


def test_the_log_tells_only_the_leader_what_was_sensed():
    options = {"patrons": False, "seals": [1000, 0]}
    leader, other = (Session(load(scripted(0), "das", game_options=options), seat, 0, 0) for seat in (0, 1))
    leader.let_opponent_play()
    assert leader.log[-1] == "You sense the 2 on Blood, the 3 on Gold, the 4 on Death and the 5 on Tears."
    other.play((0,))
    other.let_opponent_play()
    assert "sense" not in " ".join(other.log)
