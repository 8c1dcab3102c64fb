"""A subclass of a game in a user's own folder works everywhere, with no edit to the package."""

import json
import shutil
import subprocess
import sys
from dataclasses import fields
from functools import partial
from importlib import import_module
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import pytest

from dasolus.agents import load
from dasolus.envs import (
    Das,
    DubhSolus,
    EntryPoints,
    InputError,
    Parts,
    Replay,
    das_v0,
    dubh_solus_v0,
    register_game,
    rule,
)
from dasolus.envs.das import rules
from dasolus.envs.dubh_solus import movement, record, turn
from dasolus.envs.text import prompt
from dasolus.evaluation import evaluate, exploitability
from dasolus.evaluation.replays import Film
from dasolus.training import train

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_game.py"
# Without patrons, the host's 1 2 3 4 5 meets 2 3 4 5 1: it has the higher tile once, and the lower four times.
HOST_LAYS, GUEST_LAYS = (das_v0.LAYOUTS.tolist().index(tiles) for tiles in ([1, 2, 3, 4, 5], [1, 5, 4, 3, 2]))
OPTIONS = {"patrons": False, "reward": "points"}


def by_the_script(view):
    return GUEST_LAYS if das_v0.OBSERVATION.read(view["observation"], "seat") else HOST_LAYS


def host_return(env):
    env.reset(seed=0)
    env.step(HOST_LAYS)
    env.step(GUEST_LAYS)
    return env.rewards["player_0"]


@pytest.fixture(autouse=True, scope="module")
def low_das():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLE.parent)
        yield register_game(import_module("own_game").LowDas)


def test_the_rule_changes_in_pettingzoo_and_das_keeps_its_own(low_das):
    assert host_return(pettingzoo.make("aec", "dasolus/low_das-v0", **OPTIONS)) == 3
    assert host_return(das_v0.env(**OPTIONS)) == -3
    both = pettingzoo.make("parallel", "dasolus/low_das-v0", **OPTIONS)
    both.reset(seed=0)
    assert both.step({"player_0": HOST_LAYS, "player_1": GUEST_LAYS})[1]["player_0"] == 3


@pytest.mark.parametrize(("name", "expected"), [("LowDas", 3), ("Das", -3)])
def test_the_rule_changes_in_gymnasium(name, expected):
    settings = {"opponent": by_the_script, "seat": 0, **OPTIONS}
    env, envs = (
        gymnasium.make(f"dasolus/{name}-v0", **settings),
        gymnasium.make_vec(f"dasolus/{name}-v0", 2, **settings),
    )
    env.reset(seed=0)
    envs.reset(seed=0)
    assert [env.step(HOST_LAYS)[1], *envs.step(np.full(2, HOST_LAYS))[1]] == [expected] * 3


def test_its_batches_can_be_staggered(low_das):
    games = EntryPoints(low_das).batch(4, stagger=True, **OPTIONS)
    assert games.reset().player.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(("game", "expected"), [("low_das", 3), ("own_game:LowDas", 3), ("das", -3)])
def test_the_rule_changes_in_evaluate(game, expected, tmp_path):
    report = evaluate(by_the_script, by_the_script, game=game, game_options=OPTIONS, games=2, replays=tmp_path)
    assert [Replay.load(file).final_state.returns[0] for file in tmp_path.rglob("*.json")] == [expected] * 2
    assert report.game.name == ("das" if game == "das" else "low_das")


def test_a_config_learns_the_new_rule(tmp_path):
    run = train({"game": "low_das", "total_steps": 60_000}, out=tmp_path / "run")
    agent = load(run)
    assert evaluate(agent, "random", games=4000).matches[0].overall.score.low > 0.5
    as_a_function = partial(agent.act)  # An Agent would refuse the other game.
    assert evaluate(as_a_function, "random", game="das", games=4000).matches[0].overall.score.high < 0.5


def test_a_finished_state_is_checked_by_the_new_rule(low_das):
    host_return(env := EntryPoints(low_das).env(**OPTIONS))
    saved = env.clone_state().to_json()
    assert EntryPoints(low_das).load_state(saved).returns == [3, -3]
    with pytest.raises(InputError, match="points do not follow"):
        das_v0.load_state(saved.replace("low_das_v0", "das_v0"))


def test_commands_and_workers_take_the_import_path_and_a_stored_one_needs_consent(tmp_path):
    def dasolus(*arguments):
        command = [sys.executable, "-c", "from dasolus.cli.main import main; main()", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=500)

    shutil.copy(EXAMPLE, tmp_path)
    trained = dasolus("train", "das", "game=own_game:LowDas", "total_steps=1", "workers=2", "--out", "run")
    assert trained.returncode == 0, trained.stderr
    resume = ("train", "--resume", "run", "total_steps=40000")
    assert "--trust-code" in dasolus(*resume).stderr
    assert (resumed := dasolus(*resume, "--trust-code")).returncode == 0, resumed.stderr
    assert "low_das_v0" in dasolus("evaluate", "run").stderr
    advised = trained.stdout.partition("To score it: dasolus ")[2].split()
    assert json.loads(dasolus(*advised, "--json").stdout)["game"] == "low_das"


def test_an_edit_to_what_a_replaced_rule_reads_never_runs_stale(tmp_path):
    (tmp_path / "game.py").write_text(
        "import constants\n"
        "from dasolus.envs import Das, EntryPoints, rule\n"
        "from dasolus.envs.das import rules\n"
        "class Dear(Das):\n"
        "    name = 'dear'\n"
        "    replaced_rules = {rules.worth: rule(lambda column, patron: constants.WORTH)}\n"
        f"env = EntryPoints(Dear).env(**{OPTIONS})\n"
        f"env.reset(seed=0), env.step({HOST_LAYS}), env.step({GUEST_LAYS}), print(env.rewards['player_0'])\n"
    )
    for worth in (2, 3):
        (tmp_path / "constants.py").write_text(f"WORTH = {worth}")
        printed = subprocess.check_output([sys.executable, "-B", "game.py"], cwd=tmp_path)
        assert float(printed) == -3 * worth


@rule
def doubling_the_stakes(game):
    rules.finish(game)
    game.returns[0], game.returns[1] = 2 * game.returns[0], 2 * game.returns[1]


def test_replacements_add_up_and_may_call_the_rule_that_they_replace(low_das):
    class Doubled(low_das):
        name = "doubled"
        replaced_rules = {rules.finish: doubling_the_stakes}  # noqa: RUF012

    assert host_return(EntryPoints(Doubled).env(**OPTIONS)) == 6


@rule
def never(game, side, kind):
    return False


def test_a_rule_of_dubh_solus_is_replaced_in_every_module_that_calls_it():
    class NoConverting(DubhSolus):
        name = "no_converting"
        replaced_rules = {turn.may_convert: never}  # noqa: RUF012

    def offers_converting(game):
        games, rng, offered = EntryPoints(game).batch(32), np.random.default_rng(0), False
        step = games.reset()
        for _ in range(100):
            offered |= step.action_mask[:, record.CONVERT : record.ASK].any()
            step = games.step((step.action_mask * (1 + rng.random(step.action_mask.shape))).argmax(axis=1))
        return offered

    assert offers_converting(DubhSolus) and not offers_converting(NoConverting)


def one_step_under_glas(game, kind, cards):  # Without @rule, which a replacement can do without.
    return 1 if game.glas else movement.steps_for(game, kind, cards)


def test_what_a_move_reveals_follows_a_replaced_rule_of_movement():
    class Slow(DubhSolus):
        name = "slow"
        replaced_rules = {movement.steps_for: one_step_under_glas}  # noqa: RUF012

    def observations(module, **options):
        games, rng = module.batch(32, **options), np.random.default_rng(0)
        step = games.reset()
        for _ in range(300):
            step = games.step((step.action_mask * (1 + rng.random(step.action_mask.shape))).argmax(axis=1))
            yield step.observation

    assert np.array_equal(list(observations(EntryPoints(Slow))), list(observations(dubh_solus_v0)))
    # The cards now play no part in moving, so no move rules out a hand.
    slow = np.array(list(observations(EntryPoints(Slow), glas=True, stops=0)))
    assert dubh_solus_v0.OBSERVATION.read(slow, "possible_hands").all()


def test_a_piece_is_offered_only_if_the_replaced_rule_lets_it_land():
    class StillSpirits(DubhSolus):
        name = "still_spirits"

        @staticmethod
        def landings(game, side, kind, origin):
            return 0 if kind == record.SPIRIT else movement.landings(game, side, kind, origin)

        replaced_rules = {movement.landings: landings.__func__}  # noqa: RUF012

    env = EntryPoints(StillSpirits).env()
    env.reset(seed=0)
    by_kind = env.last()[0]["action_mask"][: record.LAND].reshape(4, -1)
    assert by_kind.any() and not by_kind[record.SPIRIT].any()


def test_a_sampled_state_senses_by_the_new_rule():
    class Blind(Das):
        name = "blind"
        replaced_rules = {rules.sensing_probs: lambda lead, sensed: 1.0 if sensed == 0 else 0.0}  # noqa: RUF012

    blind = EntryPoints(Blind)
    env = blind.env(patrons=False, seals=(0, 20))
    env.reset(seed=0)
    env.step(HOST_LAYS)
    drawn = [blind.sample_state(env.observe("player_0"), seed).hidden(0) for seed in range(5)]
    assert not das_v0.HIDDEN.read(np.array(drawn), "sensed").any()


def test_rules_that_are_set_after_the_class_is_made_are_refused():
    class Late(Das):
        def __init__(self, *settings):
            super().__init__(*settings)
            self.replaced_rules = {rules.finish: doubling_the_stakes}

    with pytest.raises(InputError, match="in the body of Late"):
        EntryPoints(Late).env().reset(seed=0)


def test_a_subclass_may_have_members_of_its_own():
    class Scaled(Das):
        name, scale = "scaled", 2

        def features(self, observation):
            return self.scale * super().features(observation)

    env = EntryPoints(Scaled).env()
    env.reset(seed=0)
    assert env.game.features(env.last()[0]).max() == 2


def test_no_part_is_inherited(low_das):
    env = EntryPoints(low_das).env()
    env.reset(seed=0)
    assert not env.game.is_solvable and env._repr_svg_() is None
    assert evaluate("random", game="low_das", games=2).exploitability is None
    for attempt, message in (
        (lambda: load("nash", "low_das"), "nash"),
        (lambda: load("pretrained", "low_das"), "pretrained"),
        (lambda: exploitability(load("random", "low_das")), "(?i)low.das"),
        (lambda: prompt(env.last()[0], game=env.game), "Low Das has no text"),
        (lambda: env.clone_state().svg(), "Low Das has no drawing"),
        (lambda: Film(env.replay()), "Low Das has no captions"),
    ):
        with pytest.raises(InputError, match=message):
            attempt()


def test_parts_can_be_kept_or_given_as_objects():
    @register_game
    class Kept(Das):
        name = "kept"
        parts = Parts(
            roster={"plain": Das.part("roster")["xen"]},
            opponents=("plain",),
            text=Das.parts.text,
            drawing=Das.parts.drawing,
        )

    own, original = EntryPoints(Kept).env(), das_v0.env()
    own.reset(seed=0)
    original.reset(seed=0)
    assert own.clone_state().svg() == original.clone_state().svg()
    assert prompt(own.last()[0], game=own.game)[1] == prompt(original.last()[0])[1]
    assert [match.opponent for match in evaluate("random", game="kept", games=2).matches] == ["plain"]


@pytest.mark.parametrize("game", [Das, DubhSolus])
def test_every_part_of_a_built_in_game_can_be_imported(game):
    named = [field.name for field in fields(Parts) if isinstance(getattr(game.parts, field.name), str)]
    assert len(named) >= 6 and None not in map(game.part, named)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({}, "das_v0 is taken"),
        ({"name": "low_das"}, "low_das_v0 is taken"),
        ({"name": "Low Das"}, "must look like low_das"),
        ({"name": "das_v1"}, "without a version"),
        ({"name": "das_"}, "must look like low_das"),
        ({"replaced_rules": {rules.beats: never}}, "needs a name or an env_version"),
        ({"name": "other", "replaced_rules": {"beats": never}}, "must map rules to functions"),
        ({"name": "other", "replace_rules": {rules.beats: never}}, "Mine.replace_rules would have no effect"),
        ({"name": "other", "winner": never, "parts": Das.parts}, "Mine.winner would have no effect"),
        ({"name": "other", "beats": never, "describe": never}, "Mine.beats would have no effect"),
        ({"name": "other", "observe": never}, "Mine.observe would have no effect"),
        ({"name": "other", "patrons": False}, "give patrons as an option"),
        ({"env_version": -1}, "whole number from 0"),
        ({"name": "other", "replaced_rules": {turn.may_convert: never}}, "'may_convert', which no rule calls"),
    ],
)
def test_a_mistake_in_a_subclass_is_named(attributes, message):
    with pytest.raises(InputError, match=message):
        register_game(type("Mine", (Das,), attributes))
