"""An agent that raises or plays illegally is reported with a game that shows it."""

import pickle

import numpy as np
import pytest

from dasolus.agents import Agent, load
from dasolus.envs import dubh_solus_v0
from dasolus.evaluation import GameFault, evaluate

OPTIONS = {"turn_limit": 4, "stops": 2}


def is_trouble(observation):
    """True in few games, and only after the opponent has moved."""
    layout = dubh_solus_v0.OBSERVATION
    return (layout.read(observation, "hand")[..., 0] == 3) & (layout.read(observation, "turn") == 4)


def illegal(view):
    return np.where(is_trouble(view["observation"]), 274, view["action_mask"].argmax(axis=-1))


def fractional(view):
    return 0.5 if is_trouble(view["observation"]) else illegal(view)


def raising(view):
    if is_trouble(view["observation"]).any():
        raise KeyError("lost")
    return illegal(view)


class Own:
    name = "shaky"

    def __init__(self, act, batched=False):
        self.act, self.batched = act, batched


class Subclass(Agent):
    def __init__(self, act):
        super().__init__(dubh_solus_v0.batch(1).game)
        self.name, self.policy = "shaky", act

    def choose(self, observations, masks, keys):
        return self.policy({"observation": observations, "action_mask": masks})


FORMS = {
    "plain": Own,
    "batched": lambda act: Own(act, batched=True),
    "subclass": Subclass,
    "listening": lambda act: load(Own(act), "dubh_solus", listens="credulous", asks="curious"),
}
CASES = [(form, act) for form in FORMS for act in (illegal, raising)] + [("plain", fractional)]


@pytest.mark.parametrize(("form", "act"), CASES)
def test_the_reported_seed_and_actions_lead_to_the_fault(form, act):
    reason = {illegal: "played the illegal action 274", raising: "raised KeyError", fractional: "returned 0.5"}[act]
    with pytest.raises(GameFault, match=f"agent 'shaky' {reason}") as caught:
        evaluate(FORMS[form](act), "random", game="dubh_solus", games=100, game_options=OPTIONS)
    fault = pickle.loads(pickle.dumps(caught.value))
    assert f"turn_limit=4, stops=2: env seed {fault.seed}, after the actions {fault.actions}" in str(fault)
    assert "in game 0 " not in str(fault)
    env = dubh_solus_v0.env(illegal="raise", **fault.game_options)
    env.reset(seed=fault.seed)
    for action in fault.actions:
        env.step(action)
    assert f"as {env.agent_selection} " in str(fault)
    assert is_trouble(env.observe(env.agent_selection)["observation"])


def test_a_failing_opponent_or_reset_is_named():
    class Forgetful(Own):
        def reset(self, seed):
            raise RuntimeError("no state")

    with pytest.raises(GameFault, match=r"'shaky' raised RuntimeError: no state \(as player_1 in game 0 .* agent seed"):
        evaluate("greedy", Forgetful(illegal), games=2)


def test_a_fault_that_needs_a_whole_batch_says_so():
    single_minded = Own(lambda view: view["action_mask"].argmax(axis=1)[:1], batched=True)
    with pytest.raises(GameFault, match=r"'shaky' returned .* games 0 to 4 .* none of them alone"):
        evaluate(single_minded, game="das", games=10, game_options={"patrons": False})
