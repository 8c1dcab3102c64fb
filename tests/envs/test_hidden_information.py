"""Change only what a player must not know, and all that reaches that player stays the same."""

import numpy as np
import pytest
from env_helpers import ENDGAME, PLAYERS, REFERENCE_GAMES, fields, reference_states, same, start

from dasolus.envs import das_v0, dubh_solus_v0
from dasolus.envs.das_v0 import LAYOUTS
from dasolus.envs.text import prompt


def through_aec(module, options, seed, chance, actions, seat):
    env, me = module.env(render_mode="ansi", render_view=PLAYERS[seat], **options), PLAYERS[seat]
    env.reset(seed=seed, options=chance)
    for action in [None, *actions]:
        if action is not None:
            env.step(action)
        view = env.observe(me)
        yield view, module.features(view), env.render(), env.agent_selection, env.infos[me], env.rewards[me]
        yield [env.game.with_feature_set(each).features(view) for each in env.game.feature_sets[1:]]
        if env.agent_selection == me:
            yield env.last(), env.clone_state().render()
            yield view["action_mask"].any() and [prompt(view, legal_moves) for legal_moves in (True, False)]
    yield env.history(me)


def through_parallel(module, options, seed, chance, actions, seat):
    env, me = module.parallel_env(render_mode="ansi", render_view=PLAYERS[seat], **options), PLAYERS[seat]
    results, actions = env.reset(seed=seed, options=chance), list(actions)
    while True:
        yield [result[me] for result in results], env.render()
        together = all(view["action_mask"].sum() > 1 for view in results[0].values())
        deciding = PLAYERS if together else [PLAYERS[env.clone_state().player]]
        if len(actions) < len(deciding):
            break
        results = env.step({player: actions.pop(0) for player in deciding})
    yield env.history(me)


def through_batch(module, options, seed, chance, actions, seat):
    games = module.batch(1, seed, **options)
    step = games.reset(**chance)
    for action in [None, *actions]:
        if action is not None:
            step = games.step([action])
        yield games.observe(seat), step.player, step.rewards, step.done, step.final_observation[:, seat]
        if step.player[0] == seat:
            yield step.observation, step.action_mask


every_form = pytest.mark.parametrize("through", [through_aec, through_parallel, through_batch])
every_series = pytest.mark.parametrize("series", ["game", "match", "final"])


def assert_all_alike(experiences):
    first, *others = map(list, experiences)
    assert others
    assert all(same(first, other) for other in others)


def earlier_game(series):
    return [] if series == "game" else [17, 80]


@every_form
@every_series
@pytest.mark.parametrize("seals", [(0, 0), (0, 3), (8, 1)])
def test_tiles_that_are_not_sensed_stay_hidden(through, series, seals):
    options, second = {"patrons": False, "series": series, "seals": seals}, int(seals[0] <= seals[1])
    counts = set()
    for seed in range(8):
        state = start(das_v0, seed, **options)
        for action in [*earlier_game(series), 45]:
            state.apply(action)
        shown = np.array(fields(state, second)["tiles"][1])
        counts.add(np.count_nonzero(shown))
        fitting = np.flatnonzero(((LAYOUTS == shown) | (shown == 0)).all(axis=1))
        if len(fitting) > 1:
            assert_all_alike(
                through(das_v0, options, seed, {}, [*earlier_game(series), layout], second)
                for layout in fitting[[0, len(fitting) // 2, -1]]
            )
    assert (len(counts) > 1) == any(seals)


@every_form
@every_series
@pytest.mark.parametrize("seat", [0, 1])
def test_the_guests_roll_is_unseen_while_the_host_chooses(through, series, seat):
    assert_all_alike(
        through(das_v0, {"series": series}, 0, {"rolls": ["wild", roll]}, [], seat) for roll in ("life", "gold", "wild")
    )


@every_form
@every_series
@pytest.mark.parametrize("seals", [(0, 6), (6, 0)])
def test_the_player_with_fewer_seals_never_learns_how_much_was_sensed(through, series, seals):
    options, first = {"patrons": False, "series": series, "seals": seals}, int(np.argmin(seals))
    actions = [*earlier_game(series), 45]
    assert_all_alike(through(das_v0, options, seed, {}, actions, first) for seed in range(6))
    leaders = [list(through(das_v0, options, seed, {}, actions, 1 - first)) for seed in range(6)]
    assert not all(same(leaders[0], other) for other in leaders)


@every_form
@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize(("number", "length"), [(0, 14), (2, 30), (7, 20), (12, 100)])
def test_the_opposing_cards_stay_hidden(through, seat, number, length):
    game = REFERENCE_GAMES[number]
    possible = fields(list(reference_states(game))[length], seat)["possible_hands"][1]
    hands = dubh_solus_v0.HANDS[np.flatnonzero(possible)[[0, -1]]].tolist()
    assert hands[0] != hands[1]
    deals = [{"hands": [game["hands"][0], hand] if seat == 0 else [hand, game["hands"][1]]} for hand in hands]
    assert_all_alike(through(dubh_solus_v0, game["options"], 0, deal, game["actions"][:length], seat) for deal in deals)


@every_form
@pytest.mark.parametrize("answer", [272, 273])
def test_a_lie_that_will_cost_stays_hidden_until_the_end(through, answer):
    options, mirror = ENDGAME | {"lie_cost": 0.5}, dubh_solus_v0.MIRROR
    actions = [253, answer, 11, 196 + 12, 98 + mirror[8], 196 + mirror[7], 12, 196 + 11, 98 + mirror[7]]
    deals = [{"hands": [[2, 1, 1, 1], hand]} for hand in ENDGAME["deal"]]
    assert_all_alike(through(dubh_solus_v0, options, 0, deal, actions, 0) for deal in deals)


def test_history_keeps_every_view_but_not_the_opposing_layout():
    env = das_v0.env()
    env.reset(seed=0, options={"rolls": ["wild", "gold"]})
    views = [env.observe("player_1")["observation"]]
    for action in (121, 7, 9):
        env.step(action)
        views.append(env.observe("player_1")["observation"])
    players, actions, observations = zip(*env.history("player_1"), strict=True)
    assert (players, actions) == ((None, "player_0", "player_0", "player_1"), (None, 121, None, 9))
    assert same(observations, views)


def test_the_view_of_everything_shows_the_hidden_part():
    state = start(dubh_solus_v0, chance={"hands": [[2, 1, 1, 1], [0, 0, 0, 5]]})
    assert "5 air" in state.render("all")
    assert "5 air" not in state.render()
    state = start(das_v0, patrons=False)
    state.apply(0)
    assert "[5]" in state.render("all")
    assert "[5]" not in state.render()
