"""The log-probabilities that a Hugging Face model gives to many continuations of one prompt."""

import copy
import inspect
from functools import lru_cache
from typing import Any

import torch

Tokens = tuple[int, ...]
_TAILS_AT_ONCE = 128


class Likelihoods:
    """Scores continuations. The model reads the rules once, a prompt once, and what replies share once."""

    def __init__(self, model: Any, ends: list[int]) -> None:
        self._model, self._ends, self._parameters = model, ends, inspect.signature(model.forward).parameters
        self._cache_name = "cache" if "cache" in self._parameters else "past_key_values"
        self._cache_of_rules = lru_cache(maxsize=2)(lambda rules: self._read(rules, None))  # One for each seat.

    def of(self, rules: Tokens, rest: Tokens, tails: list[Tokens]) -> list[float]:
        """Return the log-probability of each tail and then an end, after `rules` and `rest`, which is not empty."""
        cache = self._read(rest[:-1], copy.deepcopy(self._cache_of_rules(rules)))
        start, at_once, scores = len(rules + rest) - 1, _TAILS_AT_ONCE if self._takes_trees(cache) else 1, []
        for first in range(0, len(tails), at_once):
            paths = [rest[-1:] + tail for tail in tails[first : first + at_once]]
            scores += self._of_tree(paths, start, copy.deepcopy(cache))
        return scores

    def _of_tree(self, paths: list[Tokens], start: int, cache: Any) -> list[float]:
        """Read the paths as a tree in one pass: each token has its own position, and attends to those above it."""
        starts = dict.fromkeys(path[:length] for path in paths for length in range(1, len(path) + 1))
        rows, tree = {node: row for row, node in enumerate(starts)}, {}
        if len(paths) > 1:
            mask = torch.zeros(len(rows), start + len(rows), dtype=self._model.dtype)
            mask[:, start:] = torch.finfo(mask.dtype).min
            for node, row in rows.items():
                mask[row, [start + rows[node[: depth + 1]] for depth in range(len(node))]] = 0
            positions = torch.tensor([[start + len(node) - 1 for node in rows]])
            tree = {"attention_mask": mask[None, None], "position_ids": positions}
        steps = self._forward(tuple(node[-1] for node in rows), cache, tree).logits[0].float().log_softmax(-1)
        endings = steps[:, self._ends].logsumexp(1)
        return [
            float(steps[[rows[path[:depth]] for depth in range(1, len(path))], path[1:]].sum() + endings[rows[path]])
            for path in paths
        ]

    def _takes_trees(self, cache: Any) -> bool:
        """Whether a mask can share tokens. It would undo a sliding window, and a recurrent layer would ignore it."""
        kinds = {type(layer).__name__ for layer in getattr(cache, "layers", ())}
        has_positions = "position_ids" in self._parameters and not getattr(self._model.config, "alibi", False)
        return kinds == {"DynamicLayer"} and has_positions

    def _read(self, tokens: Tokens, cache: Any) -> Any:
        few_logits = {"logits_to_keep": 1} if "logits_to_keep" in self._parameters else {}
        return getattr(self._forward(tokens, cache, {}, **few_logits), self._cache_name) if tokens else cache

    def _forward(self, tokens: Tokens, cache: Any, tensors: dict[str, torch.Tensor], **options: Any) -> Any:
        given = {"input_ids": torch.tensor([tokens])} | tensors
        moved = {name: tensor.to(self._model.device) for name, tensor in given.items()}
        return self._model(**moved, **options, **{self._cache_name: cache}, use_cache=True)
