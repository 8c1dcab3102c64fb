"""The options of small games in configs, on the command line and in runs."""

import pytest
from training_helpers import TINY, resumes_exactly

from dasolus.agents import load
from dasolus.cli.arguments import parse_options
from dasolus.envs import InputError
from dasolus.training import load_config, read_metrics, train
from dasolus.training.sweeps.plan import parse_variations

SMALL = {"scenario": "small"}
DUEL = {"bright": {"spirit": [11]}, "dark": {"farmer": [12]}}  # Bright can win before Dark has acted.
QUICK = [*TINY, "workers=1", "total_steps=512"]


def options_of(source, *overrides):
    return load_config(source, overrides).make_game().changed_option_values()


def test_a_scenario_replaces_the_options_of_lower_layers_alone():
    base = {"extends": "dubh_solus", "game_options": {"Turn-Limit": 9, "glas": True}}
    beside = {"extends": "dubh_solus", "game_options": SMALL | {"turn_limit": 9}}
    assert options_of("dubh_solus", "game_options.scenario=small") == SMALL
    assert options_of(base, "game_options={Scenario: Small}") == SMALL | {"glas": True}
    assert options_of(beside) == SMALL | {"turn_limit": 9}
    assert options_of(base, "game_options.turn_limit=7", "game_options.scenario=small")["turn_limit"] == 7
    for source in (beside, load_config(beside), load_config(beside).as_stored()):
        assert options_of(source, "game_options.scenario=medium") == {"scenario": "medium"}
        assert options_of(source, "game_options.lie_cost=1.250") == SMALL | {"turn_limit": 9, "lie_cost": 1.25}


def test_a_scenario_replaces_the_options_of_a_lower_layers_mix():
    mixed = {"extends": "dubh_solus", "game_mix": [{}, {"options": {"deal": "deck", "glas": True}}]}
    games = load_config(mixed, "game_options.scenario=small").mixed_games()
    assert [each.game.changed_option_values() for each in games] == [SMALL, SMALL | {"glas": True}]


def test_a_setup_is_replaced_whole(tmp_path):
    (base := tmp_path / "base.yaml").write_text(f"extends: dubh_solus\ngame_options:\n  setup: {DUEL}\n")
    other = {"bright": {"sailor": [1]}, "dark": {"genius": [2]}}
    assert options_of({"extends": base, "game_options": {"setup": other}})["setup"] == other
    assert options_of(base, f"game_options.setup={other}")["setup"] == other
    assert "setup" not in options_of(base, "game_options.setup=null")
    assert options_of(base, "game_options.setup.dark.farmer=[5]")["setup"] == DUEL | {"dark": {"farmer": [5]}}
    with pytest.raises(InputError, match=r"setup: triangle 11 holds pieces of both sides"):
        options_of(base, "game_options.setup.dark.farmer=[11]")


def test_only_a_real_option_may_have_three_decimals():
    typed = ["lie_cost=1.250", "stops=[1,0]", "questions=[[fire,2]]", "scenario=small"]
    assert parse_options(typed) == SMALL | {"lie_cost": 1.25, "stops": [1, 0], "questions": [["fire", 2]]}
    assert parse_variations(["game_options.lie_cost=0,0.125,1.250"]) == {"game_options.lie_cost": [0, 0.125, 1.25]}
    assert parse_variations(["game_options={lie_cost: 1.250}"]) == {"game_options": [{"lie_cost": 1.25}]}
    for refused in (
        lambda: parse_options(["turn_limit=1.000"]),
        lambda: options_of("dubh_solus", "game_options.stops=1.000"),
    ):
        with pytest.raises(InputError, match="ambiguous"):
            refused()


def test_a_mix_of_small_games_resumes_exactly(tmp_path):
    mix = [{}, {"options": SMALL | {"lie_cost": 0.5}}, {"options": {"setup": DUEL, "stops": [2, 1], "questions": []}}]
    config = {"extends": "dubh_solus", "game_options": {"turn_limit": 2}, "game_mix": mix}
    assert resumes_exactly(config, QUICK, 256, tmp_path)


def test_a_checkpoint_keeps_its_options_until_a_scenario_replaces_them(tmp_path):
    own = {"turn_limit": 3, "deal": "even", "setup": DUEL, "lie_cost": 0.25}
    run = train(
        {"extends": "dubh_solus", "game_options": own, "seat": "player_1", "opponents": ["random"]},
        QUICK,
        tmp_path / "run",
    )
    assert read_metrics(run)[-1]["steps"] >= 512
    assert load(run).game.changed_option_values() == own
    assert load(run, game_options=SMALL).game.changed_option_values() == SMALL | {"lie_cost": 0.25}
