"""Pictures, text, prompts, the page and the terminal under the options of small games."""

import json
import re
from itertools import product

import numpy as np
import pytest
from chat_helpers import Recording
from play_helpers import offered, scripted

from dasolus.agents import ChatAgent, load
from dasolus.core.scene import to_svg
from dasolus.envs import InputError, Replay, dubh_solus_v0
from dasolus.envs.drawing import rgb_array, svg
from dasolus.envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK
from dasolus.envs.registry import make_game
from dasolus.envs.text import InvalidReplyError, prompt, read_reply
from dasolus.evaluation import evaluate
from dasolus.evaluation.replays import Film
from dasolus.play.server import document
from dasolus.play.session import Sitting
from dasolus.play.terminal import play_in_terminal

ONE_FIRE, TWO_FIRE = [1, 1, 2, 1], [2, 1, 1, 1]
SMALL = {
    "setup": {"bright": {"spirit": [11], "farmer": [47]}, "dark": {"spirit": [3], "farmer": [8]}},
    "deal": [ONE_FIRE, TWO_FIRE],
    "turn_limit": 1,
    "stops": [1, 0],
    "questions_per_stop": 1,
    "questions": [["fire", 2], ["air", 3]],
}
COSTLY = SMALL | {"lie_cost": 0.25}
ASK_FIRE, ASK_AIR = ASK + 1, ASK + 17


def after(*actions, hands=(TWO_FIRE, ONE_FIRE), **options):
    env = dubh_solus_v0.env(**options)
    env.reset(seed=0, options={"hands": hands})
    state = env.clone_state()
    for action in actions:
        state.apply(action)
    return state


def words(picture):
    return " | ".join(re.findall(r">([^<>]+)</text>", picture))


def said(state, game, **settings):
    return "\n".join(each["content"] for each in prompt(state.observe(state.player), game=game, **settings))


def test_a_prompt_states_every_option_in_the_players_own_numbers():
    bright, dark = (said(state, state.game, version=1) for state in (after(**COSTLY), after(ASK_FIRE, **COSTLY)))
    assert "Bright starts with a spirit on 11 and a farmer on 47. Dark starts with a spirit on 3 and a" in bright
    assert "Bright starts with a spirit on 18 and a farmer on 22. Dark starts with a spirit on 4 and a" in dark
    for text in (bright, dark):
        assert "No other pieces exist" in text and "Each side holds 1/1/2/1 or 2/1/1/1" in text
        assert "Bright has 1 and Dark has none" in text
        assert "only whether the other holds at least 2 fire cards or at least 3 air cards" in text
        assert "both hands are shown, and Dark pays Bright 0.25 for each false answer" in text
        assert not re.search("costs nothing|1 to 5|your genius|your sailor", text) and text.count("Homes.") == 1
    assert re.findall("^ask .*", bright, re.MULTILINE) == ["ask at least 2 fire", "ask at least 3 air"]
    free = after(ASK_FIRE, **SMALL)
    for text in (said(free, free.game, version=version) for version in (1, 2)):
        assert "A lie costs nothing" in text and "pays" not in text


def test_a_small_games_prompt_is_short_and_keeps_the_rules_that_apply():
    for state in (after(**COSTLY), after(ASK_FIRE, **COSTLY)):
        text = said(state, state.game)
        assert len(text) < 0.65 * len(said(state, state.game, version=1))
        assert not re.search("genius|sailor", text.partition("Your replies.")[0])
        assert "Bright has 1 and Dark has none" in text and "at least 2 fire cards or at least 3 air cards" in text
        assert "Dark pays Bright 0.25 for each false answer" in text


def test_pieces_that_start_together_are_named_together():
    state = after(setup={"bright": {"genius": [5, 9, 5]}, "dark": {"sailor": [8, 8]}})
    assert "2 geniuses on 5 and a genius on 9. Dark starts with 2 sailors on 8." in said(state, state.game, version=1)


def test_a_game_without_allowed_questions_teaches_none():
    state = after(**SMALL | {"questions": []})
    assert not re.search("Questions\\.|may lie|ask at least|may ask", said(state, state.game) + state.render())


@pytest.mark.parametrize(
    ("options", "actions"),
    [
        (COSTLY, []),
        (COSTLY | {"reward": "points"}, [ASK_FIRE]),
        ({"stops": [3, 1], "lie_cost": 1}, [ASK_FIRE]),
        ({"questions": [["fire", 2]]}, []),
    ],
)
def test_a_view_alone_gives_no_default_that_it_contradicts(options, actions):
    state = after(*actions, **options)
    assert not re.search("Each side has \\d|costs nothing|1 to 5|Your reward is", said(state, None))
    if "stops" in options:
        assert re.findall(r"STOPS TO ASK \| ([^|]+) \|", words(svg(state.observe(1))))[1].endswith(" left")


def test_a_game_that_the_view_is_not_of_adds_nothing():
    small, usual = after(**COSTLY), after()
    for state, other in ((small, usual), (usual, small), (small, after(**COSTLY | {"turn_limit": 2}))):
        assert said(state, other.game) == said(state, None)
    for attempt in (prompt, svg):
        with pytest.raises(InputError, match="game must be the `game` of an env"):
            attempt(small.observe(0), game="dubh_solus")


@pytest.mark.parametrize("options", [{"deal": "even"}, {"stops": 2, "reward": "points"}])
def test_the_game_changes_no_word_or_shape_under_the_other_options(options):
    for actions in ([], [ASK_FIRE], [ASK_FIRE, ANSWER_NO, ASK_AIR]):
        state = after(*actions, hands=[[2, 0, 2, 1]] * 2, **options)
        assert said(state, state.game) == said(state, None)
        assert [state.svg(seat) for seat in (0, 1)] == [svg(state.observe(seat)) for seat in (0, 1)]


def test_a_reply_may_ask_only_what_is_allowed():
    view = after(**SMALL).observe(0)
    assert read_reply("Action: Do you hold at least three air cards?", view) == (ASK_AIR,)
    for reply in ("ask at least 1 fire", "ask water 2", "ask at least 7 air"):
        with pytest.raises(InvalidReplyError, match="no question but ask fire 2 or ask air 3"):
            read_reply(reply, view)


@pytest.mark.parametrize("game", [None, "dubh_solus"])
def test_a_chat_agent_is_told_the_options_of_its_evaluation(game):
    model = Recording()
    report = evaluate(ChatAgent(model, game), "random", games=4, game="dubh_solus", game_options=COSTLY)
    assert report.usage.invalid_replies == 0 < len(model.calls)
    assert all("Dark pays Bright 0.25" in messages[0]["content"] for messages in model.calls)


def test_a_picture_and_the_text_show_the_options_and_no_other_pieces():
    state = after(**COSTLY)
    picture, text = words(state.svg(0)), state.render(0)
    assert re.findall(r"STOPS TO ASK \| ([^|]+) \|", picture) == ["1 of 1", "0 of 0"]
    assert picture.count("WAITING | none | LOST | none") == picture.count("1/1/2/1 | 2/1/1/1") == 2
    assert picture.count("MAY ASK") == picture.count("fire ≥ 2 | air ≥ 3") == picture.count("A LIE COSTS | 0.25") == 1
    assert "genius" not in picture and not re.search("waiting|lost", text)
    assert "a lie costs 0.25" in text and text.count("possible 1/1/2/1 2/1/1/1") == 2
    assert text.count("may ask  [at least 2 fire?] [at least 3 air?]") == 1
    assert svg(state.observe(0), game=state.game) == state.svg(0)
    assert np.array_equal(rgb_array(state.observe(0), width=160, game=state.game), state.rgb_array(0, width=160))


def sitting_after(dark_hand, answer, seat):
    """Yields the sitting at each moment of a game in which Dark gives this answer. Each hand allows every move."""
    game = make_game("dubh_solus", COSTLY)
    deals = (Replay(game, [], seed=seed).final_state for seed in range(100))
    seed = [[state.hidden(1).tolist(), state.hidden(0).tolist()] for state in deals].index([ONE_FIRE, dark_hand])
    moves = [[(ASK_FIRE,), (11, 196 + 12)], [(answer,), (4, 196 + 3)]]
    opponent = scripted(*(action for move in moves[1 - seat] for action in move))
    sitting, own = Sitting(load(opponent, "dubh_solus", game_options=COSTLY), str(seat), seed), iter(moves[seat])
    while not sitting.session.over:
        yield sitting
        sitting.play(next(own)) if sitting.session.to_act else sitting.let_opponent_play()
    yield sitting


@pytest.mark.parametrize(("answer", "seat"), list(product([ANSWER_NO, ANSWER_YES], [0, 1])))
def test_the_end_shows_the_hands_and_the_payment(answer, seat):
    *_, sitting = sitting_after(ONE_FIRE, answer, seat)
    page, replay = document(sitting), sitting.session.replay()
    is_lie = answer == ANSWER_YES
    assert replay.final_state.returns[0] - replay.outcome[0] == 0.25 * is_lie
    payment = "Dark pays 0.25 for 1 lie." if is_lie else "Dark told no lie."
    last = Film(replay).frames[-1]
    for text in (page["prompt"], page["finished"][0]["result"], page["log"][-1], *last.captions, last.text(seat)):
        assert text.endswith(payment)
    assert ("Dark's yes to at least 2 fire cards was a lie." in page["log"]) == (is_lie and seat == 0)
    assert ("The hands are shown. Dark holds 1 fire, 1 water, 2 earth, 1 air." in page["log"]) == (seat == 0)
    for picture in (page["picture"], "".join(page["parts"]), "".join(map(to_svg, last.scene_parts(seat)))):
        assert 'data-card="down"' not in picture and ('data-mark="lie"' in picture) == is_lie
        assert f"PAID FOR LIES | {0.25 * is_lie:g}" in words(picture)


def test_nothing_tells_bright_of_a_lie_before_the_end():
    def shown(dark_hand):
        for sitting in sitting_after(dark_hand, ANSWER_YES, 0):
            state = sitting.session.replay().final_state
            yield json.dumps(document(sitting)), state.render(0), sitting.session.to_act and said(state, state.game)

    (*lying, lying_end), (*honest, honest_end) = shown(ONE_FIRE), shown(TWO_FIRE)
    assert lying == honest and lying_end != honest_end


def test_the_page_offers_just_the_allowed_questions_and_teaches_the_game_at_once():
    sitting = Sitting(load("random", "dubh_solus", game_options=COSTLY), "0", 0)
    page = document(sitting)
    assert [move for move in offered(page["choices"]) if move[0] >= ASK] == [[ASK_FIRE], [ASK_AIR]]
    titles = {lesson["title"] for lesson in page["lessons"]}
    assert {"The armies", "The deal is limited", "Questions", "The cost of a lie", "Winning outright"} <= titles
    sitting.play((ASK_AIR,))
    sitting.let_opponent_play()
    assert document(sitting)["choices"]["asking"] is None


@pytest.mark.parametrize(
    ("seat", "opponent", "typed", "wanted"),
    [
        (
            "bright",
            [ANSWER_YES, 4, 196 + 3],
            ["ask fire 2", "ask air 3", "spirit 11 12", ""],
            ["type ask air 3: 1 stop left", "Not played: this game allows no question but ask air 3"],
        ),
        ("dark", [ASK_AIR, 11, 196 + 12], ["yes", "spirit 4 3", ""], ["A lie costs you 0.25 at the end."]),
    ],
)
def test_a_whole_game_in_the_terminal(seat, opponent, typed, wanted, monkeypatch, capsys):
    lines = iter(typed)
    monkeypatch.setattr("builtins.input", lambda prompt: next(lines))
    agent = load(scripted(*opponent), "dubh_solus", game_options=COSTLY | {"questions": [["air", 3]]})
    play_in_terminal(Sitting(agent, seat, 0))
    printed = " ".join(capsys.readouterr().out.split())
    assert all(text in printed for text in [*wanted, "everything shown"])
    assert printed.endswith("Dark pays 0.25 for 1 lie.")
