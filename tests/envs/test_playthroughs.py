"""Recorded games pin what each env version does.

`PYTHONPATH=tests python tests/envs/test_playthroughs.py` records those that are missing, and prints the digests.
"""

import hashlib
import random

import numpy as np
import pytest
from env_helpers import DATA, PLAYERS, legal

from dasolus.envs import das_v0, dubh_solus_v0

# A line here never changes. An env that behaves differently gets a new version, and so a new line.
DIGESTS = {"das_v0": "daea86e431cb43d1", "dubh_solus_v0": "cbcabe0ff1354487"}

GAMES = {
    "standard": (das_v0, 1, {}),
    "simple_match": (das_v0, 2, {"patrons": False, "series": "match", "tribe": "life"}),
    "final_with_ris": (das_v0, 3, {"series": "final", "seals": (6, 1), "tribe": "tears", "reward": "points"}),
    "dark_lies": (dubh_solus_v0, 4, {"turn_limit": 20}),
    "glas": (dubh_solus_v0, 5, {"turn_limit": 12, "glas": True, "stops": 1, "reward": "points"}),
}


def changes(layout, old, new):
    """The fields that differ. Long ones are given as strings of bits, or as the entries that differ."""
    for name, field in layout.fields.items():
        before, after = layout.read(old, name), layout.read(new, name)
        if np.array_equal(before, after):
            continue
        if after.size <= 12:
            yield f"{name} {after.tolist()}"
        elif field.high == 1:
            yield f"{name} " + " ".join("".join(map(str, row)) for row in after)
        else:
            places = np.argwhere(before != after)
            yield f"{name} " + " ".join(f"{','.join(map(str, at))}={after[tuple(at)]}" for at in places)


def playthrough(module, seed, options):
    env, choices = module.env(render_mode="ansi", render_view="all", **options), random.Random(seed)
    layout = env.game.layout
    shown = dict(option for option in env.game.stored_option_values().items() if option != ("deal", "deck"))
    yield f"{env.metadata['name']}, seed {seed}, {shown}"
    yield "# Each player's lines give what changed in its observation, starting from zeros."
    for name, span in layout.items():
        yield f"field {name} at {span.start}:{span.stop}, {layout.fields[name].low} to {layout.fields[name].high}"
    games = module.batch(3, seed, **options)
    for episode in range(2):
        games.reset()
        for index, state in enumerate(games.state()):
            own, hidden = np.split(state, [layout.size])
            chance = layout.read(own, "patrons" if module is das_v0 else "hand").tolist()
            yield f"batch game {index}, episode {episode}: {chance}, hidden {hidden.tolist()}"
    env.reset(seed=seed)
    seen = dict.fromkeys(PLAYERS, np.zeros(layout.size, np.int16))
    while True:
        for player in PLAYERS:
            observation = env.observe(player)["observation"]
            yield f"  {player}: {'; '.join(changes(layout, seen[player], observation)) or 'no change'}"
            seen[player] = observation
        if env.terminations["player_0"]:
            break
        offered = legal(env.last()[0])
        runs = np.split(offered, np.flatnonzero(np.diff(offered) > 1) + 1)
        action = offered[int(choices.random() * len(offered))]
        yield "legal " + " ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
        yield f"{env.agent_selection} plays {action}  # {env.game.action_name(action)}"
        env.step(action)
    yield f"returns {list(env.rewards.values())}"
    yield from (f"# {row}" for row in env.render().splitlines())


def path_of(name):
    return DATA / "playthroughs" / GAMES[name][0].env().metadata["name"] / f"{name}.txt"


def without_comments(lines):
    """Comments hold wording, which may change within a version."""
    return [line.split("  #")[0] for line in lines if not line.startswith("#")]


def digest(folder):
    lines = [line for path in sorted(folder.glob("*.txt")) for line in without_comments(path.read_text().splitlines())]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", GAMES)
def test_the_env_plays_as_recorded(name):
    assert without_comments(playthrough(*GAMES[name])) == without_comments(path_of(name).read_text().splitlines())


@pytest.mark.parametrize("module", [das_v0, dubh_solus_v0], ids=["das", "dubh_solus"])
def test_a_recording_changes_only_with_the_env_version(module):
    env_id = module.env().metadata["name"]
    assert digest(DATA / "playthroughs" / env_id) == DIGESTS[env_id], "restore the recordings or raise env_version"


if __name__ == "__main__":
    for name, game in GAMES.items():
        path = path_of(name)
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_text("\n".join(playthrough(*game)) + "\n")
    for folder in sorted((DATA / "playthroughs").iterdir()):
        print(folder.name, digest(folder))
