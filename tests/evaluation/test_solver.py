"""The solver against the values in the rules, brute force and played games."""

from functools import cache
from itertools import product
from math import comb

import numpy as np
import pytest
from plain.das import LAYOUTS, aspects, points

from dasolus.agents import load
from dasolus.envs import InputError, das_v0
from dasolus.evaluation import best_response, evaluate, exploitability, grade, solve

PATRON_VALUES = [
    [0, -0.1293, -0.1802, -0.1485, 0],
    [0.1293, 0, 0, 0, 0.1485],
    [0.1802, 0, 0, 0, 0.1802],
    [0.1485, 0, 0, 0, 0.1293],
    [0, -0.1485, -0.1802, -0.1293, 0],
]


def test_the_values_in_the_rules():
    assert solve().patron_values == pytest.approx(np.array(PATRON_VALUES), abs=5e-5)
    assert solve().values == pytest.approx((0, 0), abs=1e-9)
    assert solve().wilds() == {"host": [0, 0, 1, 0, 0], "guest": [[0, 0, 1, 0, 0]] * 5}
    assert best_response("random").patron_values.mean() == pytest.approx(0.469, abs=5e-4)
    assert best_response("conservative").patron_values.mean() == pytest.approx(0.930, abs=5e-4)
    assert solve(seals=(1, 0)).patron_values[2, 2] == pytest.approx(0.1093, abs=5e-5)
    assert solve(seals=(3, 5)).patron_values[2, 2] == pytest.approx(-0.1797, abs=5e-5)


def test_uniform_play_is_an_equilibrium_of_simple_das_and_draws_23_games_in_60():
    assert exploitability("random", {"patrons": False}) == pytest.approx(0, abs=1e-9)
    overall = evaluate("random", "random", game="das", games=20_000, game_options={"patrons": False}).matches[0].overall
    assert overall.draws / 20_000 == pytest.approx(23 / 60, abs=0.015)


EVERY_KIND_OF_GAME = [
    *({"tribe": tribe, "seals": seals} for tribe in ("gold", "tears", "life", "blood") for seals in [(0, 0), (1, 0)]),
    *({"tribe": t, "patrons": False, "seals": (0, lead)} for t in ("gold", "life", "blood") for lead in (0, 2, 3, 4)),
    *({"patrons": False, "seals": (lead, 0)} for lead in (30, 100, 10_000)),
    {"seals": (0, 2)},
    {"tribe": "blood", "reward": "points"},
]


@pytest.mark.parametrize("options", EVERY_KIND_OF_GAME, ids=str)
def test_nash_cannot_be_exploited(options):
    host, guest = solve(**options).values
    assert best_response("nash", options).values == pytest.approx((host, guest), abs=1e-6)
    assert exploitability("nash", options) == pytest.approx(0, abs=1e-6)
    assert host == -guest


class Quirky:
    """Has arbitrary, lopsided chances of its own at each decision."""

    def probabilities(self, view):
        weights = np.random.default_rng(view["observation"].tolist()).random(126) ** 30 * view["action_mask"]
        return weights / weights.sum()


@cache
def scored(patron, tribe):
    return np.array([[points(own, other, patron, tribe) for other in LAYOUTS] for own in LAYOUTS])


def brute_force_responses(agent, tribe):
    """Both seats' best-response values, from the plain rules and views of the real env."""
    env, faces = das_v0.env(tribe=tribe), aspects(tribe)

    def chances(rolls, *actions):
        env.reset(seed=0, options={"rolls": rolls})
        for action in actions:
            env.step(action)
        return agent.probabilities(env.observe(env.agent_selection))

    as_host, as_guest = np.zeros((2, 5, 5))
    for host, guest in product(range(5), repeat=2):
        table, rolls = np.sign(scored(host, tribe) - scored(guest, tribe).T), [faces[host], faces[guest]]
        as_host[host, guest] = (table @ chances(rolls, 0)[:120]).max()
        as_guest[host, guest] = (chances(rolls)[:120] @ -table).max()
    by_own = [(row.sum() + row @ chances([faces[host], "wild"])[120:125]) / 6 for host, row in enumerate(as_host)]
    by_opposing = (as_guest.sum(axis=1) + as_guest.max(axis=1)) / 6
    return (sum(by_own) + max(by_own)) / 6, by_opposing @ (1 + chances(["wild", "life"])[120:125]) / 6


@pytest.mark.parametrize("tribe", ["gold", "tears", "life", "blood"])
def test_best_responses_agree_with_brute_force(tribe):
    for agent in (Quirky(), load("boh_chi")):
        expected = brute_force_responses(agent, tribe)
        assert best_response(agent, {"tribe": tribe}).values == pytest.approx(expected)
        assert exploitability(agent, {"tribe": tribe}) == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("lead", [1, 3, 6])
def test_a_seal_leaders_best_response_agrees_with_brute_force(lead):
    options = {"patrons": False, "seals": (0, lead)}
    env = das_v0.env(**options)
    env.reset(seed=0)
    mix, expected = Quirky().probabilities(env.observe("player_0"))[:120], 0
    earned = np.sign(scored(None, "gold") - scored(None, "gold").T) * mix
    for successes in range(lead + 1):
        sights = [tuple(tile * (tile > 5 - min(successes, 4)) for tile in tiles) for tiles in LAYOUTS]
        value = sum((earned @ [each == sight for each in sights]).max() for sight in set(sights))
        expected += comb(lead, successes) * 0.25**successes * 0.75 ** (lead - successes) * value
    assert best_response(Quirky(), options).values[1] == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{}, {"tribe": "life", "seals": (1, 0)}, {"tribe": "tears", "seals": (0, 1)}], ids=str
)
@pytest.mark.parametrize("name", ["random", "soft_min_lew", "nash"])
def test_best_responses_earn_their_value_in_played_games(name, options):
    response = best_response(load(name, "das"), options)
    (match,) = evaluate(response.agent(), name, games=10_000).matches
    assert [match.in_seat(seat).mean_return for seat in range(2)] == pytest.approx(response.values, abs=0.05)


def test_a_mix_is_labelled_with_its_named_plays():
    mix = solve().mix("player_0", 1, 2)
    chances = [layout["probability"] for layout in mix]
    assert chances == sorted(chances, reverse=True)
    assert sum(chances) == pytest.approx(1)
    for layout in mix:
        tiles = layout["tiles"]
        expected = {
            "conservative": tiles == [3, 5, 4, 2, 1],
            "jun_pyo": tiles[2] == 5,
            "gem_dee": tiles[1:3] == [5, 1],
            "boh_chi": 5 in (tiles[0], tiles[2]),
            "min_lew": tiles[1] == 1,
            "soft_min_lew": tiles[1] in (2, 3),
            "xen": tiles in ([1, 2, 3, 4, 5], [5, 4, 3, 2, 1]),
        }
        assert layout["plays"] == [play for play, holds in expected.items() if holds]


def test_a_mix_is_refused_for_what_cannot_be_seen():
    solution = solve(seals=(1, 0))
    assert (len(solution.mixes(0, 2, 2)), len(solution.mixes(1, 2, 2))) == (6, 1)
    with pytest.raises(InputError, match="cannot have sensed"):
        solution.mix(1, 2, 2, sensed=[5, 0, 0, 0, 0])
    with pytest.raises(InputError, match="columns from 0 to 4"):
        solution.mix(0)


class OnlyActs:
    def __init__(self, name, batched):
        self.act, self.batched = load(name, "das").act, batched


class OnlyKnowsItsChances:
    def __init__(self, name, batched):
        self.probabilities, self.batched = load(name, "das").probabilities, batched


@pytest.mark.parametrize("batched", [False, True])
def test_a_users_probabilities_are_graded_exactly(batched):
    result = grade(OnlyKnowsItsChances("jun_pyo", batched))
    assert (result.value, result.note) == (pytest.approx(exploitability("jun_pyo")), "exact")


@pytest.mark.parametrize("batched", [False, True])
def test_sampled_grades_bracket_the_truth_and_state_their_bias(batched):
    agent, options = OnlyActs("random", batched), {"patrons": False}
    with pytest.warns(UserWarning, match="300 actions.*biased upwards"):
        coarse = exploitability(agent, options, samples=300)
    result = grade(agent, options, samples=30_000 if batched else 1500)
    assert abs(result.lower) < result.value < coarse
    assert "biased upwards" in best_response(agent, options, samples=10).note


def test_an_agent_with_a_memory_is_reset_before_each_sample():
    class Settled:
        def reset(self, seed):
            self.layout = seed % 120

        def act(self, view):
            return self.layout

    class Exact:
        def reset(self, seed):
            self.decisions = 0

        def probabilities(self, view):
            self.decisions += 1
            return view["action_mask"] / view["action_mask"].sum() / self.decisions

    assert grade(Settled(), {"patrons": False}, samples=400).value < 0.2
    assert exploitability(Exact()) == pytest.approx(exploitability("random"))


@pytest.mark.parametrize("series", ["match", "final"])
def test_series_are_plainly_refused(series):
    options = {"series": series}
    for attempt in (
        lambda: solve(**options),
        lambda: exploitability("faa", options),
        lambda: best_response("xen", options),
    ):
        with pytest.raises(InputError, match="only for a single game"):
            attempt()
    report = evaluate("nash", games=2, game_options=options).as_json()
    assert report["exploitability"] is None
    assert "only for a single game" in report["exploitability_note"]


def test_a_file_that_runs_code_is_graded_only_with_trust(tmp_path):
    from stable_baselines3 import PPO

    from dasolus.adapters.sb3 import NativeVecEnv

    model, path = PPO("MlpPolicy", NativeVecEnv("das", 2), n_steps=32), tmp_path / "model.zip"
    model.save(path)
    for measure in (grade, best_response, exploitability):
        with pytest.raises(InputError, match="trust_code"):
            measure(path)
    assert exploitability(path, trust_code=True) == grade(path, trust_code=True).value == exploitability(model)
    assert best_response(path, trust_code=True).values == best_response(model).values
