"""Users' own objects, functions and factories, through `load`."""

import sys

import numpy as np
import pytest
from agent_helpers import FirstLegal, Uniform, random_views, repeated, start, to_act

from dasolus.agents import AgentError, load
from dasolus.envs import InputError


class Batched:
    batched = True

    def __init__(self):
        self.shapes = []

    def act(self, view):
        self.shapes.append(view["action_mask"].shape)
        return view["action_mask"].argmax(axis=1)


@pytest.mark.parametrize("own", [FirstLegal(), FirstLegal().act, Batched()], ids=["object", "function", "batched"])
def test_any_form_of_agent_takes_one_view_or_a_batch(own):
    views, agent = random_views("das", 10), load(own, "das")
    assert np.array_equal(agent.act(views), views["action_mask"].argmax(axis=1))
    assert agent.act(to_act(start("das", patrons=False))) == 0


def test_a_batched_agent_is_called_once():
    own = Batched()
    load(own, "das").act(repeated(to_act(start("das")), 7))
    assert own.shapes == [(7, 126)]


def test_probabilities_alone_are_sampled_by_the_seed():
    views = repeated(to_act(start("das", patrons=False)), 200)
    first, again, other = (load(Uniform(), "das", seed).act(views) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert (first != other).any()
    assert len(set(first)) > 60


def test_an_agent_cannot_spoil_the_callers_view():
    def scribbler(view):
        view["observation"][:] = view["action_mask"][:] = 0
        return 0

    view = to_act(start("das", patrons=False))
    load(scribbler, "das").act(view)
    assert view["observation"].any()
    assert view["action_mask"].any()


@pytest.mark.parametrize("result", [None, 1.0, True, "3", [1, 2], -1, 125, 10**30])
def test_anything_but_a_legal_action_is_reported_by_name(result):
    def careless(view):
        return result

    with pytest.raises(AgentError, match="'careless'"):
        load(careless, "das").act(to_act(start("das", patrons=False)))


@pytest.mark.parametrize("chances", [np.ones(126), np.full(126, 1 / 126), np.full(126, np.nan), np.ones(120) / 120])
def test_unsound_probabilities_are_reported_by_name(chances):
    class Careless:
        def probabilities(self, view):
            return chances

    with pytest.raises(AgentError, match="'Careless'"):
        load(Careless(), "das").act(to_act(start("das", patrons=False)))


@pytest.mark.parametrize(("own", "message"), [(FirstLegal, "is a class"), (3, "not an agent")])
def test_what_is_no_agent_is_refused(own, message):
    with pytest.raises(InputError, match=message):
        load(own, "das")


def test_a_factory_in_the_working_folder_gets_the_keywords_that_it_takes(tmp_path, monkeypatch):
    (tmp_path / "own_bots").mkdir()
    (tmp_path / "own_bots" / "fixed.py").write_text(
        "def make(seed, shift=0):\n    return lambda view: seed + shift\n\ndef broken():\n    raise KeyError('key')\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    agent = load("own_bots.fixed:make", "das", seed=3, shift=4)
    assert (agent.name, agent.act(to_act(start("das", patrons=False)))) == ("own_bots.fixed:make", 7)
    with pytest.raises(AgentError, match="fixed:broken raised KeyError"):
        load("own_bots.fixed:broken", "das")
    with pytest.raises(InputError, match="cannot import"):
        load("own_bots.fixed:missing", "das")
