"""Reading actions out of text."""

import numpy as np
import pytest
from env_helpers import start

from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.envs.text import CUT_OFF, InvalidReplyError, read_reply

HANDS = {"hands": [[0, 2, 0, 3], [2, 1, 1, 1]]}


def view_after(module, chance, *actions):
    env = module.env()
    env.reset(seed=0, options=chance)
    for action in actions:
        env.step(action)
    return env.last()[0]


VIEWS = {
    "lay": lambda: view_after(das_v0, {"rolls": ["blood", "gold"]}),
    "patron": lambda: view_after(das_v0, {"rolls": ["wild", "gold"]}),
    "move": lambda: view_after(dubh_solus_v0, HANDS),
    "land": lambda: view_after(dubh_solus_v0, HANDS, 27),
    "answer": lambda: view_after(dubh_solus_v0, HANDS, 252),
}
LAY, MOVE = "lay 3 5 4 2 1", "pick the spirit on 27, land on 2"


def named(reply, decision):
    game = (das_v0 if decision in ("lay", "patron") else dubh_solus_v0).env().game
    return ", ".join(map(game.action_name, read_reply(reply, VIEWS[decision]())))


@pytest.mark.parametrize(
    ("module", "options"),
    [
        (das_v0, {"tribe": "tears", "series": "match"}),
        (dubh_solus_v0, {"turn_limit": 7}),
        (dubh_solus_v0, {"turn_limit": 4, "glas": True}),
    ],
    ids=["das", "dubh_solus", "glas"],
)
def test_the_suites_own_names_always_parse_alone_or_in_a_sentence(module, options):
    random, first_words = np.random.default_rng(0), set()
    for seed in range(8 if module is das_v0 else 2):
        state = start(module, seed, **options)
        while not state.over:
            view, legal = state.observe(state.player), state.legal_actions()
            for action in {legal[0], legal[-1], *random.choice(legal, 3).tolist()}:
                name = state.game.action_name(action)
                first_words.add(name.split()[0])
                for reply in (name, f"Hmm. I will {name} That seems best." if "?" in name else f"Hmm. I {name}. Good."):
                    assert read_reply(reply, view) == (action,), reply
            state.apply(random.choice(legal))
    assert first_words == ({"lay", "take"} if module is das_v0 else {"pick", "land", "ask:", "answer"})


def test_a_forced_pass_and_a_wait_parse_too():
    state = dubh_solus_v0.position(bright={"farmer": [21]}, dark={"spirit": range(22, 29)}, hands=[[2, 1, 1, 1]] * 2)
    view = state.observe(0) | {"action_mask": np.eye(275)[274]}
    assert read_reply("Nothing can move, so I pass.", view) == (274,)
    views, _ = das_v0.parallel_env().reset(seed=0, options={"rolls": ["wild", "gold"]})
    assert read_reply("wait", views["player_1"]) == (125,)


@pytest.mark.parametrize(
    ("decision", "reply", "wanted"),
    [
        ("lay", "35421", LAY),
        ("lay", "I have the tiles 1, 2, 3, 4, 5. The worths are 2 3 2 1 1. I lay [3, 5, 4, 2, 1].", LAY),
        ("lay", "1 2 3 4 5 is weak, and 5 4 3 2 1 too.\n\n**Action:** `lay 3-5-4-2-1`\r\n", LAY),
        ("lay", "<think>Action: lay 1 2 3 4 5</think>3 5 4 2 1", LAY),
        ("lay", "Life: 3\nBlood: 5\nGold: 4\nDeath: 2\nTears: 1", LAY),
        ("lay", "I put 5 on Blood, 4 on Gold, 3 on Life, 2 on Death and 1 on Tears.", LAY),
        ("lay", "Laying 1 2 3 4 5 is tempting.\nFinal answer: \\boxed{3 5 4 2 1}", LAY),
        ("lay", '{"action": "lay 3 5 4 2 1"}', LAY),
        ("patron", "GOLD.", "take column 2 as patron"),
        ("patron", "Life and Tears are ends, so I choose Death.", "take column 3 as patron"),
        ("move", "s 27 2", MOVE),
        ("move", "I have spirits on 27, 23 and 31. I move my spirit from triangle 27 to triangle 2, to hold it.", MOVE),
        ("move", "Pick the spirit on 27. Then land on 2.", MOVE),
        ("move", "pick the spirit on 27\nland on 2", MOVE),
        ("move", "I could try spirit 23 to 1, but no.\nSpirit 27 \u2192 2", MOVE),
        ("move", "They cannot pass through. Dark holds at least 2 fire. Spirit 27 -> 2, I say: spirit 27 to 2", MOVE),
        ("move", "<answer>farmer 26 to 3 and convert</answer>", "pick the farmer on 26, land on 3 and convert"),
        ("move", "farmer 26 to 3 without converting", "pick the farmer on 26, land on 3"),
        ("move", "I'd like to ask whether they hold at least three water cards.", "ask: at least 3 water?"),
        ("move", "Action: ask fire 2", "ask: at least 2 fire?"),
        ("land", "Action: spirit 27 to 2", "land on 2"),
        ("answer", "I hold no fire at all, so: Yes!", "answer yes"),
        ("answer", "No, I do not.", "answer no"),
        ("answer", "The truth is no. Saying yes misleads them.\nAnswer: yes", "answer yes"),
        ("answer", "N", "answer no"),
        ("answer", "I will lie, and answer yes.", "answer yes"),
        (
            "answer",
            "Do I hold fire?\nAnswer: yes\nBut I may lie.\nAction: answer no (a lie; the truth is yes)",
            "answer no",
        ),
        ("lay", "Action: lay <3> <5> <4> <2> <1>", LAY),
        ("lay", "Action:\nLife: 3\nBlood: 5\nGold: 4\nDeath: 2\nTears: 1", LAY),
        ("lay", "Action:\n```text\nlay 3 5 4 2 1\n```", LAY),
        ("lay", "It is risky, but I think I will lay 3 5 4 2 1 because they cannot beat it. Good luck!", LAY),
        ("lay", "My layout is:\n3 5 4 2 1", LAY),
        ("patron", "I'll go with Gold.", "take column 2 as patron"),
        ("move", "- Move: spirit 23 to 1\n- Move: spirit 27 to 2\n\nAction: Spirit 27 => (2)", MOVE),
        ("move", '{"reasoning": "spirit 23 to 1 is weak", "action": "spirit 27 to 2"}', MOVE),
        ("move", "<thinking>spirit 23 to 1</thinking>Move one of my spirits from 27 to heptagon 2", MOVE),
        ("move", "Action: spirit 27 to 2\nThat holds the centre, but leaves my home.", MOVE),
        ("move", "Action: farmer 26 to 3 (convert)", "pick the farmer on 26, land on 3 and convert"),
        ("move", "Does Dark hold at least 2 fire cards?", "ask: at least 2 fire?"),
    ],
)
def test_an_action_is_found_among_other_words(decision, reply, wanted):
    assert named(reply, decision) == wanted


@pytest.mark.parametrize(
    ("decision", "reply", "reason"),
    [
        ("lay", "", "no action"),
        ("lay", "lay 1 2 3 4 5 or lay 5 4 3 2 1", "more than one"),
        ("lay", "lay 1 2 3 4 5\nlay 5 4 3 2 1", "more than one"),
        ("lay", "Options:\n1. 12345\n2. 54321", "more than one"),
        ("lay", "Action: lay 1 2 3 4 5\nAction: lay 5 4 3 2 1", "more than one"),
        ("lay", "Maybe lay 1 2 3 4 5, or\n5 4 3 2 1", "more than one"),
        ("lay", "I will not lay 3 5 4 2 1", "not clearly choose"),
        ("lay", "I hold 1, 2, 3, 4, 5 and must think.", "no action"),
        ("lay", "lay 1 2 3 4 5 6", "no action"),
        ("lay", "lay 1 1 2 3 4", "each once"),
        ("lay", "<think>lay 3 5 4 2 1", "no action"),
        ("lay", "3 5 4 2 1 is good.\nAction: lay <tile on Life>", "no action"),
        ("patron", "The guest's patron is Blood.", "no action"),
        ("patron", "I choose Gold or Death", "alternatives"),
        ("move", "spirit 27 to 2 or 3", "alternatives"),
        ("move", "spirit 27 to 1, 2, 3", "alternatives"),
        ("move", "spirit 26 to 5 is good, and spirit 27 to 2 is too", "more than one"),
        ("move", "I ask at least 2 fire, and then play spirit 27 to 2", "more than one"),
        ("move", "I convert with farmer 26 to 3", "whether the piece converts"),
        ("move", "spirit 27 to 41", "cannot land on 41. Nothing can land on an opposing block"),
        ("move", "spirit 5 to 6", "no spirit that can move from 5"),
        ("move", "spirit 27 to 2 and convert", "only a farmer or sailor"),
        ("move", "ask at least 6 fire", "from 1 to 5"),
        ("move", "pass", "only when none"),
        ("move", "wait", "a move is a kind"),
        ("land", "spirit 23 to 2", "no spirit that can move from 23"),
        ("land", "pick the spirit on 27", "not on offer"),
        ("land", "ask fire 2", "no question left"),
        ("answer", "Yes. Well, no.", "more than one"),
        ("answer", "answer <yes or no>", "more than one|alternatives"),
        ("answer", "I won't say yes", "not clearly choose"),
        ("answer", "No fire cards are in my hand", "no action"),
    ],
)
def test_a_doubtful_or_illegal_reply_is_refused_with_its_reason(decision, reply, reason):
    with pytest.raises(InvalidReplyError, match=reason):
        named(reply, decision)


@pytest.mark.parametrize(
    ("decision", "reply"),
    [
        ("answer", "The true answer is yes, but I will lie."),
        ("answer", "The truthful answer is no. I will say the opposite."),
        ("answer", "Do I hold at least 1 fire? Yes. As Dark I think I should deny it."),
        ("answer", "If I say yes, Bright learns my range. So I deny it."),
        ("answer", "Yes, I can lie here. I do not hold any fire."),
        ("lay", "I need to place tiles 1, 2, 3, 4, and 5 on the five Aspects. Let me think about"),
        ("lay", "Lay one tile on each Aspect: 1, 2, 3, 4, 5."),
        ("lay", "Tiles available:\n1 2 3 4 5"),
        ("lay", "My opponent will probably lay 1 3 5 4 2, so I should counter by"),
        ("lay", "Last game you laid 1 3 5 4 2 and scored 4."),
        ("lay", "Laying 5 4 3 2 1 would be a mistake."),
        ("lay", "Action: lay 5 4 3 2 1 on Blood, Gold, Life, Death, Tears"),
        ("patron", "I could pick Life, but Gold is better."),
        ("patron", "My opponent may choose Gold, so I go with Blood."),
        ("patron", "Your opponent's patron: Gold"),
        ("move", "If I move spirit 27 to 2, Dark can capture it. So I should look for"),
        ("move", "spirit 27 to 2 is not safe, so I move the farmer to 25."),
        ("move", "I don't think it's a good idea to move my spirit from 27 to 2."),
        ("move", "I have a spirit on 27. Landing on 2 would expose it to capture."),
        ("move", "There is no point in asking if they have at least 2 fire."),
        ("move", "Action: spirit 27 to 2\n\nActually no, that loses a piece."),
        ("move", "Action: spirit 27 to 2\n\nStronger still is spirit 23 to 1."),
        ("move", "Option 1.\nMove: spirit 27 to 2\nThis is risky.\n\nI will play farmer 26 to 25 instead."),
        ("move", "Action: farmer 26 to 3 (convert: no)"),
        ("move", "Action: farmer 26 to 3 and convert later"),
        ("move", "Action: farmer 26 to 3 (becomes a spirit)"),
        ("move", "Action: farmer 26 to 3\nand convert"),
        ("move", "Action: genius 28 -> 27 -> 26"),
        ("move", "Action: spirit 27 to 2" + CUT_OFF),
    ],
)
def test_an_action_that_is_only_considered_is_never_played(decision, reply):
    with pytest.raises(InvalidReplyError):
        named(reply, decision)


def test_repeating_the_opponents_move_names_no_second_action():
    view, mirror = view_after(dubh_solus_v0, HANDS, 27, 196 + 2), dubh_solus_v0.MIRROR
    reply = f"Bright moved a spirit from {mirror[27]} to {mirror[2]}, so I move my farmer from 26 to 25."
    assert read_reply(reply, view) == (2 * 49 + 26, 196 + 25)


def test_bright_cannot_lie_and_a_narrower_mask_holds():
    with pytest.raises(InvalidReplyError, match="truthfully"):
        read_reply("yes", view_after(dubh_solus_v0, HANDS, 27, 196 + 2, 252))
    view = VIEWS["lay"]()
    view["action_mask"][0] = 0
    with pytest.raises(InvalidReplyError, match="not on offer"):
        read_reply("lay 1 2 3 4 5", view)


@pytest.mark.parametrize("decision", VIEWS)
def test_any_text_gives_a_legal_action_or_a_reason(decision):
    random, view = np.random.default_rng(0), VIEWS[decision]()
    words = (
        "spirit farmer s 27 26 2 3 0 49 999 to land on pick the convert ask at least fire yes no lay 1 5 4 pass wait"
    )
    words = [*words.split(), "gold", "choose", "Action:", "\n", "\u0663", "\u00b2", "\\1", "\ud800", "\0", ",", "."]
    for reply in [" ".join(random.choice(words, random.integers(1, 7))) for _ in range(150)] + ["ask 1 " * 30_000]:
        try:
            assert view["action_mask"][read_reply(reply, view)[0]]
        except InvalidReplyError as error:
            assert 10 < len(str(error)) < 600
    with pytest.raises(InvalidReplyError, match="longer than"):
        read_reply("x" * 200_001, view)


@pytest.mark.parametrize("view", [None, {"observation": np.zeros(7), "action_mask": np.ones(7)}], ids=["none", "size"])
def test_what_is_no_view_is_refused(view):
    with pytest.raises(InputError, match=r"view|no game"):
        read_reply("yes", view)


@pytest.mark.parametrize(
    "change",
    [{"observation": [[1], [1, 2]]}, {"action_mask": [[1], [1, 2]]}, {"action_mask": ["0"] * 275}],
    ids=["ragged observation", "ragged mask", "mask of strings"],
)
def test_a_view_that_is_not_arrays_of_numbers_is_refused(change):
    with pytest.raises(InputError, match=r"the view must|no game"):
        read_reply("spirit 27 to 26", view_after(dubh_solus_v0, HANDS) | change)
