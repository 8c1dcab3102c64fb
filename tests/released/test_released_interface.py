"""A program written against a release keeps working."""

import copy
import json
from importlib.util import find_spec

import pytest
from release_helpers import RECORDED, commands, fingerprint, interface

from dasolus.training import load_config

RELEASES = {path.stem: json.loads(path.read_text()) for path in sorted(RECORDED.glob("*.json"))}
each_release = pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)


def accepts_the_same_calls(now, before):
    """Parameters may be added, if they are optional and come after the positional ones that were there."""
    positional = [each for each in before if each[1].startswith("POSITIONAL")]
    added = [each for each in now if each not in before]
    are_optional = all(default is not None or kind.startswith("VAR") for _, kind, default in added)
    return now[: len(positional)] == positional and all(each in now for each in before) and are_optional


@each_release
def test_every_import_path_and_signature_is_still_there(release):
    now, before = interface(), copy.deepcopy(release["interface"])
    del before["envs:GameState.action_id"]  # No manual has shown it.
    for path in ("envs:Batch.__init__", "envs.das_v0:batch", "envs.dubh_solus_v0:batch"):  # As the changelog says.
        next(each for each in before[path] if each[0] == "illegal")[-1] = repr("raise")
    assert before.keys() - now.keys() == set()
    assert [path for path, was in before.items() if was and not accepts_the_same_calls(now[path] or [], was)] == []


@each_release
def test_every_command_and_flag_is_still_there(release):
    now = commands()
    # The page has a newer opponent. tests/play checks that the terminal, which scripts can drive, keeps this one.
    assert now["play"]["against"][-1] is None
    now["play"]["against"][-1] = "pretrained"
    # Its default is now given later, so that a port beside --terminal can be refused.
    now["play"]["port"][-1] = release["commands"]["play"]["port"][-1]
    for command, before in release["commands"].items():
        assert {name: now[command].get(name) for name in before} == before
        assert [name for name, (_, required, *_) in now[command].items() if required and name not in before] == []


@each_release
def test_every_shipped_config_still_has_its_name(release):
    assert all(load_config(name).game in name for name in release["configs"])


@pytest.mark.parametrize(
    ("release", "run"), [(release, run) for release, recorded in RELEASES.items() for run in recorded["weights"]]
)
def test_a_seed_gives_the_weights_that_it_gave(release, run, tmp_path):
    """The tolerance is for processors that round differently. One changed action goes far past it."""
    assert fingerprint(run, tmp_path) == pytest.approx(RELEASES[release]["weights"][run], abs=2e-3)


def test_the_module_that_needs_ray_keeps_its_path():
    assert find_spec("dasolus.adapters.ray_instance")  # `make test-ray` imports `local_ray` from it.
