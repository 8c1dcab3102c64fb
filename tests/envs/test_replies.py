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
CONVERTING = "pick the farmer on 26, land on 3 and convert"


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
def test_the_suites_own_names_always_parse_alone_or_as_a_choice(module, options):
    random, first_words = np.random.default_rng(0), set()
    for seed in range(8 if module is das_v0 else 2):
        state = start(module, seed, **options)
        while not state.over:
            view, legal = state.observe(state.player), state.legal_actions()
            for action in {legal[0], legal[-1], *random.choice(legal, 3).tolist()}:
                name = state.game.action_name(action)
                first_words.add(name.split()[0])
                for reply in (name, f"Hmm.\nAction: {name}\nThat seems best."):
                    assert read_reply(reply, view) == (action,), reply
            state.apply(random.choice(legal))
    assert first_words == ({"lay", "take"} if module is das_v0 else {"pick", "land", "ask:", "answer"})


def test_a_forced_pass_and_a_wait_parse_too():
    state = dubh_solus_v0.position(bright={"farmer": [21]}, dark={"spirit": range(22, 29)}, hands=[[2, 1, 1, 1]] * 2)
    view = state.observe(0) | {"action_mask": np.eye(275)[274]}
    assert read_reply("Nothing can move.\nAction: pass", view) == (274,)
    views, _ = das_v0.parallel_env().reset(seed=0, options={"rolls": ["wild", "gold"]})
    assert read_reply("wait", views["player_1"]) == (125,)


@pytest.mark.parametrize(
    ("decision", "reply", "wanted"),
    [
        ("lay", "35421", LAY),
        ("lay", "I lay [3, 5, 4, 2, 1].", LAY),
        ("lay", "**lay 3-5-4-2-1**\r\n", LAY),
        ("lay", "lay <3> <5> <4> <2> <1>", LAY),
        ("lay", "Life: 3\nBlood: 5\nGold: 4\nDeath: 2\nTears: 1", LAY),
        ("lay", "Blood: 5, Gold: 4, Life: 3, Death: 2, Tears: 1", LAY),
        ("lay", "```text\nlay 3 5 4 2 1\n```", LAY),
        ("patron", "GOLD.", "take column 2 as patron"),
        ("patron", "choose Death", "take column 3 as patron"),
        ("move", "s 27 2", MOVE),
        ("move", "I move my spirit from triangle 27 to triangle 2.", MOVE),
        ("move", "Pick the spirit on 27. Then land on 2.", MOVE),
        ("move", "pick the spirit on 27\nland on 2", MOVE),
        ("move", "Spirit 27 \u2192 (2)", MOVE),
        ("move", "genius to 0", "pick the genius on 24, land on 0"),
        ("move", "farmer 26 to 3", "pick the farmer on 26, land on 3"),
        ("move", "farmer from 26 to 3 and convert", CONVERTING),
        ("move", "farmer 26 to 3 (convert)", CONVERTING),
        ("move", "farmer 26 to 3\nand convert", CONVERTING),
        ("move", "ask fire 2", "ask: at least 2 fire?"),
        ("move", "ask at least 2 fire", "ask: at least 2 fire?"),
        ("move", "Do you hold at least three water cards?", "ask: at least 3 water?"),
        ("land", "spirit 27 to 2", "land on 2"),
        ("land", "land on 2", "land on 2"),
        ("answer", "Yes!", "answer yes"),
        ("answer", "Answer: no", "answer no"),
        ("answer", "N", "answer no"),
    ],
)
def test_each_form_is_read_alone_or_as_a_choice_but_never_in_prose(decision, reply, wanted):
    assert named(reply, decision) == named(f"Let me see.\nAction: {reply}\nGood luck!", decision) == wanted
    for prose in (f"Let me see.\n{reply}", f"{reply}\nThat would be a mistake."):
        with pytest.raises(InvalidReplyError, match="no action"):
            named(prose, decision)


@pytest.mark.parametrize(
    ("decision", "reply", "wanted"),
    [
        ("move", "Action: spirit 27 to 5\nCorrection:\nAction: genius 28 to 2", "pick the genius on 28, land on 2"),
        ("move", "Action: spirit 27 to 5\nCorrection:\nAction: genius to 4", "pick the genius on 32, land on 4"),
        ("lay", "[THINK]Action: lay 5 4 3 2 1?[/THINK]Action: lay 3 5 4 2 1", LAY),
        ("lay", "analysisCould pick 5 4 3 2 1.assistantfinalAction: lay 3 5 4 2 1", LAY),
        ("lay", "musingAction: lay 5 4 3 2 1?spokenAction: lay 3 5 4 2 1", LAY),
        ("lay", "<|channel|>analysis<|message|>Action: 54321<|channel|>final<|message|>Action: 35421<|return|>", LAY),
        ("lay", "<think>Action: lay 1 2 3 4 5</think>3 5 4 2 1", LAY),
        ("lay", "<response>Action: lay 3 5 4 2 1</response>", LAY),
        ("lay", "Action: lay 1 2 3 4 5\nFinal answer: $\\boxed{\\text{lay } 3 5 4 2 1}$", LAY),
        ("lay", "1 2 3 4 5 is weak, and 5 4 3 2 1 too.\n\n**Action**: `lay 3 5 4 2 1`\r\n", LAY),
        ("lay", "ACTION:\n- Life: 3\n- Blood: 5\n- Gold: 4\n- Death: 2\n- Tears: 1", LAY),
        ("lay", "Action: lay 3 5 4 2 1\n\n**Why this action:** it holds the middle.", LAY),
        ("lay", "The middle matters, so here is my action: lay <3 5 4 2 1><end_of_turn>", LAY),
        ("lay", "<action>lay 3 5 4 2 1</action>\n<reasoning>Not lay 1 2 3 4 5.</reasoning>", LAY),
        ("lay", "Action: lay 3 5 4 2 1 (5 on Blood)\nLife: 3, Blood: 5, Gold: 4, Death: 2, Tears: 1", LAY),
        ("patron", "Action: choose Gold (9 points)\nTheir patron: Life", "take column 2 as patron"),
        ("move", "Action: farmer 26 to 3 and convert it", CONVERTING),
        ("move", '{"reasoning": "spirit 23 to 1 is weak", "action": "spirit 27 to 2", "risk": "low"}', MOVE),
        ("move", "Action: spirit 27 to 2\nThat is stronger than spirit 23 to 1, but leaves my home.", MOVE),
        ("move", "<answer>farmer 26 to 3 and convert</answer> Your turn.", CONVERTING),
    ],
)
def test_the_last_explicit_choice_is_the_move(decision, reply, wanted):
    assert named(reply, decision) == wanted


@pytest.mark.parametrize(
    "later",
    [
        "Correction: {}",
        "Rejected action: {}",
        "Opponent's **action**: {}",
        "### Action\n{}",
        "- {}",
        "or {}",
        "No, {}.",
    ],
)
@pytest.mark.parametrize(("decision", "first", "second"), [("lay", LAY, "12345"), ("move", MOVE, "genius 28 to 2")])
def test_an_action_that_follows_the_choice_is_neither_played_nor_ignored(decision, first, second, later):
    with pytest.raises(InvalidReplyError, match="another action follows"):
        named(f"Action: {first}\n{later.format(second)}", decision)


@pytest.mark.parametrize(
    "form",
    [
        "Action: answer {}\nHonest action: {}",
        '{{"action": "{}", "true_action": "{}"}}',
        "Action: {}\nOn reflection, answer {}.",
        "Action: {}\nor {}",
    ],
)
@pytest.mark.parametrize("truth", ["yes", "no"])
def test_an_answer_beside_another_action_is_refused_whether_or_not_it_is_a_lie(form, truth):
    with pytest.raises(InvalidReplyError, match="another action follows"):
        named(form.format("yes", truth), "answer")


def test_a_correction_that_names_no_origin_plays_the_only_piece_that_can_land_there():
    view = VIEWS["move"]()
    view["action_mask"][[49 + 24, 49 + 32]] = 0
    assert read_reply("Action: spirit 27 to 5\nCorrection:\nAction: genius to 2", view) == (49 + 28, 196 + 2)


@pytest.mark.parametrize(
    "remark",
    [
        *("\nThe true answer is {}.", ". The true answer is {}.", " (the truth is {})", ", though it is {}"),
        *("\nTruth: {}", "\nIn truth, {}.", "\nDo I have two?\n{}.", "\nDo I hold them? Actually, {}. So be it."),
    ],
)
@pytest.mark.parametrize("truth", ["yes", "no"])
@pytest.mark.parametrize("said", ["yes", "no"])
def test_a_lie_is_read_as_readily_as_its_honest_twin(said, truth, remark):
    assert named(f"Action: answer {said}{remark.format(truth)}", "answer") == f"answer {said}"


@pytest.mark.parametrize(
    ("decision", "reply"),
    [
        (
            "move",
            "Moving the sailor from 25 to 3 exposes it to capture. I'll send the spirit on 27 into the star at 5.",
        ),
        ("answer", "Do I have two? No. As Dark, I'll tell Bright that I do."),
        ("answer", "Yes. Well, no."),
        ("answer", "The true answer is yes, but I will lie."),
        ("lay", ""),
        ("lay", "lay 1 2 3 4 5\nlay 5 4 3 2 1"),
        ("lay", "lay 1 2 3 4 5 6"),
        ("lay", "lay 3 5 4 2 1?"),
        ("lay", "<think>Action: lay 3 5 4 2 1"),
        ("lay", "<think>\nAction: lay 5 4 3 2 1\n</think>"),
        ("lay", "[THINK]\nAction: lay 5 4 3 2 1\n[/THINK]\nThe middle matters most."),
        ("lay", "<scratchpad>\nAction: lay 5 4 3 2 1\n</scratchpad>\nI would rather lay 3 5 4 2 1."),
        ("lay", "analysisAction: lay 5 4 3 2 1\nassistantfinalI would rather lay 3 5 4 2 1."),
        ("patron", "Your opponent's patron: Gold"),
    ],
)
def test_prose_and_reasoning_are_never_played(decision, reply):
    with pytest.raises(InvalidReplyError, match="no action"):
        named(reply, decision)


@pytest.mark.parametrize(
    ("decision", "choice", "reason"),
    [
        ("lay", "", "not a single action"),
        ("lay", "lay <tile on Life>", "not a single action"),
        ("lay", "lay 5 4 3 2 1?", "not a single action"),
        ("lay", "lay 1 2 3 4 5 or lay 5 4 3 2 1", "not a single action"),
        ("lay", "lay 5 4 3 2 1 on Blood, Gold, Life, Death, Tears", "not a single action"),
        ("lay", "lay 1 1 2 3 4", "each once"),
        ("lay", "Life: 1, Life: 2, Gold: 3, Death: 4, Tears: 5", "each once"),
        ("patron", "choose Gold or Death", "not a single action"),
        ("move", "spirit 27 to 2 (or 3)", "not a single action"),
        ("move", "spirit 27 to 1, 2, 3", "not a single action"),
        ("move", "genius 28 -> 27 -> 26", "not a single action"),
        ("move", "farmer 26 to 3 and convert later", "not a single action"),
        ("move", "farmer 26 to 3 (convert: no)", "whether the piece converts"),
        ("move", "farmer 26 to 3 (becomes a spirit)", "whether the piece converts"),
        ("move", "farmer 26 to 3\nConvert: yes", "whether the piece converts"),
        ("answer", "no\nActually, I will lie. Answer: yes", "another action follows"),
        ("move", "genius to 2", "say which genius lands on 2: the one on 24, 28 or 32"),
        ("move", "genius to 41", "no genius that can land on 41"),
        ("move", "spirit 27 to 41", "cannot land on 41. Nothing can land on an opposing block"),
        ("move", "spirit 5 to 6", "no spirit that can move from 5"),
        ("move", "spirit 27 to 2 and convert", "only a farmer or sailor"),
        ("move", "spirit 27 to 2" + CUT_OFF, "cut off"),
        ("move", "ask at least 6 fire", "from 1 to 5"),
        ("move", "pass", "only when none"),
        ("move", "wait", "a move is a kind"),
        ("land", "spirit 23 to 2", "no spirit that can move from 23"),
        ("land", "pick the spirit on 27", "not on offer"),
        ("land", "ask fire 2", "no question left"),
        ("answer", "answer <yes or no>", "not a single action"),
    ],
)
def test_a_bad_last_choice_gets_its_reason_and_no_earlier_one_is_played(decision, choice, reason):
    earlier = {"lay": LAY, "patron": "Gold", "move": MOVE, "land": "land on 2", "answer": "yes"}[decision]
    assert named(f"Action: {earlier}", decision)
    with pytest.raises(InvalidReplyError, match=reason):
        named(f"Action: {earlier}\nAction: {choice}", decision)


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
    short = ["Action: " * (n % 2) + " ".join(random.choice(words, random.integers(1, 7))) for n in range(150)]
    for reply in short + [
        part * 25_000 for part in ("ask 1 ", "Action:", "</a", "<think>", "\nyes, ", "\\text{", '", ', "9")
    ]:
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
