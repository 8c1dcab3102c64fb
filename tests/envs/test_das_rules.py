"""The rules of Das: worked games, series, chance, and agreement with the plain implementation."""

import random
from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest
from env_helpers import fields, start
from plain import das as plain
from scipy import stats

from dasolus.envs import das_v0

TRIBES = ("gold", "tears", "life", "blood")
FIELDS = das_v0.SERIES_OBSERVATION


def lay(tiles):
    return plain.LAYOUTS.index(tuple(map(int, tiles)))


def played(games, rolls=None, **options):
    """The state after these (host, guest) layouts. Without rolls it is simple Das."""
    state = start(das_v0, chance={"rolls": rolls}, patrons=rolls is not None, **options)
    for host, guest in games:
        state.apply(lay(host))
        state.apply(lay(guest))
    return state


def test_layout_ids_are_the_permutations_in_order():
    assert list(map(tuple, das_v0.LAYOUTS.tolist())) == plain.LAYOUTS


@pytest.mark.parametrize(
    ("rolls", "tiles", "points"),
    [
        (["blood", "gold"], ("35421", "13542"), [5, 5]),
        (["blood", "gold"], ("35412", "13542"), [6, 5]),
        (["blood", "gold"], ("35421", "23514"), [3, 7]),
        (["death", "gold"], ("34512", "24531"), [2, 2]),
        (["life", "blood"], ("54312", "45213"), [6, 5]),
    ],
)
def test_the_worked_games_of_the_treatise(rolls, tiles, points):
    state = played([tiles], rolls)
    assert fields(state)["points"] == points
    assert state.returns == [np.sign(points[0] - points[1]), np.sign(points[1] - points[0])]


def test_uniform_simple_das_draws_23_games_in_60():
    games = das_v0.batch(120 * 120, patrons=False)
    games.reset()
    for layouts in np.divmod(np.arange(120 * 120), 120):
        step = games.step(layouts)
    assert step.done.all()
    assert (step.rewards[:, 0] == 0).sum() * 60 == 23 * 120 * 120


@pytest.mark.parametrize(
    ("tribe", "points"), [("gold", [4, 1]), ("tears", [4, 1]), ("life", [5, 0]), ("blood", [5, 1])]
)
def test_each_tribe_scores_one_pair_of_layouts_in_its_own_way(tribe, points):
    assert fields(played([("12345", "43215")], tribe=tribe))["points"] == points


def test_the_tears_tribe_puts_tears_first():
    state = played([], ["tears", "life"], tribe="tears")
    assert np.argmax(fields(state)["patrons"], axis=1).tolist() == [0, 1]


def test_the_host_chooses_a_wild_first_and_the_guest_knows_the_choice():
    state = played([], ["wild", "wild"])
    assert (state.player, state.legal_actions()) == (0, [120, 121, 122, 123, 124])
    state.apply(123)
    assert (state.player, state.legal_actions()) == (1, [120, 121, 122, 123, 124])
    assert fields(state, 1)["patrons"] == [[0, 0, 0, 0, 0], [0, 0, 0, 1, 0]]


BIG_WIN, SMALL_WIN, DRAW = ("12345", "43215"), ("12345", "32154"), ("12345", "54321")  # 4:1, 3:2 and 0:0
BIG_LOSS, SMALL_LOSS = BIG_WIN[::-1], SMALL_WIN[::-1]


@pytest.mark.parametrize(
    ("series", "games", "returns"),
    [
        pytest.param("match", [SMALL_WIN, SMALL_WIN], [1, -1], id="two wins end a match"),
        pytest.param("match", [DRAW, SMALL_LOSS, DRAW], [-1, 1], id="one win and two draws"),
        pytest.param("match", [SMALL_WIN, BIG_LOSS, SMALL_WIN], [1, -1], id="wins come before points"),
        pytest.param("match", [SMALL_WIN, BIG_LOSS, DRAW], [-1, 1], id="points part equal wins"),
        pytest.param("match", [BIG_WIN, BIG_LOSS, DRAW], [-1, -1], id="both lose a level match"),
        pytest.param("final", [SMALL_WIN, SMALL_WIN, BIG_LOSS], [-1, 1], id="a final counts only points"),
        pytest.param("final", [BIG_WIN, BIG_LOSS, DRAW, DRAW, SMALL_WIN], [1, -1], id="a level final goes on"),
        pytest.param("final", [DRAW] * 100, [0, 0], id="a final is drawn after 100 games"),
    ],
)
def test_how_a_series_ends(series, games, returns):
    before, state = played(games[:-1], series=series), played(games, series=series)
    assert (before.over, before.returns) == (False, [0, 0])
    assert (state.over, state.returns) == (True, returns)
    FIELDS.rows(state.observe(0))


def feed_chance(model, state):
    """Give the plain game the rolls and the sensed count that the compiled one drew."""
    while model.waiting_for in ("roll", "sense"):
        if model.waiting_for == "sense":
            model.sense(int(das_v0.HIDDEN.read(state.hidden(0), "sensed")))
        else:
            patron = fields(state)["patrons"][model.player]
            model.roll(plain.aspects(model.tribe)[patron.index(1)] if any(patron) else "wild")


def expected_view(model, seat):
    pair = (seat, 1 - seat)
    tiles = [list(model.tiles[seat] or [0] * 5), [0] * 5]
    if model.returns is not None:
        tiles[1] = list(model.tiles[1 - seat])
    elif seat == model.leader and model.tiles[1 - seat]:
        tiles[1] = model.sensed()
    view = {"tiles": tiles, "patrons": [[int(model.patrons[p] == column) for column in range(5)] for p in pair]}
    if model.series == "game":
        return view
    blank = {"patrons": [None, None], "tiles": [[0] * 5] * 2, "points": [0, 0]}
    recent = (model.finished[::-1] + [blank] * 3)[:3]
    columns = [plain.aspects(model.tribe).index(aspect) for aspect in plain.aspects("gold")]
    return view | {
        "games_played": len(model.finished),
        "wins": [model.wins(p) for p in pair],
        "totals": [model.total(p) for p in pair],
        "tile_totals": [[sum(game["tiles"][p][column] for game in model.finished) for column in columns] for p in pair],
        "earlier_patrons": [[0 if g["patrons"][p] is None else g["patrons"][p] + 1 for p in pair] for g in recent],
        "earlier_tiles": [[list(game["tiles"][p]) for p in pair] for game in recent],
        "earlier_points": [[game["points"][p] for p in pair] for game in recent],
    }


@pytest.mark.parametrize("tribe", TRIBES)
@pytest.mark.parametrize("series", ["game", "match", "final"])
def test_plain_and_compiled_agree(tribe, series):
    choices = random.Random(tribe + series)
    for patrons, seals, reward in product((True, False), ((0, 0), (2, 2), (5, 0), (1, 7)), ("outcome", "points")):
        options = {"patrons": patrons, "tribe": tribe, "series": series, "seals": seals, "reward": reward}
        for _ in range(4):
            state, model = start(das_v0, choices.getrandbits(32), **options), plain.Das(**options)
            while True:
                feed_chance(model, state)
                assert state.legal_actions() == model.legal_actions()
                for seat in range(2):
                    expected, seen = expected_view(model, seat), fields(state, seat)
                    assert {name: seen[name] for name in expected} == expected
                if state.over:
                    break
                assert state.player == model.player
                action = choices.choice(model.legal_actions())
                state.apply(action)
                model.step(action)
            assert state.returns == model.returns


def rolls_of(games):
    """Both rolls of each fresh game: a column, or 5 for a wild."""
    patrons = FIELDS.read(games.observe(0)["observation"], "patrons")
    host, guest = np.where(patrons.any(axis=2), patrons.argmax(axis=2), 5).T
    return host, np.where(host == 5, das_v0.HIDDEN.read(games.hidden(0), "guest_roll") - 1, guest)


def test_the_dice_are_fair_independent_and_rolled_anew_for_each_game():
    games = das_v0.batch(20_000, series="final")
    step = games.reset()
    first = rolls_of(games)
    for _ in range(4):
        in_first_game = FIELDS.read(step.observation, "games_played") == 0
        step = games.step(step.action_mask.argmax(axis=1), active=in_first_game)
    outcomes = np.ravel_multi_index((*first, *rolls_of(games)), (6,) * 4)
    assert stats.chisquare(np.bincount(outcomes, minlength=6**4)).pvalue > 0.001


@pytest.mark.parametrize("seals", [(1, 0), (0, 2), (3, 8), (12, 0), (0, 10_000)])
def test_the_leader_senses_a_capped_binomial_number_of_tiles(seals):
    games = das_v0.batch(20_000, patrons=False, seals=seals)
    games.reset()
    step = games.step(np.zeros(len(games), int))
    assert (step.player == np.argmax(seals)).all()
    sensed = np.count_nonzero(das_v0.OBSERVATION.read(step.observation, "tiles")[:, 1], axis=1)
    trials = stats.binom(abs(seals[0] - seals[1]), 0.25)
    odds, shares = np.append(trials.pmf(range(4)), trials.sf(3)), np.bincount(sensed, minlength=5) / len(games)
    assert shares == pytest.approx(odds, abs=0.012)
    assert not shares[odds == 0].any()


@cache
def possible_margins(patrons, tribe):
    """Every margin that a game can have."""
    games = das_v0.batch(120 * 120, patrons=patrons, tribe=tribe, reward="points", autoreset=False)
    margins = set()
    for rolls in product(("life", "blood", "gold", "death", "tears"), repeat=2) if patrons else [None]:
        games.reset(rolls=rolls)
        for layouts in np.divmod(np.arange(120 * 120), 120):
            step = games.step(layouts)
        margins |= set(np.unique(step.rewards[:, 0]).tolist())
    return margins


def series_margin(margins, series):
    """The margin of a series that ends with just these games, or None if it would not."""
    wins = Counter(np.sign(margins[:2]).tolist())
    ends_early = series == "match" and max(wins[1], wins[-1]) == 2
    return sum(margins) if len(margins) == (1 if series == "game" else 2 if ends_early else 3) else None


@pytest.mark.parametrize("tribe", TRIBES)
@pytest.mark.parametrize("patrons", [True, False])
@pytest.mark.parametrize("series", ["game", "match", "final"])
def test_a_forfeit_pays_the_widest_margin_that_play_could_give(tribe, patrons, series):
    # A final goes past three games only from level totals, so it then ends by one game's margin.
    runs = [run for length in (1, 2, 3) for run in product(possible_margins(patrons, tribe), repeat=length)]
    widest = max(series_margin(run, series) or 0 for run in runs)
    state = start(das_v0, patrons=patrons, tribe=tribe, series=series, reward="points")
    offender = state.player
    state.apply(125, forfeit=True)
    assert state.over
    assert (state.returns[offender], state.returns[1 - offender]) == (-widest, widest)
