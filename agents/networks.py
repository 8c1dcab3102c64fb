"""Networks by name: the built-in ones, and users' own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..core.errors import InputError, tidy_name, unknown
from ..core.user_code import import_object, is_import_path
from ..envs.game import Game
from .network_base import BUILT_IN, FlatNetwork, GRUNetwork, Network, NetworkSettings, as_network, trial_outputs

NetworkFactory = Callable[[Game, NetworkSettings], nn.Module]
_REGISTERED: dict[str, NetworkFactory] = {}


def register_network(name: str, factory: NetworkFactory) -> None:
    """Let configs and checkpoints use `network.name: <name>` in this process.

    Args:
        name: A plain name, other than `default`, `flat` and `moves`.
        factory: Takes the `Game` and the `NetworkSettings`. It returns a module that maps `(batch, game.num_features)`
            features to logits of shape `(batch, game.num_actions)` and values of shape `(batch,)`. A recurrent one has
            `initial_state()`, takes the states as a second argument, and returns the next ones last.
    """
    if not callable(factory):
        raise InputError(f"{name!r} cannot be registered: its factory must be a class or a function, not {factory!r}")
    if not isinstance(name, str) or not name or tidy_name(name) in BUILT_IN or is_import_path(name):
        raise InputError(f"{name!r} cannot be registered: choose a plain name other than {', '.join(BUILT_IN)}")
    _REGISTERED[name] = factory


def registered_network(name: str) -> NetworkFactory | None:
    return _REGISTERED.get(name)


def _factories(game: Game, settings: NetworkSettings) -> dict[str, NetworkFactory]:
    """Return the networks by name. A registered one takes the place of a game's own."""
    games_own = (game.part("networks") or {}).get(settings.feature_set, {})
    return {"default": FlatNetwork, "flat": FlatNetwork, **games_own, **_REGISTERED}


def is_built_in(game: Game, settings: NetworkSettings) -> bool:
    kind = network_type(game, settings)
    return kind is not Network and kind.__module__.startswith("dasolus.")


def network_type(game: Game, settings: NetworkSettings) -> type[Network]:
    """Return the class that declares what the named network can do, without importing a user's code."""
    factory = _factories(game, settings).get(settings.name)
    return factory if isinstance(factory, type) and issubclass(factory, Network) else Network


def check_network(game: Game, settings: NetworkSettings) -> None:
    game = game.with_feature_set(settings.feature_set)
    factories = _factories(game, settings)
    if settings.name not in factories and not is_import_path(settings.name):
        hint = "package.module:factory, or a name given to register_network"
        reading = f" with feature_set {settings.feature_set}" * (settings.feature_set != 1)
        raise InputError(f"{unknown(f'network for {game.lookup_name}{reading}:', settings.name, factories)}, {hint}")
    for field in settings.blank:
        if field not in game.layout:
            raise unknown("observation field to blank", field, game.layout)
        if field in game.fields_for_features:
            raise InputError(f"feature set {game.feature_set} finds the legal moves from {field}, so cannot blank it")
    if settings.belief_head and not game.num_hands:
        raise InputError(f"belief_head needs a game with hands to predict, and {game.title} has none")
    if settings.gru_size and not is_built_in(game, settings):
        raise InputError("gru_size is for the built-in networks. Give your own a memory through initial_state()")
    for name in network_type(game, settings).unsupported:
        if getattr(settings, name):
            raise InputError(f"the network {settings.name} takes no {name}")


def takes_material_prior(game: Game, settings: NetworkSettings) -> bool:
    return game.material_feature is not None and network_type(game, settings).is_actor_critic


@contextmanager
def seeded_torch(seed: int | None) -> Iterator[None]:
    """Seed torch, and restore its RNG state on exit. With None it does neither."""
    with torch.random.fork_rng(devices=[], enabled=seed is not None):
        if seed is not None:
            torch.default_generator.manual_seed(seed)
        yield


def build_network(game: Game, settings: NetworkSettings, seed: int | None = 0) -> nn.Module:
    """Make a new network, and check the shapes of its outputs.

    Args:
        game: The game that it will play.
        settings: A config's `network`.
        seed: For the weights, and torch's global generator is left as it was. With None they are drawn from that.
    """
    check_network(game, settings)
    game = game.with_feature_set(settings.feature_set)
    factory = _factories(game, settings).get(settings.name) or import_object(settings.name)
    with seeded_torch(seed):
        try:
            network = body = factory(game, settings)
            if not as_network(network).is_actor_critic:
                return network
            network = GRUNetwork(body, settings.gru_size) if settings.gru_size else body
            outputs = trial_outputs(network.eval(), torch.zeros(2, game.num_features))
            shapes = [tuple(output.shape) for output in outputs if output is not None]
        except Exception as error:
            raise InputError(f"the network {settings.name!r} raised {type(error).__name__}: {error}") from error
    wanted = [(2, game.num_actions), (2,), *[(2, game.num_hands)] * settings.belief_head]
    if shapes != wanted:
        raise InputError(
            f"for two rows of features the network {settings.name!r} must return shapes {wanted}, not {shapes}"
        )
    if settings.material_prior and game.material_feature is not None and not has_own_material_prior(network):
        body.register_forward_hook(partial(_add_material_prior, settings.material_prior, game.material_feature))
    return network


def has_own_material_prior(network: nn.Module) -> bool:
    return any(hasattr(module, "material_prior") for module in network.modules())


def _add_material_prior(weight: float, feature: int, _: nn.Module, inputs: tuple[Tensor], outputs: Any) -> Any:
    """Add a potential to the value, which is equivalent to shaping the rewards with it (Wiewiora, 2003)."""
    logits, value, *rest = outputs
    changed = logits, value + weight * inputs[0][:, feature], *rest
    return outputs._make(changed) if hasattr(outputs, "_make") else changed
