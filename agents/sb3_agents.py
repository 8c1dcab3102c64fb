"""Stable-Baselines3 policies as agents."""

import copy
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.jit import Array
from ..envs.batch import Batch
from ..envs.das.game import Das
from ..envs.game import Game
from .base import Agent, ExactAgent, StatefulAgent, object_state
from .das.strategy import Decision, averaged_over_wilds
from .sb3_files import refusing, unpickle_model
from .sb3_inputs import OWN_AGENT, Encoder, Inputs, Model, Statistics, find_encoder, find_statistics
from .softmax import masked_log_softmax


class Predictor(Inputs):
    """A policy on top of its inputs. Where either has a memory, each call is the next decision of one game."""

    def __init__(self, model: Model, encoder: Encoder, frame: Any, statistics: Statistics | None, argmax: bool) -> None:
        super().__init__(model, encoder, frame, statistics)
        self.policy, self._argmax = model.policy, argmax or not hasattr(model.policy, "get_distribution")
        self.has_memory |= hasattr(model.policy, "lstm_actor")
        self._lstm_states: Any = None
        self._standing = b""

    def reset(self, seed: int | None = None) -> None:
        super().reset()
        self._lstm_states = None

    def next_probs(self, observation: Array, mask: Array) -> Array:
        # A model for single games starts each game of a series afresh. The fields that it lacks change just then.
        if (standing := observation[self.encoder.game.layout.size :].tobytes()) != self._standing:
            self.reset()
        self._standing = standing
        return self.probs(observation[None], mask[None])[0]

    def probs(self, observations: Array, masks: Array) -> Array:
        scores, legal = self.scores(self.inputs(observations, masks)), torch.from_numpy(masks != 0)
        if self._argmax:
            return np.eye(masks.shape[1])[scores.masked_fill(~legal, -torch.inf).argmax(dim=1).numpy()]
        return masked_log_softmax(scores, legal).exp().numpy()

    @torch.no_grad()
    def scores(self, batch: Any) -> Tensor:
        """Return each action's logit or value."""
        policy, tensor = self.policy, self.policy.obs_to_tensor(batch)[0]
        if hasattr(policy, "lstm_actor"):
            states = self._lstm_states or (torch.zeros(policy.lstm_hidden_state_shape),) * 2
            distribution, self._lstm_states = policy.get_distribution(tensor, states, torch.zeros(1))
            return distribution.distribution.logits
        if hasattr(policy, "get_distribution"):
            return policy.get_distribution(tensor).distribution.logits
        if hasattr(policy, "q_net"):
            return policy.q_net(tensor)
        if hasattr(policy, "quantile_net"):
            return policy.quantile_net(tensor).mean(dim=1)
        return policy.action_net(policy.extract_features(tensor, policy.features_extractor))  # ARS


class SB3Agent(ExactAgent):
    """A model without a memory."""

    def __init__(self, game: Game, seed: int | None, predictor: Predictor) -> None:
        super().__init__(game, seed)
        self.predictor = predictor

    def weigh(self, observations: Array, masks: Array) -> Array:
        return self.predictor.probs(observations, masks)


class SB3MemoryAgent(StatefulAgent):
    """A model with stacked frames or an LSTM, whose state is its predictor.

    In a single game of Das it has probabilities, which are averaged over all that it may remember there.
    """

    def __init__(self, game: Game, seed: int | None, predictor: Predictor) -> None:
        super().__init__(game, seed)
        self._reads_single_games = _is_single_das(predictor.encoder.game)
        self.blank_state = object_state(predictor)
        self.has_probabilities = _is_single_das(game) or self._reads_single_games

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.blank_state[0].reset()

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        rows = zip(states[:, 0], observations, masks, strict=True)
        if keys is not None:
            if len(set(states[:, 0])) < len(states):
                raise InputError(f"agent {self.name!r} remembers its game, so it takes its observations one by one")
            probs = [predictor.next_probs(*decision) for predictor, *decision in rows]
        elif self._reads_single_games or observations.shape[1] == self.game.layout.size:
            probs = [averaged_over_wilds((seen, mask), partial(_probs_along, each)) for each, seen, mask in rows]
        else:
            raise InputError(f"agent {self.name!r} remembers a series, so an observation does not settle its play")
        return self.from_weights(np.array(probs), masks, keys), states


def _is_single_das(game: Game) -> bool:
    return isinstance(game, Das) and game.is_solvable


def _probs_along(predictor: Predictor, decisions: Sequence[Decision]) -> list[Array]:
    double = copy.deepcopy(predictor)
    double.reset()
    return [double.next_probs(*decision) for decision in decisions]


def load_model(
    given: Any,
    game: str | None,
    seed: int | None,
    game_options: Mapping[str, Any] | None,
    trust_code: bool,
    argmax: bool = False,
    vec_normalize: Any = None,
    preprocess: Any = None,
) -> Agent:
    """Make an agent of a model, a policy, or the path of a zip that may be unpickled."""
    with random_state_kept():
        model = _read(given)
        encoder = find_encoder(model, game, game_options, preprocess)
        opening = Batch(encoder.game, 1, 0).reset()
        decision = opening.observation, opening.action_mask
        with refusing(f"preprocess fails on an opening position of {encoder.game.title}"):
            getattr(encoder.preprocess, "reset", lambda: None)()
            frame = encoder(*decision)
        statistics = find_statistics(model, encoder, vec_normalize, trust_code)
        predictor = Predictor(model, encoder, frame, statistics, argmax)
        if predictor.has_memory:
            _refuse_both_seats(model)
        _check_against_predict(model, predictor, decision)
    kind = SB3MemoryAgent if predictor.has_memory else SB3Agent
    agent = kind(encoder.game.with_options(game_options), seed, predictor)
    agent.name = model.name
    return agent


def _read(given: Any) -> Model:
    if isinstance(given, Path):
        return Model(str(given), *unpickle_model(given), path=given)
    name = type(given).__name__
    if isinstance(given, torch.nn.Module):
        return Model(name, _snapshot(given, name), {})
    return Model(name, _snapshot(given.policy, name), vars(given), given.get_env())


def _snapshot(policy: Any, name: str) -> Any:
    policy = getattr(policy, "_orig_mod", policy)  # Inside `torch.compile`.
    # Training leaves tensors behind that are part of a graph, and those cannot be copied.
    leftovers = getattr(policy, "optimizer", None), getattr(getattr(policy, "action_dist", None), "distribution", None)
    replaced: dict[int, Any] = {id(each): None for each in leftovers}
    for module in policy.modules():
        replaced |= {id(each): each.detach().clone() for each in vars(module).values() if torch.is_tensor(each)}
    with refusing(f"the policy of {name} cannot be copied", ": give the saved model instead"):
        return copy.deepcopy(policy, replaced).cpu().eval()


def _refuse_both_seats(model: Model) -> None:
    """Refuse a memory that was trained on both seats, which a zip shows only by its `DecisionBuffer`."""
    hint, buffer = "", str(model.attributes.get("rollout_buffer_class"))
    if model.env is None:
        hint = ". If it was, though with DecisionBuffer, pass the model itself with that env set"
    if getattr(model.env.unwrapped, "has_both_seats", False) if model.env else "dasolus.adapters.sb3_buffer" in buffer:
        raise InputError(
            f"{model.name} was trained on both seats, so its memory also took in the steps in which a seat waits, "
            f"which no agent is shown. Train a model with stacked frames or an LSTM on NativeVecEnv{hint}"
        )


def _check_against_predict(model: Model, predictor: Predictor, decision: Decision) -> None:
    """Refuse a policy class that chooses by more than the scores that are read here."""
    what = f"the {type(model.policy).__name__} of {model.name}"
    with refusing(f"{what} fails on an opening position", f". If SB3 can play it, {OWN_AGENT}"):
        predictor.reset()
        batch = predictor.inputs(*decision)
        scores = predictor.scores(batch)[0].numpy()
        predicted = scores[model.policy.predict(batch, deterministic=True)[0].item()]
        predictor.reset()
    if np.isnan(scores).any():
        raise InputError(f"{what} gives NaN: its weights or statistics are not finite")
    if not np.isclose(predicted, [scores.max(), scores[decision[1][0] != 0].max()]).any():
        raise InputError(f"{what} has a way of its own to choose actions: {OWN_AGENT}")


@contextmanager
def random_state_kept() -> Iterator[None]:
    """Restore the global generators on exit. Building a policy draws from torch's, and a user's class from any."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)
