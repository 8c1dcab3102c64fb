"""Stable-Baselines3: native `VecEnv`s, and our networks as policies for MaskablePPO."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor, nn

from ..agents.network_base import as_network
from ..agents.networks import NetworkSettings, build_network
from ..agents.recurrent_networks import is_recurrent
from ..core.errors import InputError
from ..core.extras import require
from ..envs.catalogue import make_game
from .sb3_buffer import DecisionBuffer
from .sb3_envs import BothSeatsVecEnv, NativeVecEnv, ShapedRewards

if TYPE_CHECKING:
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
else:
    MaskableActorCriticPolicy = require("sb3_contrib.common.maskable.policies", "sb3").MaskableActorCriticPolicy

__all__ = ["BothSeatsVecEnv", "DecisionBuffer", "NativeVecEnv", "NetworkPolicy", "ShapedRewards", "TrianglePolicy"]


_LAYER_KEYWORDS = ("net_arch", "activation_fn", "ortho_init")  # They shape the layers that SB3 would build.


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
