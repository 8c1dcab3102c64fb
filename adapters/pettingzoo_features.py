"""PettingZoo wrappers that put a game's features in place of its raw observation. Masks stay as they are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from ..core.jit import Array
from ..envs.parallel import Infos, Observations


class _FeatureViews:
    env: Any

    def __init__(self, env: Any, feature_set: int = 1) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self.game = env.unwrapped.game.with_feature_set(feature_set)
        layout = self.game.feature_layout
        low, high = layout.low.astype(np.float32), layout.high.astype(np.float32)
        masks = {agent: env.observation_space(agent)["action_mask"] for agent in env.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(observation=spaces.Box(low, high), action_mask=mask) for agent, mask in masks.items()
        }

    def observation_space(self, agent: str) -> spaces.Dict:
        """Return the space of a player's views: float32 features, and the mask.

        Args:
            agent: `"player_0"` or `"player_1"`.
        """
        return self.observation_spaces[agent]

    def observe(self, agent: str) -> dict[str, Array]:
        """Return a player's view, with features as its `observation`.

        Args:
            agent: `"player_0"` or `"player_1"`.
        """
        return self._with_features(self.env.observe(agent))

    def _with_features(self, view: dict[str, Array]) -> dict[str, Array]:
        return {**view, "observation": self.game.features(view)}


class Features(_FeatureViews, BaseWrapper):
    """Wraps an AEC env, so that `"observation"` holds the game's float32 features. Masks stay as they are.

    Args:
        env: What `env()` returns, or a wrapper of it.
        feature_set: 1, or in Dubh Solus also 2 or 3.
    """


class ParallelFeatures(_FeatureViews, BaseParallelWrapper):
    """Wraps a Parallel env, so that `"observation"` holds the game's float32 features. Masks stay as they are.

    Args:
        env: What `parallel_env()` returns, or a wrapper of it.
        feature_set: 1, or in Dubh Solus also 2 or 3.
    """

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[Observations, Infos]:
        """Reset the env, and return its result with features in the views.

        Args:
            seed: For the env's reset.
            options: For the env's reset.
        """
        views, infos = self.env.reset(seed=seed, options=options)
        return {agent: self._with_features(view) for agent, view in views.items()}, infos

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, ...]:
        """Step the env, and return its result with features in the views.

        Args:
            actions: Action ids by player.
        """
        views, *rest = self.env.step(actions)
        return {agent: self._with_features(view) for agent, view in views.items()}, *rest
