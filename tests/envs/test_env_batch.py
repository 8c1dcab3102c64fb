"""Batches of games."""

import copy
import pickle

import numpy as np
import pytest
from env_helpers import both_games, every_setup, random_actions, same, start

from dasolus.envs import Batch, IllegalActionError, InputError, das_v0, dubh_solus_v0

ARRAYS = ("observation", "action_mask", "player", "rewards", "done", "final_observation", "final_state")
OTHER_DAS_OPTIONS = {"patrons": False, "tribe": "life", "seals": (0, 1), "reward": "points"}
OTHER_DUBH_SOLUS_OPTIONS = {
    "glas": True,
    "turn_limit": 59,
    "stops": 1,
    "questions_per_stop": 1,
    "dark_may_lie": False,
    "return_on_capture": True,
    "spirits_ignore_cards": True,
    "reward": "points",
}


def arrays(step):
    return [getattr(step, name) for name in ARRAYS]


def steps(games, step, count, reuse=False):
    generator = np.random.default_rng(0)
    for _ in range(count):
        step = games.step(random_actions(step.action_mask, generator), out=step if reuse else None)
        yield step


def illegal_actions(step):
    return step.action_mask.argmin(axis=1)


@every_setup
def test_a_batch_equals_single_envs_through_automatic_resets(module, options):
    seeds, generator = [7, 0, 2**40], np.random.default_rng(0)
    games, envs = module.batch(3, **options), [module.env(**options) for _ in seeds]
    step, endings = games.reset(seeds=seeds), 0
    for env, seed in zip(envs, seeds, strict=True):
        env.reset(seed=seed)
    for _ in range(110):
        actions = random_actions(step.action_mask, generator)
        step = games.step(actions)
        for index, env in enumerate(envs):
            env.step(actions[index])
            assert step.rewards[index].tolist() == list(env.rewards.values())
            assert step.done[index] == env.terminations["player_0"]
            last_views = np.array([env.observe(player)["observation"] for player in env.possible_agents])
            assert same(step.final_observation[index], last_views * step.done[index])
            assert same(step.final_state[index], env.state() * step.done[index])
            if step.done[index]:
                endings += 1
                env.reset()
            assert env.agent_selection == f"player_{step.player[index]}"
            assert same(env.last()[0], {"observation": step.observation[index], "action_mask": step.action_mask[index]})
            assert same(games.state()[index], env.state())
    assert endings >= 3


@both_games
def test_chance_depends_only_on_the_seed_the_index_and_the_episode(module, options):
    resets = module.batch(5, seed=9, **options)
    expected = [(resets.reset(), resets.state())[1] for _ in range(30)]
    assert same(expected[0][0], start(module, 9, **options).vector())
    assert len({states.tobytes() for states in expected}) == 30
    assert len({states.tobytes() for states in np.swapaxes(expected, 0, 1)}) == 5

    games, generator, episodes = (
        module.batch(3, seed=1, illegal="forfeit", **options),
        np.random.default_rng(0),
        np.zeros(3, int),
    )
    step = games.reset(seed=9)
    for _ in range(29):
        slips = generator.random(3) < 0.3
        step = games.step(np.where(slips, illegal_actions(step), random_actions(step.action_mask, generator)))
        episodes += step.done
        for index in np.flatnonzero(step.done):
            assert same(games.state()[index], expected[episodes[index]][index])
    assert episodes.min() > 1


def test_fixed_chance_is_for_all_or_for_each_and_lasts_one_episode():
    hands = np.array([[[5, 0, 0, 0], [0, 5, 0, 0]], [[0, 0, 5, 0], [0, 0, 0, 5]]])
    games, plain = dubh_solus_v0.batch(2, illegal="forfeit"), dubh_solus_v0.batch(2)
    games.reset(hands=hands[0])
    assert games.hidden(0).tolist() == [[0, 5, 0, 0]] * 2
    step = games.reset(hands=hands)
    assert same(games.hidden([1, 0]), hands[[0, 1], [0, 1]])
    games.step(illegal_actions(step))
    for _ in range(3):
        plain.reset()
    assert same(games.state(), plain.state())
    step = das_v0.batch(2).reset(rolls=[["gold", "wild"], ["wild", "life"]])
    assert step.player.tolist() == [1, 0]


@both_games
def test_games_that_are_not_active_stand_still_whatever_their_actions(module, options):
    games = module.batch(3, **options)
    step, before = games.reset(), games.state()
    step = games.step([step.action_mask[0].argmax(), illegal_actions(step)[1], -1], active=[True, False, False])
    assert (games.state() == before).all(axis=1).tolist() == [False, True, True]
    assert not step.done.any() and not step.rewards.any()


@both_games
@pytest.mark.parametrize("autoreset", [True, False])
def test_an_illegal_action_ends_only_its_own_game_which_is_paid_once(module, options, autoreset):
    games = module.batch(3, autoreset=autoreset, illegal="forfeit", **options)
    first = games.reset()
    step = games.step(np.where([False, True, False], illegal_actions(first), first.action_mask.argmax(axis=1)))
    assert step.done.tolist() == [False, True, False]
    assert step.rewards[1, first.player[1]] == -1
    assert np.abs(step.rewards).sum(axis=1).tolist() == [0, 2, 0]
    assert step.action_mask[1].any() == autoreset
    ended, step = games.state()[1], games.step(step.action_mask.argmax(axis=1))
    assert not step.rewards.any()
    assert step.done[1] == same(games.state()[1], ended) == (not autoreset)


@both_games
@pytest.mark.parametrize("is_direct", [False, True])
def test_by_default_an_illegal_action_is_named_and_moves_no_game(module, options, is_direct):
    games = Batch(module.env(**options).game, 3) if is_direct else module.batch(3, **options)
    step = games.reset()
    before, shown = games.snapshot(), copy.deepcopy(arrays(step))
    actions = np.where([False, False, True], illegal_actions(step), step.action_mask.argmax(axis=1))
    with pytest.raises(IllegalActionError, match=f"in game 2, action {actions[2]} "):
        games.step(actions, out=step)
    assert same(games.snapshot(), before) and same(arrays(step), shown)


@both_games
def test_returned_arrays_are_overwritten_only_when_passed_back(module, options):
    fresh, reusing = module.batch(4, **options), module.batch(4, **options)
    kept = list(steps(fresh, fresh.reset(), 40))
    buffer = reusing.reset()
    memory = buffer.observation
    for old, step in zip(kept, steps(reusing, buffer, 40, reuse=True), strict=True):
        assert step is buffer and step.observation is memory
        assert same(arrays(old), arrays(step))
    assert any(step.done.any() for step in kept)


def test_a_large_batch_uses_memory_again_only_once_every_view_of_it_is_gone():
    games, addresses = dubh_solus_v0.batch(3000), set()
    step = games.reset()
    kept = step.observation[-2:].T, memoryview(games.reset().observation[0])
    expected = [np.array(view) for view in kept]
    for _ in range(6):
        step = games.step(step.action_mask.argmax(axis=1))
        addresses.add(step.observation.ctypes.data)
    assert len(addresses) == 2 and same([np.array(view) for view in kept], expected)
    assert same(pickle.loads(pickle.dumps(games)).state(), games.state())


@every_setup
@pytest.mark.parametrize("autoreset", [True, False])
def test_a_snapshot_or_a_pickle_continues_exactly(module, options, autoreset):
    games = module.batch(6, seed=4, autoreset=autoreset, **options)
    *_, step = steps(games, games.reset(), 7)
    restored, unpickled = module.batch(6, seed=5, autoreset=autoreset, **options), pickle.loads(pickle.dumps(games))
    runs = [(games, step), (restored, restored.restore(copy.deepcopy(games.snapshot()))), (unpickled, step)]
    first, *others = ([*map(arrays, steps(each, last, 60)), arrays(each.reset())] for each, last in runs)
    assert all(same(first, other) for other in others)


@both_games
def test_a_snapshot_of_another_batch_is_refused(module, options):
    def snapshot(size, **changes):
        games = module.batch(size, **options | changes)
        games.reset()
        return games.snapshot()

    for given, reason in [
        (snapshot(3), "must be 2 whole numbers"),
        (snapshot(2) | {"state": snapshot(3)["state"]}, "must have the shape"),
        (snapshot(2, reward="points"), "but the batch has"),
        ({"state": snapshot(2)["state"]}, "keys state, chance"),
    ]:
        with pytest.raises(InputError, match=reason):
            module.batch(2, **options).restore(given)


@pytest.mark.parametrize(
    ("module", "options", "other"),
    [(das_v0, {}, {key: value}) for key, value in OTHER_DAS_OPTIONS.items()]
    + [(das_v0, {"series": "match"}, {"series": "final"})]
    + [(dubh_solus_v0, {}, {key: value}) for key, value in OTHER_DUBH_SOLUS_OPTIONS.items()],
    ids=lambda given: "-".join(given) if isinstance(given, dict) else "",
)
def test_a_snapshot_is_refused_if_any_row_has_other_options(module, options, other):
    games, stranger = module.batch(3, **options), module.batch(3, **options | other)
    games.reset(), stranger.reset()
    before, mixed = games.snapshot(), games.snapshot()
    mixed["state"][2] = stranger.state()[2]
    with pytest.raises(InputError, match=r"game 2 of the snapshot has .*, but the batch has"):
        games.restore(mixed)
    assert same(games.snapshot(), before)
    with pytest.raises(InputError, match=r"a row of state\(\) shows .*, but the batch"):
        games.reset(states=mixed["state"])


@both_games
def test_a_snapshot_is_refused_if_any_row_contradicts_itself(module, options):
    games = module.batch(3, **options)
    games.reset()
    snapshot = games.snapshot()
    snapshot["state"][1, games.game.layout["phase"]] = 0
    with pytest.raises(InputError, match=r"game 1 of the snapshot .* contradict"):
        games.restore(snapshot)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda games: games.step([0]), "2 whole numbers"),
        (lambda games: games.step([0.0, 0.0]), "2 whole numbers"),
        (lambda games: games.step([[0], [0, 0]]), "2 whole numbers"),
        (lambda games: games.step([0, 126]), r"from 0 to 125, not 126 \(game 1\)"),
        (lambda games: games.step(np.array([-1, 0], np.int8)), r"not -1 \(game 0\)"),
        (lambda games: games.step(np.array([0, 2**64 - 1], np.uint64)), "not 18446744073709551615"),
        (lambda games: games.step([0, 0], active=[0, 1]), "2 booleans"),
        (lambda games: games.step([0, 0], out=das_v0.batch(2).reset()), "this batch returned"),
        (lambda games: games.reset(hands=[]), "Allowed: seed, seeds, active, rolls"),
        (lambda games: games.reset(seed=1, seeds=[1, 2]), "not both"),
        (lambda games: games.reset(seeds=[1, -2]), "negative"),
        (lambda games: games.observe([0, 2]), "0 or 1"),
        (lambda games: games.clone_state(2), "from 0 to 1"),
        (lambda _: das_v0.batch(0), "from 1 to 1,000,000"),
        (lambda _: das_v0.batch(2).step([0, 0]), r"call reset\(\) first"),
    ],
)
@pytest.mark.parametrize("illegal", ["raise", "forfeit"])
def test_bad_input_says_what_is_allowed_and_moves_no_game(call, reason, illegal):
    games = das_v0.batch(2, illegal=illegal, patrons=False)
    games.reset()
    before = games.state()
    with pytest.raises(InputError, match=reason):
        call(games)
    assert same(games.state(), before)


def test_resetting_some_games_leaves_the_others_and_their_episodes_alone():
    partly, wholly = dubh_solus_v0.batch(4, seed=1), dubh_solus_v0.batch(4, seed=1)
    wholly.reset()
    partly.step(partly.reset().action_mask.argmax(axis=1))
    before, chosen = partly.state(), np.array([True, False, False, True])
    partly.reset(active=chosen), wholly.reset()
    assert np.array_equal(partly.state(), np.where(chosen[:, None], wholly.state(), before))
    partly.reset(active=~chosen)
    assert np.array_equal(partly.state(), wholly.state())
