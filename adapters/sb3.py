"""Stable-Baselines3: `VecEnv`s on the batched kernels, and our networks as policies for MaskablePPO."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from ..agents.network_base import as_network, is_recurrent
from ..agents.networks import NetworkSettings, build_network
from ..core.errors import InputError
from ..core.extras import require
from ..core.jit import Array
from ..envs.registry import make_game
from ..envs.rendering import RENDER_FPS
from .batched import BatchedGames, BothSeatsGames, GamesEnv, OpponentEnv, SeatedGames, SubEnvs
from .sb3_buffer import DecisionBuffer

require("sb3_contrib", "sb3")

from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy  # noqa: E402
from stable_baselines3.common.monitor import Monitor  # noqa: E402
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper  # noqa: E402

__all__ = ["BothSeatsVecEnv", "DecisionBuffer", "NativeVecEnv", "NetworkPolicy", "ShapedRewards", "TrianglePolicy"]

_LAYER_KEYWORDS = ("net_arch", "activation_fn", "ortho_init")  # They shape the layers that SB3 would build.


class _BatchedVecEnv(GamesEnv, VecEnv):
    def __init__(self, games: BatchedGames, seed: int | None) -> None:
        self.games = games
        self._sub_envs = SubEnvs(self)
        super().__init__(games.size, games.observation_space, games.action_space)
        self.metadata: dict[str, Any] = {**self.metadata, "render_fps": RENDER_FPS}
        self._lengths, self._actions = np.zeros(games.size, np.int64), np.zeros(0)
        self._next_seeds: Any = None
        self._next_options: Any = None
        if seed is not None:
            self.seed(seed)

    def seed(self, seed: Any = None) -> Sequence[int | None]:
        """Seed the next reset, and return each sub-env's seed.

        Args:
            seed: A list with a seed or None for each game, or `s` for the seeds `s`, `s + 1` and so on. None draws `s`.
        """
        seed = super().seed()[0] if seed is None else copy.copy(seed)
        by_game, self._next_seeds = np.array(self.games.seed_of_each(seed), object), seed
        return by_game.repeat(self.games.rows_per_game).tolist()

    def set_options(self, options: Any = None) -> None:
        """Set the options of the next reset.

        Args:
            options: One dict for all games, or a list with one for each.
        """
        self._next_options = copy.deepcopy(options)

    def reset(self) -> Array:
        """Start every game anew, and return the observations."""
        self.games.reset(self._next_seeds, self._next_options)
        self._next_seeds = self._next_options = None
        self._lengths[:] = 0
        return self.games.observe()

    def step_async(self, actions: Array) -> None:
        """Keep the actions for `step_wait`. `step` calls both.

        Args:
            actions: An action id for each sub-env.
        """
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        """Play the actions, restart the finished games, and return observations, rewards, dones and infos.

        Every info holds `forfeit`. At a game's end it also has `terminal_observation`, and a `Monitor`'s `episode`.
        """
        rewards, done = self.games.step(self._actions), self.games.done
        self._lengths += 1
        infos = [{"TimeLimit.truncated": False, "forfeit": forfeit} for forfeit in self.games.forfeited.tolist()]
        if done.any():
            for index, observation in zip(np.flatnonzero(done), self.games.observe(done), strict=True):
                # What a Monitor would add. All of a game's reward comes at its end.
                episode = {"r": float(rewards[index]), "l": int(self._lengths[index])}
                infos[index] |= {"terminal_observation": observation, "episode": episode}
            self._lengths[done] = 0
            self.games.reset(active=done)
        return self.games.observe(), rewards, done, infos

    def action_masks(self) -> Array:
        """Return each sub-env's legal actions as booleans."""
        return self.games.masks()

    def render(self, mode: str | None = None) -> Any:
        """Render the first sub-env's view.

        Args:
            mode: A render mode. By default, the env's own.
        """
        return self.games.render(0, mode)

    def get_images(self) -> list[Any]:
        """Return every sub-env's view as pixels."""
        return [self.games.render(index, "rgb_array") for index in range(self.num_envs)]

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        """Call a method, and return a result for each sub-env.

        Args:
            method_name: `action_masks`, `render` or `set_opponent`. The last applies to all games, and is refused for
                fewer.
            *args: For the method.
            indices: One sub-env's index, several, or None for all.
            **kwargs: For the method.
        """
        return self._sub_envs.call(method_name, indices, *args, **kwargs)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """Return an attribute's value for each sub-env.

        Args:
            attr_name: The attribute.
            indices: One sub-env's index, several, or None for all.
        """
        return self._sub_envs.get(attr_name, indices)

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Set an attribute. Of the env's own keywords only `render_mode` can change, and only for all games.

        Args:
            attr_name: The attribute.
            value: Its new value.
            indices: One sub-env's index, several, or None for all.
        """
        rows = self._sub_envs.rows(indices)
        self._sub_envs.set(attr_name, [value] * len(rows), rows)

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """Return, for each sub-env, true for `Monitor` and false for any other wrapper.

        SB3's evaluators read the infos' `episode`, which no wrapper rescales, only if they find a Monitor.

        Args:
            wrapper_class: The wrapper to look for.
            indices: One sub-env's index, several, or None for all.
        """
        return [wrapper_class is Monitor for _ in self._sub_envs.rows(indices)]

    def close(self) -> None:
        """Close any window that rendering has opened."""
        self.games.close()


class NativeVecEnv(OpponentEnv, _BatchedVecEnv):
    """A Stable-Baselines3 `VecEnv` on the batched kernels, with the opponent inside.

    Args:
        game: `"das"`, `"dubh_solus"` or a registered game's name.
        num_envs: The number of games.
        seed: For the first reset.
        **settings: Those of the Gymnasium env `SingleEnv`: `opponent`, `seat`, the game's options and so on.
    """

    def __init__(self, game: str, num_envs: int, seed: int | None = None, **settings: Any) -> None:
        super().__init__(SeatedGames(game, num_envs, **settings), seed)


class BothSeatsVecEnv(_BatchedVecEnv):
    """A `VecEnv` for self-play: sub-env `2 * game + seat` is one seat of one game, with its own view and reward.

    A seat that waits is offered only the idle action. `DecisionBuffer` leaves those steps out of training. It has the
    methods of `NativeVecEnv`, except `set_opponent`.

    Args:
        game: `"das"`, `"dubh_solus"` or a registered game's name.
        num_games: The number of games, which is half that of the sub-envs.
        seed: For the first reset.
        **settings: Those of `NativeVecEnv`, without `opponent`, `seat` and `trust_code`.
    """

    has_both_seats = True  # For `load`, which cannot import this class.

    def __init__(self, game: str, num_games: int, seed: int | None = None, **settings: Any) -> None:
        for name in sorted(settings.keys() & {"opponent", "seat", "trust_code"}):
            raise InputError(f"the learner plays both seats, so {name} does not apply: NativeVecEnv has an opponent")
        super().__init__(BothSeatsGames(game, num_games, **settings), seed)


class ShapedRewards(VecEnvWrapper):
    """Adds `gamma * potential(next) - potential(now)` to each reward. A finished game has potential 0.

    Args:
        env: The env to wrap.
        potential: Maps a batch of raw observations to one number each.
        gamma: The learner's discount.
    """

    def __init__(self, env: NativeVecEnv, potential: Callable[[Array], Array], gamma: float) -> None:
        super().__init__(env)
        self._games, self._potential, self._gamma = env.games, potential, gamma

    def reset(self) -> Any:
        """Reset the env, and return its observations."""
        observations = self.venv.reset()
        self._now = self._potentials()
        return observations

    def step_wait(self) -> Any:
        """Finish the env's step, and return its result with shaped rewards."""
        observations, rewards, done, infos = self.venv.step_wait()
        before, self._now = self._now, self._potentials()
        return observations, rewards + self._gamma * self._now * ~done - before, done, infos

    def _potentials(self) -> Array:
        # A copy, since the result may be a view of the observations, which each step overwrites.
        potentials = np.array(self._potential(self._games.raw_observations()))
        if potentials.shape not in ((), (self.num_envs,)):
            raise InputError(
                f"a potential must give one number for each of the {self.num_envs} games, not shape {potentials.shape}"
            )
        return potentials


class _Heads(nn.Module):
    """Stands where SB3 expects an MLP extractor. Its latents are already the logits and the value."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> Sequence[Tensor]:
        logits, value = self.network(features)[:2]
        return logits, value[:, None]

    def forward_actor(self, features: Tensor) -> Tensor:
        return self(features)[0]

    def forward_critic(self, features: Tensor) -> Tensor:
        return self(features)[1]


class NetworkPolicy(MaskableActorCriticPolicy):
    """A policy for MaskablePPO around a ready network.

    Args:
        *args: Those of `MaskableActorCriticPolicy`, which the model passes.
        network: Maps features to logits and a value. Give it in `policy_kwargs`.
        **kwargs: Those of `MaskableActorCriticPolicy`. A new model refuses to learn with `net_arch`, `activation_fn` or
            `ortho_init`, which cannot change a ready network.
    """

    def __init__(self, *args: Any, network: nn.Module, **kwargs: Any) -> None:
        if is_recurrent(network) or not as_network(network).is_actor_critic:
            raise InputError("MaskablePPO needs a network that gives logits and a value from the features alone")
        # In a list, since a module cannot hold another before it has been initialised.
        self._given = [network]
        super().__init__(*args, **kwargs)
        self._idle_settings = [key for key in _LAYER_KEYWORDS if key in kwargs]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Choose actions for a rollout, or at the first step of `learn` refuse the settings that cannot act."""
        if self._idle_settings:
            raise InputError(
                f"{type(self).__name__} cannot apply {', '.join(self._idle_settings)}: take that out of policy_kwargs"
            )
        return super().forward(*args, **kwargs)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Load weights. SB3 rebuilds a saved model from its settings, and it must open whatever those were."""
        self._idle_settings = []
        return super().load_state_dict(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        heads: Any = _Heads(self._given[0])
        unchanged: Any = nn.Identity()
        self.mlp_extractor, self.action_net, self.value_net = heads, unchanged, unchanged
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)


class TrianglePolicy(NetworkPolicy):
    """A policy for MaskablePPO: the built-in Dubh Solus network for the env's feature set.

    One set of weights is shared across the triangles, or in set 2 across the actions.

    Args:
        observation_space: The env's, which must hold features.
        *args: The rest of `MaskableActorCriticPolicy`'s, which the model passes.
        network: The `network` keys of a training config, given in `policy_kwargs`. Here `material_prior` is 2 by
            default. `gru_size` is refused, and a new model refuses to learn with `blank` or `belief_head`, which need
            the built-in trainer.
        **kwargs: As in `NetworkPolicy`.
    """

    def __init__(
        self, observation_space: Any, *args: Any, network: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> None:
        game = make_game("dubh_solus")
        sets = {(game.with_feature_set(each).num_features,): each for each in game.feature_sets}
        if (given := sets.get(observation_space.shape)) is None:
            raise InputError("TrianglePolicy needs Dubh Solus with observation='features', which is the default")
        self._settings = NetworkSettings.parse(
            {"material_prior": 2.0, "feature_set": given, **(network or {})}, "network"
        )
        if self._settings.feature_set != given:
            raise InputError(
                f"the network reads feature set {self._settings.feature_set}, and the env gives set {given}"
            )
        super().__init__(observation_space, *args, network=build_network(game, self._settings, None), **kwargs)
        self._idle_settings += [f"network.{key}" for key in ("blank", "belief_head") if getattr(self._settings, key)]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"network": self._settings.model_dump()}
