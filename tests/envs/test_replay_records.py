"""A record replays exactly, opens however people write it, and is refused when it is damaged."""

import codecs
import json
import random

import numpy as np
import pytest
from env_helpers import DATA, PLAYERS, both_games, every_setup, illegal, legal

from dasolus.envs import InputError, Replay, das_v0, dubh_solus_v0

STORED = DATA / "stored"


def play(env, steps=10_000):
    """The state vector at the start and after each random action."""
    choices, vectors = random.Random(0), [env.state()]
    while not env.terminations["player_0"] and len(vectors) <= steps:
        env.step(choices.choice(legal(env.last()[0])))
        vectors.append(env.state())
    return vectors


def reopened(env):
    return Replay.from_json(env.replay().to_json())


def vectors_of(replay):
    return [state.vector() for state in replay.states()]


def stored_text(game="dubh_solus"):
    return (STORED / f"replay_v1_{game}.json").read_text()


def changed(**changes):
    return json.dumps(json.loads(stored_text()) | changes)


@every_setup
def test_any_episode_of_an_env_replays_exactly(module, options):
    env = module.env(**options)
    for seed in (None, 2**64 - 1, None, 0):
        env.reset(seed=seed)
        played = play(env)
        assert np.array_equal(vectors_of(reopened(env)), played)
        assert reopened(env).final_state.returns == [env.rewards[player] for player in PLAYERS]


@both_games
def test_fixed_chance_unfinished_games_and_games_from_a_state_replay(module, options):
    env = module.env(**options)
    chance = {"rolls": ("Wild", "gold")} if module is das_v0 else {"hands": np.array([[5, 0, 0, 0], [0, 1, 2, 2]])}
    env.reset(seed=5, options=chance)
    played = play(env, steps=2)
    assert np.array_equal(vectors_of(reopened(env)), played)
    assert reopened(env).outcome is None
    env.reset(options={"state": env.clone_state()})
    played = play(env)
    assert np.array_equal(vectors_of(reopened(env)), played)


@both_games
def test_a_forfeit_replays_but_only_if_the_record_says_so(module, options):
    env = module.env(**options)
    env.reset(seed=0)
    play(env, steps=3)
    env.step(illegal(env.last()[0]))
    assert np.array_equal(reopened(env).final_state.vector(), env.state())
    with pytest.raises(InputError, match=r"step 4: action \d+ .* is illegal"):
        Replay.from_json(env.replay().to_json().replace('"forfeit": true', '"forfeit": false'))


def test_two_forfeits_at_once_replay():
    env = das_v0.parallel_env(patrons=False)
    env.reset(seed=0)
    env.step(dict.fromkeys(PLAYERS, 125))
    assert (reopened(env).actions, reopened(env).outcome) == ([None], (-1, -1))


def test_a_game_of_a_batch_replays_from_its_seed_and_keeps_any_names(tmp_path):
    games, names, actions = dubh_solus_v0.batch(1, autoreset=False, turn_limit=2), ['Zoë "</b>"', "a\nb \udc80"], []
    step = games.reset(seeds=[77])
    while not step.done[0]:
        actions.append(step.action_mask[0].argmax())
        step = games.step(actions[-1:])
    path = Replay(games.game, actions, seed=np.int64(77), players=names).save(tmp_path / "née dans" / "a game.json")
    assert np.array_equal(Replay.load(path).final_state.vector(), games.state()[0])
    assert list(Replay.load(path).players) == names


@pytest.mark.parametrize(("game", "steps", "outcome"), [("das", 8, (-1, -1)), ("dubh_solus", 56, (1, -1))])
def test_records_of_version_1_still_open(game, steps, outcome):
    replay = Replay.load(STORED / f"replay_v1_{game}.json")
    assert (replay.game.name, len(replay), replay.outcome) == (game, steps, outcome)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("  ", "\t").encode(),
        lambda text: text.upper().replace("FALSE", "false").replace("TRUE", "true").encode(),
        lambda text: text.replace("dubh_solus_v0", "Dubh-Solus").replace("turn_limit", "Turn-Limit").encode(),
        lambda text: text.replace("1000000", "1e6").replace("273", "273.0").encode(),
        lambda text: text.replace("1000000", '"1_000_000"').encode(),
        lambda text: text.replace("1000000,", "1_000_000,  # a million").encode(),
    ],
)
def test_a_record_as_people_write_it_is_the_same_game(rewrite, tmp_path):
    text, path = stored_text(), tmp_path / "record.json"
    assert rewrite(text) != text.encode()
    path.write_bytes(rewrite(text))
    assert Replay.load(path).to_json().lower() == Replay.from_json(text).to_json().lower()


def with_action(step, action):
    actions = json.loads(stored_text())["actions"]
    return changed(actions=[*actions[: step - 1], action, *actions[step:]])


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda: with_action(7, 274), r"step 7: action 274 \(pass\) is illegal .* Legal actions"),
        (lambda: with_action(3, 999), "step 3: an action must be a whole number from 0 to 274"),
        (lambda: with_action(3, 1.5), "step 3: an action must be"),
        (lambda: with_action(3, "3"), "step 3: an action must be"),
        (lambda: with_action(3, None), "step 3: an action must be"),
        (lambda: with_action(3, True), "step 3: an action must be"),
        (lambda: with_action(1000, 0), r"step \d+: the game is already over"),
        (lambda: changed(actions=json.loads(stored_text())["actions"][:9]), "step 10 is missing"),
        (lambda: changed(outcome=[-1, -1]), r"step \d+: the game ends with the outcome"),
        (lambda: changed(checksum="crc32:0"), r"step \d+: the position is not the one recorded"),
        (lambda: changed(seed=1), r"step \d+: "),
        (lambda: changed(seed=-1), "seed: it must be a whole number from 0"),
        (lambda: changed(format_version=4), "format version 4, .* upgrade"),
        (lambda: changed(format="dasolus-state"), "not in the dasolus-replay format"),
        (lambda: changed(env="dubh_solus_v9"), "unknown game 'dubh_solus_v9'"),
        (lambda: changed(actoins=[]), "Did you mean 'actions'"),
        (lambda: changed(options={"turn_limit": 0}), "turn_limit: .* from 1 to 10,000"),
        (lambda: changed(players=["one"]), "players must be two names"),
        (lambda: changed(chance=[[9, 9], 1]), "hands must be"),
        (lambda: changed(start={}), "not in the dasolus-state format"),
        (lambda: changed(Seed=1), "'seed' is given twice"),
        (lambda: stored_text().replace('"stops"', '"glas": true, "stops"'), "'options.glas' is given twice"),
        (lambda: stored_text()[:-120], "not valid JSON: .* line"),
        (lambda: b"\x89PNG\x00\xff", "not valid JSON"),
        (lambda: "[" * 30 + "]" * 30, "more than 20 levels deep"),
        (lambda: "[" * 500_000, "more than 20 levels deep"),
        (lambda: stored_text() + " " * 1_000_000, "larger than the limit of 1,000,000 bytes"),
    ],
)
def test_a_damaged_record_is_refused_with_the_reason(damage, reason):
    with pytest.raises(InputError, match=f"^the replay.*{reason}"):
        Replay.from_json(damage())


@pytest.mark.parametrize(
    ("module", "options", "chance", "earlier"),
    [
        (dubh_solus_v0, {}, None, []),
        (das_v0, {}, ["wild", "gold"], []),
        (das_v0, {"patrons": False}, None, [0]),
        (das_v0, {"patrons": False, "seals": (0, 2)}, None, []),
    ],
    ids=["dubh_solus", "choosing", "one_has_laid", "seal_lead"],
)
def test_both_cannot_forfeit_where_only_one_acts(module, options, chance, earlier):
    game = module.env(**options).game
    with pytest.raises(InputError, match=f"step {len(earlier) + 1}: both players cannot forfeit at once"):
        Replay(game, [*earlier, None], chance=chance, forfeit=True)


def test_both_forfeit_where_they_lay_at_once_and_a_saved_state_says_so_only_there():
    state = Replay(das_v0.env(patrons=False).game, [None], forfeit=True).final_state
    assert das_v0.load_state(state.to_json()).returns == [-1, -1]
    saved = json.loads(state.to_json())
    saved["observation"]["seals"] = [0, 2]
    with pytest.raises(InputError, match="only where they lay their tiles at once"):
        das_v0.load_state(json.dumps(saved))


def test_a_start_cannot_be_given_with_chance():
    with pytest.raises(InputError, match="start or chance, not both"):
        Replay("das", [], start=Replay("das", []).final_state, chance=["gold", "life"])


@pytest.mark.parametrize("content", ["my notes", '{"format": "dasolus-state"}', '{"about": "dasolus-replay"}'])
def test_saving_replaces_only_a_replay_unless_told_to(tmp_path, content):
    path = tmp_path / "notes.json"
    path.write_text(content)
    with pytest.raises(InputError, match="does not hold a replay"):
        Replay("das", [], seed=1).save(path)
    assert path.read_text() == content
    assert Replay.load(Replay("das", [], seed=1).save(path, overwrite=True)).seed == 1
    assert Replay.load(Replay("das", [], seed=2).save(path)).seed == 2
