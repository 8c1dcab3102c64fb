"""An agent that plays by a language model's scores of the legal replies, and so has probabilities."""

import hashlib
import json
import math
import numbers
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.jit import Array
from ...envs.game import Game
from ...envs.text import ACTION_LABEL, Conversation
from ..sampling import sample
from .agent import NO_PLAN, ChatAgent


class ScoringAgent(ChatAgent):
    """A `ChatAgent` that samples among the legal replies by their log-probabilities.

    It never forfeits, and it has `probabilities`, so its exploitability and its honesty are exact.

    Args:
        score: Takes the messages and a list of replies, and returns the log-probability of each, as a `Completion` or
            bare. It must give the same for the same messages, and may be async.
        game: As in `ChatAgent`.
        seed: Of its random stream.
        temperature: Divides the log-probabilities. With 0 it gives the likeliest reply.
        **settings: The other keywords of `ChatAgent`, except `retries`.
    """

    has_probabilities = True

    def __init__(
        self,
        score: Callable[..., Any],
        game: str | None = None,
        seed: int | None = 0,
        *,
        temperature: float = 1.0,
        **settings: Any,
    ) -> None:
        if not (isinstance(temperature, numbers.Real) and 0 <= temperature < math.inf):
            raise InputError(f"temperature must be a number, 0 or more, not {temperature!r}")
        super().__init__(score, game, seed, **{"retries": 0, "constrained": True} | settings)
        if self.settings.retries or not self.settings.constrained:
            raise InputError("a model that scores the legal replies is always constrained, and needs no retries")
        self.temperature: float = temperature
        self.model_settings = {"temperature": float(temperature)}
        self.known_scores: dict[bytes, Array] | None = None  # None for a function, which its user may be training.

    @property
    def samples_its_probabilities(self) -> bool:
        return True

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Any) -> tuple[Array, Array]:
        """Return actions or probabilities. A landing's follow from the scores before its pick, so that view is kept."""
        if keys is not None:
            actions, after = super().decide_batch(observations, masks, states, keys)
            if after.size and (has_picked := after[:, 0] != NO_PLAN).any():
                after[has_picked, 1:] = np.hstack([observations, masks])[has_picked]
            return actions, after
        probs, after = masks.astype(np.float64), self.new_states(len(masks))
        rows = np.flatnonzero(np.count_nonzero(masks, axis=1) > 1)
        asked = [self._conversation(observations[row], masks[row]) for row in rows]
        scored = list(map(self._whole_decision, asked, states[rows]))
        for row, own, whole, scores in zip(rows, asked, scored, self._scores(scored), strict=True):
            by_reply = dict(zip(whole.legal, scores, strict=True))
            weights = self._weights(np.array([by_reply[reply] for reply in own.legal]))
            probs[row] = np.bincount([move[0] for move in own.legal.values()], weights, masks.shape[1])
            if any(len(move) > 1 for move in own.legal.values()):
                after[row, 1:] = np.concatenate([observations[row], masks[row]])
        return probs, after

    def _set_game(self, game: Game) -> None:
        super()._set_game(game)
        if game.has_long_turns:
            self.blank_state = np.append(float(NO_PLAN), np.zeros(game.layout.size + game.num_actions))

    def _whole_decision(self, asked: Conversation, state: Array) -> Conversation:
        """Return the conversation before the pick, if this one is for a landing and the state holds that view."""
        if not (asked.decision.has_picked and state[1:].any()):
            return asked
        observation, mask = np.split(state[1:], [self.game.layout.size])
        earlier = self._conversation(observation.astype(asked.decision.view["observation"].dtype), mask.astype(np.int8))
        return earlier if asked.legal.keys() <= earlier.legal.keys() else asked

    def _converse(self, conversations: list[Conversation], keys: Array) -> None:
        for row, (asked, scores) in enumerate(zip(conversations, self._scores(conversations), strict=True)):
            [chosen] = sample(self._weights(scores)[None], keys[row : row + 1])
            asked.hear(_replies(asked)[chosen])
        self.service.count("replies", len(conversations))

    def _scores(self, conversations: list[Conversation]) -> list[Array]:
        """Return the scores of each one's legal replies. Equal prompts take one call."""
        known = {} if self.known_scores is None else self.known_scores
        digests = [hashlib.sha256(json.dumps([each.messages, *each.legal]).encode()).digest() for each in conversations]
        due = list({key: each for key, each in zip(digests, conversations, strict=True) if key not in known}.items())

        def score(index: int, stop: threading.Event) -> None:
            digest, asked = due[index]
            known[digest] = self.service.scores(asked.messages, _replies(asked), stop)

        self._at_once(score, len(due))
        return [known[digest] for digest in digests]

    def _weights(self, scores: Array) -> Array:
        if np.isneginf(best := scores.max()):  # The landings of a piece that it never picks.
            return np.full(len(scores), 1 / len(scores))
        weights = np.exp((scores - best) / self.temperature) if self.temperature else scores == best
        return np.asarray(weights / weights.sum())


def _replies(asked: Conversation) -> list[str]:
    return [ACTION_LABEL + reply for reply in asked.legal]
