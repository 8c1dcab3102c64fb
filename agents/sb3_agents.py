"""Stable-Baselines3 policies as agents."""

import copy
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.jit import Array
from ..envs.batch import Batch
from ..envs.game import Game
from .base import Agent, ExactAgent
from .das.wilds import Decision, averaged_over_wilds
from .network_base import masked_log_softmax
from .sampling import sample
from .sb3_inputs import Inputs, count_frames
from .sb3_sources import Source, read_object, read_zip
from .sb3_wrappers import OWN_AGENT, check_remembers_only_decisions, find_encoder, find_normaliser


class Predictor:
    """A policy with its inputs. Where either has a memory, each call is the next decision of one game."""

    def __init__(self, policy: Any, inputs: Inputs, argmax: bool) -> None:
        self.policy, self.inputs = policy, inputs
        self._argmax = argmax or not hasattr(policy, "get_distribution")
        self._lstm_states: Any = None

    @property
    def has_memory(self) -> bool:
        return self.inputs.has_memory or hasattr(self.policy, "lstm_actor")

    def reset(self) -> None:
        self.inputs.reset()
        self._lstm_states = None

    def probs(self, observations: Array, masks: Array) -> Array:
        scores, legal = self.scores(self.inputs(observations, masks)), torch.from_numpy(masks != 0)
        if self._argmax:
            return np.eye(masks.shape[1])[scores.masked_fill(~legal, -torch.inf).argmax(dim=1).numpy()]
        return masked_log_softmax(scores, legal).exp().numpy()

    @torch.no_grad()
    def scores(self, batch: Any) -> Tensor:
        """Each action's logit or value."""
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

    def __deepcopy__(self, memo: dict[int, Any]) -> "Predictor":
        """Copies share the weights."""
        double = copy.copy(self)
        double.inputs = copy.deepcopy(self.inputs, memo)
        return double


class SB3Agent(ExactAgent):
    def __init__(self, game: Game, seed: int | None, predictor: Predictor) -> None:
        super().__init__(game, seed)
        self.predictor = predictor

    def weigh(self, observations: Array, masks: Array) -> Array:
        return self.predictor.probs(observations, masks)


class SB3MemoryAgent(Agent):
    """With stacked frames or an LSTM. It is shown every decision of its game, forced ones too, as in training."""

    batched, one_game_at_a_time = False, True

    def __init__(self, game: Game, seed: int | None, predictor: Predictor) -> None:
        super().__init__(game, seed)
        self.predictor, self._standing = predictor, b""

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.predictor.reset()

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        if len(observations) > 1:
            raise InputError(f"agent {self.name!r} remembers its game, so it takes that game's observations one by one")
        # A model for single games starts each game of a series afresh. The fields that it lacks change just then.
        standing = observations[0, self.predictor.inputs.encoder.game.layout.size :].tobytes()
        if standing != self._standing:
            self.predictor.reset()
        self._standing = standing
        return sample(self.predictor.probs(observations, masks), keys)


class SB3DasMemoryAgent(SB3MemoryAgent, ExactAgent):
    """It acts from its memory. Its probabilities are averaged over all that it may remember in a single game."""

    @property
    def samples_its_probabilities(self) -> bool:
        """Over whole games it does. A decision taken alone would show only its play after a rolled patron."""
        return True

    def weigh(self, observations: Array, masks: Array) -> Array:
        if not self.predictor.inputs.encoder.game.is_solvable and observations.shape[1] > self.game.layout.size:
            raise InputError(f"agent {self.name!r} remembers a series, so an observation does not settle its play")
        decisions = zip(observations, masks, strict=True)
        return np.array([averaged_over_wilds(decision, self._probs_along) for decision in decisions])

    def _probs_along(self, decisions: Sequence[Decision]) -> list[Array]:
        double = copy.deepcopy(self.predictor)
        double.reset()
        return [double.probs(observation[None], mask[None])[0] for observation, mask in decisions]


def load_model(
    model: Any,
    game: str | None,
    seed: int | None,
    game_options: Mapping[str, Any] | None,
    trust_code: bool,
    argmax: bool = False,
    vec_normalize: Any = None,
    preprocess: Any = None,
) -> Agent:
    """`model` is a model, a policy, or the path of a zip that may be unpickled."""
    with _random_state_kept():
        source = read_zip(model) if isinstance(model, Path) else read_object(model)
        encoder, space = find_encoder(source, game, game_options, preprocess), source.policy.observation_space
        opening = Batch(encoder.game, 1, 0).reset()
        decision = opening.observation, opening.action_mask
        if hasattr(preprocess, "reset"):
            encoder.preprocess = copy.deepcopy(preprocess)  # The user's may serve another agent too.
        with _blaming(f"preprocess fails on an opening position of {encoder.game.title}"):
            getattr(encoder.preprocess, "reset", lambda: None)()
            frame = encoder(*decision)
        normaliser = find_normaliser(source, encoder, count_frames(space, frame), vec_normalize, trust_code)
        predictor = Predictor(source.policy, Inputs(encoder, space, frame, normaliser), argmax)
        if predictor.has_memory:
            check_remembers_only_decisions(source)
        _check_against_predict(source, predictor, decision)
    played = encoder.game.with_options(game_options)
    in_single_games = played.is_solvable or encoder.game.is_solvable
    kind = SB3Agent if not predictor.has_memory else SB3DasMemoryAgent if in_single_games else SB3MemoryAgent
    agent = kind(played, seed, predictor)
    agent.name = source.name
    return agent


def _check_against_predict(source: Source, predictor: Predictor, decision: Decision) -> None:
    """A user's policy class may choose by more than the scores that are read here."""
    what = f"the {type(source.policy).__name__} of {source.name}"
    with _blaming(f"{what} fails on an opening position", f". If SB3 can play it, {OWN_AGENT}"):
        predictor.reset()
        batch = predictor.inputs(*decision)
        scores = predictor.scores(batch)[0].numpy()
        predicted = scores[source.policy.predict(batch, deterministic=True)[0].item()]
        predictor.reset()
    if np.isnan(scores).any():
        raise InputError(f"{what} gives NaN: its weights or statistics are not finite")
    if not np.isclose(predicted, [scores.max(), scores[decision[1][0] != 0].max()]).any():
        raise InputError(f"{what} has a way of its own to choose actions: {OWN_AGENT}")


@contextmanager
def _blaming(problem: str, remedy: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(f"{problem}: {type(error).__name__}: {str(error)[:300]}{remedy}") from error


@contextmanager
def _random_state_kept() -> Iterator[None]:
    """Building a policy draws its first weights, and a user's classes may draw from any generator."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)
