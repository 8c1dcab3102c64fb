"""`dasolus exploit`, and starting a learner from another's weights."""

import json
import re

import pytest
from training_helpers import contents, same_weights

from dasolus.envs import InputError
from dasolus.training import exploit, load_config, train

SMALL = ["learner.num_envs=16", "learner.rollout_steps=16", "learner.minibatch_size=64"]
QUIET = ["network.width=8", "total_steps=256", "evaluation.against=[]"]
ONE_SEATED = """
from dasolus.agents import load
from dasolus.evaluation import best_response

class OneSeated:
    def __init__(self, seat):
        self.seat, self.best, self.other = seat, best_response("xen").agent(), load("random", "das")

    def probabilities(self, view):
        return (self.best if view["observation"][0] == self.seat else self.other).probabilities(view)

def host():
    return OneSeated(0)

def guest():
    return OneSeated(1)
"""


def test_the_bound_comes_close_to_the_exact_figure_from_below(tmp_path):
    quick = ["learner.num_envs=512", "learner.minibatch_size=256", "network.width=32"]
    options = {"patrons": False, "seals": [1, 0]}
    result = exploit("xen", quick, tmp_path, steps=80_000, games=4000, game_options=options, responders="trained")
    assert result.exact.value > 0.3
    assert result.lower_bound.low <= result.exact.value <= result.lower_bound.high + 0.15
    for seat in result.seats:
        assert seat.earned.low <= seat.best_possible
        assert 80_000 <= seat.steps < 80_000 + 512 * 8
    assert result.lower_bound.mean == pytest.approx(sum(seat.earned.mean for seat in result.seats) / 2)
    assert json.loads((tmp_path / "exploit.json").read_text()) == result.as_json()


def test_the_command_trains_each_seat_once_and_refuses_to_mix_results(dasolus, tmp_path):
    command = "exploit", "greedy+coin_flip", *SMALL, "--steps", 256, "--games", 20, "-o", "turn_limit=4", "--out", "x"
    command += "--responders", "trained"
    status, text, _ = dasolus(*command)
    assert status == 0
    assert re.search(r"Bright +trained +256 +[-+]\d.*\n *Dark +trained +256", text)
    assert "found no weakness at this budget" in text and "Exploitability" not in text
    for player in ("player_0", "player_1"):
        config = load_config(tmp_path / "x" / player / "config.yaml")
        assert (config.seat, config.opponents) == (player, {"greedy+coin_flip": 1})
        assert config.game_options["turn_limit"] == 4
    before = contents(tmp_path / "x/player_0/checkpoints")
    assert json.loads(dasolus(*command, "--json")[1])["by_seat"]["player_1"]["steps"] == 256
    status, _, error = dasolus(*command, "--seed", 1)
    assert status == 2 and "responders with another seed" in error
    assert contents(tmp_path / "x/player_0/checkpoints") == before


def test_by_default_the_shipped_agents_make_the_bound_useful_when_training_is_too_short(tmp_path):
    result = exploit("greedy", SMALL, tmp_path, steps=256, games=40, game_options={"turn_limit": 10, "deal": "even"})
    assert result.lower_bound.low > 0.1 and "trained" not in result.responders
    for chosen, trials in zip(result.responders, result.trials, strict=True):
        assert trials[0].responder == chosen and trials[0].games > trials[-1].games
        assert {"trained", "posterior_search", "pretrained_search", "pretrained_2"} <= {
            each.responder for each in trials
        }


def test_each_seat_gets_its_best_and_the_choosing_does_not_change_the_measurement(tmp_path, monkeypatch):
    # Each plays a best response in one seat, and at random in the other.
    (tmp_path / "one_seated.py").write_text(ONE_SEATED)
    monkeypatch.syspath_prepend(tmp_path)
    names, settings = ("one_seated:host", "one_seated:guest"), {"games": 200, "trust_code": True}
    result = exploit("xen", out=tmp_path / "a", responders=f"random, {names[1]},{names[0]}", **settings)
    alone = exploit("xen", out=tmp_path / "b", responders=names[:1], **settings)
    assert result.responders == names and alone.trials == ((), ())
    assert result.seats[0].earned == alone.seats[0].earned
    assert [path.name for path in (tmp_path / "a").glob("[!.]*")] == ["exploit.json"]
    assert json.loads((tmp_path / "a/exploit.json").read_text())["by_seat"]["player_0"]["run"] is None


@pytest.mark.parametrize(
    ("agent", "settings", "message"),
    [
        ("greedy", {"responders": "xen"}, "plays das, not dubh_solus"),
        ("greedy", {"responders": " ,"}, "at least one"),
        ("greedy", {"responders": [object()]}, "list of names"),
        ("greedy", {"responders": "search", "steps": 5}, "for the responder trained"),
        ("search", {"responders": "posterior_search"}, "gives probabilities"),
        ("xen", {"responders": "Posterior-Search"}, "needs a Dubh Solus agent"),
    ],
    ids=["unknown", "none", "an object", "steps", "no probabilities", "das"],
)
def test_responders_that_cannot_play_are_refused_before_anything_is_written(agent, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        exploit(agent, out=tmp_path / "x", **settings)
    assert not (tmp_path / "x").exists()


def test_a_responder_can_start_as_its_target(tmp_path):
    target = train("das", [*SMALL, *QUIET], tmp_path / "target.v1")
    still = [*SMALL, "learner.learning_rate=0"]
    result = exploit(target, still, tmp_path / "x", steps=256, games=2, start_from=target)
    assert all(same_weights(seat.run, target) for seat in result.seats)
    (frozen,) = load_config(result.seats[0].run / "config.yaml").opponents
    assert frozen.endswith("step_000000000256")
    with pytest.raises(InputError, match="does not fit its network"):
        train("das", [*SMALL, f"start_from={target}"], tmp_path / "wider")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("gredy", "Did you mean 'greedy'"),
        ("xen --games 3", "must be even"),
        ("xen --steps 0", "total_steps"),
        ("xen opponents.self=1", "opponents cannot be overridden"),
        ("xen --start-from nash", "not a plain network"),
    ],
)
def test_a_mistake_leaves_no_folder(dasolus, tmp_path, command, message):
    status, _, error = dasolus("exploit", *command.split())
    assert status == 2 and message in error
    assert not list(tmp_path.iterdir())
