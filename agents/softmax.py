"""The softmax of logits over the legal actions alone. In Dubh Solus those are about a twentieth of all."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..core.jit import Array, kernel, rule
from ..core.rng import branch, weighted
from .sampling import list_legal

# Finite, unlike minus infinity, so that an illegal action's zero probability times its log is zero.
_MASKED_LOGIT = -1e9


def masked_log_softmax(logits: Tensor, allowed: Tensor) -> Tensor:
    return logits.masked_fill(~allowed, _MASKED_LOGIT).log_softmax(dim=1)


class LegalActions(NamedTuple):
    """Each row's legal ids in order, padded to the longest row, so that a loss skips the other logits."""

    ids: Tensor
    padding: Tensor  # Added to the logits: 0 for a legal action.

    @classmethod
    def of(cls, masks: Tensor) -> "LegalActions":
        return cls(*(torch.from_numpy(each).to(masks.device) for each in _padded_ids(_as_bytes(masks.cpu().numpy()))))

    def log_softmax(self, logits: Tensor) -> Tensor:
        """Return log probabilities in the shape of `ids`."""
        return (logits.gather(1, self.ids) + self.padding).log_softmax(dim=1)


def legal_softmax(logits: Tensor, masks: Array) -> Array:
    """Return every action's probability."""
    probs = np.zeros(masks.shape)
    _write_probs(_as_floats(logits), _as_bytes(masks), probs)
    return probs


def sample_logits(logits: Tensor, masks: Array, rows: Array, keys: Array) -> tuple[Array, Array]:
    """Draw an action for each key from its entry of `rows`. Also return the log probabilities of all actions."""
    actions, log_probs = np.empty(len(keys), np.int64), np.full(masks.shape, _MASKED_LOGIT, np.float32)
    _sample(_as_floats(logits), _as_bytes(masks), rows, rows.argsort(), keys, actions, log_probs)
    return actions, log_probs


def _as_floats(logits: Tensor) -> Array:
    return logits.detach().cpu().float().contiguous().numpy()


def _as_bytes(masks: Array) -> Array:
    return np.ascontiguousarray(masks, np.bool_).view(np.int8)


@kernel
def _padded_ids(masks: Array) -> tuple[Array, Array]:
    listed, widest = np.empty(masks.shape[1], np.int64), 0
    for row in range(len(masks)):
        widest = max(widest, list_legal(masks[row], listed))
    ids, padding = np.empty((len(masks), widest), np.int64), np.empty((len(masks), widest), np.float32)
    for row in range(len(masks)):
        count = list_legal(masks[row], ids[row])
        for place in range(widest):
            # The padding repeats a legal id, since another's logit may be anything.
            ids[row, place] = ids[row, place if place < count else 0]
            padding[row, place] = 0 if place < count else _MASKED_LOGIT
    return ids, padding


@rule
def _softmax(logits: Array, ids: Array, probs: Array) -> tuple[np.float32, float]:
    """Write the probabilities of these ids. A logit less both results, the top one and a log-sum, is the log of one."""
    top, total = np.float32(-np.inf), 0.0
    for action in ids:
        top = max(top, logits[action])
    for place in range(len(ids)):
        probs[place] = np.exp(logits[ids[place]] - top)
        total += probs[place]
    for place in range(len(ids)):
        probs[place] /= total
    return top, np.log(total)


@kernel
def _write_probs(logits: Array, masks: Array, out: Array) -> None:
    ids, probs = np.empty(masks.shape[1], np.int64), np.empty(masks.shape[1])
    for row in range(len(masks)):
        count = list_legal(masks[row], ids)
        top, log_total = _softmax(logits[row], ids[:count], probs)
        for action in ids[:count]:
            # Rounded as by torch's `log_softmax`, which decides the ties of an agent that takes the likeliest action.
            out[row, action] = np.exp(logits[row, action] - top - np.float32(log_total))


@kernel
def _sample(logits: Array, masks: Array, rows: Array, order: Array, keys: Array, drawn: Array, out: Array) -> None:
    ids, probs, row, count = np.empty(masks.shape[1], np.int64), np.empty(masks.shape[1]), -1, 0
    for index in order:
        if rows[index] != row:
            row = rows[index]
            count = list_legal(masks[row], ids)
            top, log_total = _softmax(logits[row], ids[:count], probs)
            for action in ids[:count]:
                out[row, action] = logits[row, action] - (top + log_total)
        drawn[index] = ids[weighted(branch(keys[index], 0), probs[:count])]
