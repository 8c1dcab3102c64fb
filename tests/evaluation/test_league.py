"""Tournaments and the calendar."""

import json
from collections import Counter

import numpy as np
import pytest

from dasolus.agents import AgentError
from dasolus.envs import InputError, das_v0
from dasolus.evaluation import run_league

LAYOUT = das_v0.SERIES_OBSERVATION
SEASONS, CITIES = ["spring", "summer", "fall", "winter"], ["life", "blood", "gold", "tears"]
RISING, FALLING = [1, 2, 3, 4, 5], [5, 4, 3, 2, 1]
BEATS_FALLING = [2, 3, 4, 5, 1]


class Fixed:
    """Always lays the same tiles. RISING against FALLING ties every pair, so such a match is lost by both."""

    def __init__(self, tiles):
        self.tiles, self.rules = tiles, set()

    def act(self, view):
        seen = view["observation"]
        tribe = ["gold", "tears", "life", "blood"][LAYOUT.read(seen, "tribe").argmax()]
        self.rules.add((tribe, int(LAYOUT.read(seen, "series").argmax()), int(LAYOUT.read(seen, "seals")[0])))
        return 122 if view["action_mask"][122] else das_v0.LAYOUTS.tolist().index(self.tiles)


def tournament(players, **settings):
    return run_league({"players": players, **settings})["tournaments"][0]


def check_bracket(held):
    field, byes = held["seeds"], Counter()
    assert len(set(field)) == len(field)
    for played in held["rounds"]:
        assert len(field) > 2
        assert played["bye"] == (min(field, key=lambda name: byes[name]) if len(field) % 2 else None)
        byes[played["bye"]] += 1
        playing = [name for name in field if name != played["bye"]]
        pairs = [(match["host"], match["guest"]) for match in played["matches"]]
        assert pairs == list(zip(playing, playing[::-1], strict=True))[: len(playing) // 2]
        for match in played["matches"]:
            host, guest = zip(match["wins"], match["points"], strict=True)
            assert match["winner"] == (None if host == guest else match["host"] if host > guest else match["guest"])
            assert match["games"] in (2, 3)
        field = [name for name in field if name == played["bye"] or name in {m["winner"] for m in played["matches"]}]
    if final := held["final"]:
        assert [final["host"], final["guest"]] == field
        assert final["games"] >= 3
        assert held["champion"] == final["winner"] == field[np.argmax(final["points"])]
    else:
        assert field == [held["champion"]] * (held["champion"] is not None)


@pytest.mark.parametrize("size", [2, 3, 4, 7, 257])
def test_a_field_of_any_size_plays_down_to_a_champion(size):
    held = tournament([{"agent": "random", "count": size}])
    check_bracket(held)
    assert len(held["seeds"]) == size
    assert [place["place"] for place in held["places"]] == [1, 2, 3][:size]
    assert (held["third_place"] is not None) == (size > 3)


def seeded(*layouts):
    """Players whose ranks make the first the top seed and the last the bottom one."""
    ranks = ["journeyman", *["adept"] * (len(layouts) - 2), "apprentice"]
    return [
        {"agent": Fixed(t), "name": f"p{i}", "rank": r} for i, (t, r) in enumerate(zip(layouts, ranks, strict=True))
    ]


def test_a_double_loss_can_leave_one_player_who_is_champion():
    held = tournament(seeded(RISING, RISING, FALLING))
    check_bracket(held)
    assert held["rounds"][0]["matches"][0]["winner"] is None
    assert (held["champion"], held["final"], held["places"]) == ("p0", None, [{"name": "p0", "place": 1}])


def test_double_losses_can_leave_nobody():
    held = tournament(seeded(RISING, [1, 2, 3, 4, 5], [5, 4, 3, 2, 1], FALLING))
    check_bracket(held)
    assert (held["champion"], held["places"]) == (None, [])


def test_a_double_loss_makes_a_bye_in_the_next_round():
    rounds = [tournament([{"agent": "xen", "count": 16}], seed=seed) for seed in range(4)]
    assert any(played["bye"] for held in rounds for played in held["rounds"])
    assert any(match["winner"] is None for held in rounds for played in held["rounds"] for match in played["matches"])


def test_a_final_drawn_after_100_games_has_no_champion():
    held = tournament(seeded(RISING, FALLING))
    assert (held["final"]["games"], held["champion"]) == (100, None)
    assert [place["place"] for place in held["places"]] == [2, 2]


@pytest.mark.parametrize("city", CITIES)
def test_a_city_plays_by_its_tribes_rules_with_at_most_two_seals(city):
    players = seeded(FALLING, BEATS_FALLING, FALLING)
    players[1]["seals"] = 9
    held = tournament(players, city=city)
    assert players[1]["agent"].rules == {(city, 0, 2), (city, 1, 2)}
    assert held["final"]["seals"] == [0, 2]


@pytest.fixture(scope="module")
def league():
    players = [{"agent": "random", "count": 5, "city": "life"}, {"agent": "conservative", "city": "gold"}]
    return run_league({"years": 4, "players": players})


def test_the_calendar_keeps_to_the_rules_of_entry_and_promotion(league):
    guild = {player["name"]: player["city"] for player in league["players"]}
    rank, majors = dict.fromkeys(guild, "apprentice"), {name: set() for name in guild}
    for year in range(1, 5):
        placed, entered = set(), set()
        for season, major_city in zip(SEASONS, CITIES, strict=True):
            date, abroad = (year, season), set()
            held = {each["city"]: each for each in league["tournaments"] if (each["year"], each["season"]) == date}
            for city in CITIES:
                allowed = {name for name in guild if rank[name] != "apprentice" or guild[name] == city != major_city}
                assert (city in held) == (len(allowed) > 1)
                if city in held:
                    assert (set(held[city]["seeds"]), held[city]["major"]) == (allowed, city == major_city)
                    top = {place["name"] for place in held[city]["places"]}
                    placed, entered = placed | top, entered | allowed
                    abroad |= {name for name in top if guild[name] != city}
                    if city == major_city and held[city]["champion"]:
                        majors[held[city]["champion"]].add(city)
            due = dict(rank)
            for name in guild:
                if majors[name]:
                    due[name] = "grandmaster" if len(majors[name]) == 4 else "master"
                elif name in abroad:
                    due[name] = "journeyman"
                elif season == "winter" and rank[name] == "apprentice" and (name in placed or name not in entered):
                    due[name] = "adept"
            changes = [change for change in league["rank_changes"] if (change["year"], change["season"]) == date]
            assert {(c["name"], c["from"], c["to"]) for c in changes} == {
                (name, rank[name], due[name]) for name in guild if rank[name] != due[name]
            }
            rank = due
    assert {change["to"] for change in league["rank_changes"]} >= {"adept", "journeyman", "master"}
    assert {player["name"]: player["rank"] for player in league["players"]} == rank


def test_every_bracket_of_the_calendar_is_sound_and_titles_add_up(league):
    for held in league["tournaments"]:
        check_bracket(held)
    titles = Counter(held["champion"] for held in league["tournaments"])
    assert all(player["titles"] == titles[player["name"]] for player in league["players"])
    assert sum(held["year"] == 4 for held in league["tournaments"]) == 16


class Fading:
    """Beats FALLING in its first series, and loses to it from then on."""

    def __init__(self, series):
        self.series = series

    def reset(self, seed):
        self.series -= 1

    def act(self, view):
        tiles = [2, 3, 4, 5, 1] if self.series >= 0 else [5, 1, 2, 3, 4]
        return 122 if view["action_mask"][122] else das_v0.LAYOUTS.tolist().index(tiles)


def career(good_series, years):
    star = {"agent": Fading(good_series), "name": "star", "rank": "adept", "city": "life"}
    result = run_league({"years": years, "players": [star, {"agent": Fixed(FALLING), "rank": "adept"}]})
    return [(c["year"], c["season"], c["to"]) for c in result["rank_changes"] if c["name"] == "star"]


def test_a_master_lapses_after_ten_years_without_a_major():
    assert career(1, 11) == [(1, "spring", "master"), (11, "spring", "journeyman")]


def test_a_further_major_puts_off_the_lapse():
    assert career(6, 11) == [(1, "spring", "master"), (11, "summer", "journeyman")]


def test_all_four_majors_make_a_grandmaster_for_life():
    assert career(16, 12) == [(1, "spring", "master"), (1, "winter", "grandmaster")]


def test_the_seed_settles_the_result():
    first, again, other = (run_league("tournament", [f"seed={seed}"]) for seed in (1, 1, 2))
    assert json.loads(json.dumps(first)) == again
    assert first["tournaments"] != other["tournaments"]
    assert (first["format"], first["format_version"]) == ("dasolus-league", 1)


def test_the_shipped_leagues_take_overrides():
    assert len(run_league("ten_years", ["years=1"])["players"]) == 32
    assert run_league("tournament", ["years=1"])["years"] == 1
    assert run_league("tournament", ["city=Tears"])["tournaments"][0]["city"] == "tears"


def test_players_that_would_share_a_name_are_numbered():
    players = ["xen", "xen", {"agent": "random", "name": "xen 1"}, {"agent": "xen", "name": 7}]
    assert set(tournament(players)["seeds"]) == {"xen 1", "xen 2", "xen 3", "7"}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "players: is required"),
        ({"players": ["xen"]}, "from 2 to 4,096"),
        ({"players": [{"agent": "xen", "count": 4096}, "xen"]}, "from 2 to 4,096"),
        ({"players": "xen"}, "valid list"),
        ({"players": ["xen", "greedy"]}, "agent 'greedy' plays dubh_solus, not das"),
        ({"players": ["xen", None]}, "not an agent"),
        ({"players": ["xen", {"agent": "xen", "seals": -1}]}, "seals"),
        ({"players": ["xen", {"agent": "xen", "rank": "master"}]}, "rank"),
        ({"players": [{"agent": "xen", "name": "a"}] * 2}, "more than one entry"),
        ({"players": [{"agent": Fading(1), "count": 2}]}, "an object of its own"),
        ({"players": ["xen"] * 2, "city": "death"}, "city"),
        ({"players": ["xen"] * 2, "years": 0}, "years"),
        ({"players": ["xen"] * 2, "year": 1}, "Did you mean 'years'"),
        ({"players": ["xen"] * 2, "years": 1, "city": "gold"}, "not both"),
        ("tournamnet", "Did you mean 'tournament'"),
    ],
)
def test_bad_configs_are_refused(config, message):
    with pytest.raises(InputError, match=message):
        run_league(config)


def test_a_failing_player_is_reported_with_the_citys_rules():
    with pytest.raises(AgentError, match=r"'Fixed' raised ValueError.*tribe=life, series=final"):
        tournament(["xen", Fixed([1, 1, 1, 1, 1])], city="life")


def test_a_mapping_extends_a_league_as_a_file_does(tmp_path):
    assert run_league({"extends": "tournament", "seed": 4}) == run_league("tournament", ["seed=4"])
    (tmp_path / "base.yaml").write_text("players: [xen, 'mine:make']")
    with pytest.raises(InputError, match="names the import path"):
        run_league({"extends": tmp_path / "base.yaml"})
