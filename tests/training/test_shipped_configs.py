"""The shipped configs: their listing, and what the plain name means."""

import json
import re

import pytest
from manual_helpers import ROOT, text

from dasolus.training import load_config


def test_the_listing_has_every_config_with_those_to_start_from_first(dasolus):
    rows = json.loads(dasolus("configs", "--json")[1])
    assert sorted(row["name"] for row in rows) == sorted(path.stem for path in (ROOT / "configs").glob("*.yaml"))
    assert [(row["name"], row["start_here"]) for row in rows[:2]] == [("dubh_solus", True), ("das", True)]
    assert not any(row["start_here"] for row in rows[4:])
    shown = dasolus("configs")[1]
    for row in rows:
        assert load_config(row["name"]).game in row["name"]
        assert re.search(rf"{row['name']} +{re.escape(row['summary'])}", shown) and "format_version" not in shown


def test_the_plain_name_is_the_recommended_recipe():
    config = load_config("dubh_solus")
    assert (config.algorithm, config.ppo.critic, config.network.feature_set) == ("ppo", "state", 3)
    for own in (config, load_config("dubh_solus_expert")):  # From nothing, and with no teacher.
        assert (own.start_from, own.opponents, own.make_game().options.deal) == (None, {"self": 1}, "even")


@pytest.mark.parametrize(
    "variant", ["belief", "demo", "glas", "gru", "liar", "quick", "rnad", "sb3", "silent", "truthful"]
)
def test_a_variant_has_the_features_and_deals_of_the_quick_recipe(variant):
    config = load_config(f"dubh_solus_{variant}")
    assert (config.network.feature_set, config.make_game().options.deal) == (2, "even")


def test_the_changelog_gives_the_earlier_recipe(write):
    [recipe] = re.findall(r"```yaml\n(.*?)```", text(ROOT / "CHANGELOG.md"), re.DOTALL)
    assert load_config(write(recipe)) == load_config(ROOT / "tests" / "data" / "set_1.yaml")
