"""What a language model is told. To record a new version: python tests/envs/test_prompts.py VERSION"""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.envs.text import PROMPT_VERSION, correction, prompt, read_reply

RECORDINGS = Path(__file__).parents[1] / "data" / "prompts"
SILENT = {"stops": 0, "glas": True, "spirits_ignore_cards": True, "return_on_capture": True, "reward": "points"}
# The game, its options, its seed, the actions played, and whether the legal moves are listed.
CASES = [
    (das_v0, {}, 0, 0, True),
    (das_v0, {"tribe": "tears"}, 3, 0, True),
    (das_v0, {"tribe": "life", "patrons": False, "reward": "points", "seals": [0, 3]}, 0, 0, False),
    (das_v0, {"tribe": "blood", "series": "final", "seals": [0, 9]}, 1, 5, True),
    (das_v0, {"series": "match"}, 2, 2, True),
    (dubh_solus_v0, {}, 0, 0, True),
    (dubh_solus_v0, {}, 0, 1, True),
    (dubh_solus_v0, {"deal": "even"}, 1, 122, True),
    (dubh_solus_v0, {"dark_may_lie": False}, 2, 31, True),
    (dubh_solus_v0, SILENT, 3, 42, False),
    (dubh_solus_v0, {"turn_limit": 15}, 11, 45, True),
]
SMALL_CASES = [
    (dubh_solus_v0, {"scenario": "small"}, 0, 0, True),
    (dubh_solus_v0, {"scenario": "small", "lie_cost": 0.25}, 0, 1, True),
    (dubh_solus_v0, {"scenario": "medium"}, 1, 4, False),
    (dubh_solus_v0, {"scenario": "large"} | SILENT, 2, 3, True),
]


def views(module, options, seed):
    """Of a game that depends on no library's random numbers."""
    env = module.env(**options)
    env.reset(seed=seed)
    for step, _ in enumerate(env.agent_iter()):
        view, _, over, *_ = env.last()
        if over:
            return
        yield view
        legal = np.flatnonzero(view["action_mask"])
        env.step(legal[(31 * step + seed - 1) % len(legal)])


def recording(version):
    messages = correction("A reply.", "a reason")
    for module, options, seed, steps, legal_moves in CASES if version == 1 else SMALL_CASES:
        game = module.env(**options).game if version > 1 else None
        messages += prompt(list(views(module, options, seed))[steps], legal_moves, version, game)
    return "".join(f"==== {message['role']}\n{message['content']}\n" for message in messages)


@pytest.mark.parametrize("version", range(1, PROMPT_VERSION + 1))
def test_each_version_keeps_its_words(version):
    assert recording(version) == (RECORDINGS / f"v{version}.txt").read_text(encoding="utf-8")


def test_version_2_differs_only_in_small_games():
    for module, options, seed, steps, legal_moves in CASES:
        view = list(views(module, options, seed))[steps]
        assert prompt(view, legal_moves, 2) == prompt(view, legal_moves, 1)


@pytest.mark.parametrize(
    ("module", "option", "values"),
    [
        *((das_v0, "tribe", ["gold", "tears", "life", "blood"]), (das_v0, "series", ["game", "match", "final"])),
        *((das_v0, "patrons", [True, False]), (das_v0, "seals", [[0, 0], [0, 1], [0, 2]])),
        *((module, "reward", ["outcome", "points"]) for module in (das_v0, dubh_solus_v0)),
        *((dubh_solus_v0, name, [1, 2]) for name in ("turn_limit", "stops", "questions_per_stop")),
        *((dubh_solus_v0, name, [True, False]) for name in ("glas", "dark_may_lie", "return_on_capture")),
        (dubh_solus_v0, "spirits_ignore_cards", [True, False]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_rules_follow_every_option(module, option, values):
    assert len({prompt(next(views(module, {option: value}, 0)))[0]["content"] for value in values}) == len(values)


def test_the_moves_listed_are_exactly_the_legal_ones():
    for view in list(views(dubh_solus_v0, {"turn_limit": 12}, 4))[::5]:
        request = prompt(view)[1]["content"]
        moves = [
            f"{piece} to {target}{ending}"
            for piece, targets, ending in re.findall(r"^(\w+ \d+) to ([\d, ]+?)( and convert)?$", request, re.MULTILINE)
            for target in targets.split(", ")
        ]
        wanted = set(np.flatnonzero(view["action_mask"][:252]).tolist())
        assert {read_reply(move, view)[0] for move in moves[:: 1 if len(moves) < 60 else 7]} <= wanted
        assert len({move if min(wanted, default=0) >= 196 else move.split(" to ")[0] for move in moves}) == len(wanted)
        assert "Legal moves" not in prompt(view, legal_moves=False)[1]["content"]


def test_a_player_who_is_not_to_act_or_a_later_version_is_refused():
    view = next(views(das_v0, {}, 0))
    with pytest.raises(InputError, match="who is to act"):
        prompt(view | {"action_mask": np.zeros(126)})
    with pytest.raises(InputError, match="prompt version"):
        prompt(view, version=PROMPT_VERSION + 1)


if __name__ == "__main__":
    with (RECORDINGS / f"v{sys.argv[1]}.txt").open("x", encoding="utf-8") as file:
        file.write(recording(int(sys.argv[1])))
