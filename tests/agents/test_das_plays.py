"""The Das agents against their definitions."""

from itertools import combinations, product

import numpy as np
import pytest
from agent_helpers import start, to_act
from plain.das import LAYOUTS, aspects, points, sign, worth

from dasolus.agents import load
from dasolus.evaluation import best_response, evaluate

PLAYS = ["conservative", "tra_gar", "jun_pyo", "gem_dee", "boh_chi", "min_lew", "soft_min_lew", "xen"]


def fixed_tiles(play, own, opposing):
    """The choices of a play, each a map from column to tile."""
    if play == "xen":
        return [dict(enumerate((1, 2, 3, 4, 5))), dict(enumerate((5, 4, 3, 2, 1)))]
    if own is None or play in ("conservative", "tra_gar", "faa"):
        return [{}]
    return {
        "jun_pyo": [{4 - opposing: 5}],
        "gem_dee": [{own: 5} if own == 4 - opposing else {own: 5, 4 - opposing: 1}],
        "boh_chi": [{column: 5} for column in range(5) if worth(column, own) == 2],
        "min_lew": [{own: 1}],
        "soft_min_lew": [{own: 2}, {own: 3}],
    }[play]


def defined_chances(play, own, opposing):
    def fits(tiles, fixed):
        rest = sorted((column for column in range(5) if column not in fixed), key=lambda column: tiles[column])
        priorities = [(worth(column, own), worth(4 - column, opposing)) for column in rest]
        return all(tiles[c] == tile for c, tile in fixed.items()) and all(
            a <= b for a, b in combinations(priorities, 2)
        )

    choices = np.array([[fits(tiles, fixed) for tiles in LAYOUTS] for fixed in fixed_tiles(play, own, opposing)])
    return (choices / choices.sum(axis=1, keepdims=True)).mean(axis=0)


def layouts_played(name, state):
    chances = load(name, "das").probabilities(to_act(state))
    return {LAYOUTS[action] for action in np.flatnonzero(chances)}


@pytest.mark.parametrize("play", [*PLAYS, "faa"])
def test_a_play_is_its_definition_for_all_patrons_in_both_seats(play):
    agent = load(play, "das")
    for own, opposing in product(range(5), repeat=2):
        expected = defined_chances(play, own, opposing)
        host = start("das", chance={"rolls": [aspects("gold")[own], aspects("gold")[opposing]]})
        guest = start("das", chance={"rolls": [aspects("tears")[opposing], aspects("tears")[own]]}, tribe="tears")
        guest.apply(17)
        for state in (host, guest):
            assert np.allclose(agent.probabilities(to_act(state))[:120], expected)
    simple = agent.probabilities(to_act(start("das", patrons=False)))
    assert np.allclose(simple[:120], defined_chances(play, None, None))


@pytest.mark.parametrize("name", [*PLAYS, "faa", "nash"])
def test_a_wild_takes_the_middle_column(name):
    for rolls in (["wild", "life"], ["tears", "wild"]):
        assert load(name, "das").probabilities(to_act(start("das", chance={"rolls": rolls})))[122] == 1


def test_conservative_play_matches_the_treatise():
    assert layouts_played("conservative", start("das", chance={"rolls": ["blood", "blood"]})) == {(3, 5, 4, 2, 1)}
    assert layouts_played("conservative", start("das", chance={"rolls": ["gold", "blood"]})) == {(1, 3, 5, 4, 2)}


def lay(state, host_tiles, guest_tiles):
    """Play one game of a series, and any wilds that open the next."""
    for tiles in (host_tiles, guest_tiles):
        state.apply(LAYOUTS.index(tiles))
    while not state.over and 122 in state.legal_actions():
        state.apply(122)


@pytest.mark.parametrize("tribe", ["gold", "tears", "life", "blood"])
@pytest.mark.parametrize("series", ["match", "final"])
def test_faa_best_answers_the_layouts_seen_so_far(tribe, series):
    state, seen = start("das", chance={"rolls": ["life", "gold"]}, tribe=tribe, series=series), []
    for own_tiles, habit in [((2, 5, 3, 4, 1), (1, 4, 3, 5, 2)), ((1, 2, 3, 4, 5), (3, 1, 5, 2, 4))]:
        lay(state, own_tiles, habit)
        seen.append(habit)
        own, opposing = state.game.layout.read(state.observe(0)["observation"], "patrons").argmax(axis=1).tolist()
        aim = sign if series == "match" else int
        earned = {
            tiles: sum(aim(points(tiles, each, own, tribe) - points(each, tiles, opposing, tribe)) for each in seen)
            for tiles in LAYOUTS
        }
        assert {earned[tiles] for tiles in layouts_played("faa", state)} == {max(earned.values())}


def test_faa_remembers_more_than_three_games_of_a_long_final():
    def answer(first_habit):
        state = start("das", patrons=False, series="final")
        for habit in [first_habit] * 5 + [(3, 1, 5, 2, 4)] * 3:
            lay(state, habit[::-1], habit)
        (tiles, *_) = sorted(layouts_played("faa", state))
        return points(tiles, first_habit, None, "gold")

    assert answer((1, 2, 3, 4, 5)) == answer((5, 4, 3, 2, 1)) == 4


def test_faa_trusts_sensed_tiles_over_habit():
    state = start("das", patrons=False, series="match", seals=(0, 1000))
    lay(state, (1, 2, 3, 4, 5), (5, 4, 3, 2, 1))
    state.apply(LAYOUTS.index((5, 3, 1, 2, 4)))
    assert {points(tiles, (5, 3, 1, 2, 4), None, "gold") for tiles in layouts_played("faa", state)} == {4}


def test_faa_beats_a_fixed_habit_that_conservative_play_does_not():
    def habit(view):
        return 122 if view["action_mask"][122] else LAYOUTS.index((2, 4, 5, 3, 1))

    faa, conservative = (
        evaluate(name, habit, game="das", games=200, game_options={"series": "match"}).matches[0].overall.score
        for name in ("faa", "conservative")
    )
    assert faa.low > 0.9 > conservative.high


@pytest.mark.parametrize("options", [{}, {"tribe": "life"}, {"tribe": "blood", "seals": (1, 0), "reward": "points"}])
def test_counter_earns_the_best_response_value_against_conservative_play(options):
    earned = evaluate("counter", "conservative", games=4000, game_options=options).matches[0].overall.mean_return
    assert earned == pytest.approx(np.mean(best_response("conservative", options).values), abs=0.06)
    assert earned > 0.8
