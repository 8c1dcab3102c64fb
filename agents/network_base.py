"""The one interface of networks, with or without a memory, their settings, and an MLP and a GRU for any game."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, NamedTuple

import torch
from pydantic import AfterValidator, Field
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from ..core.errors import tidy_name
from ..core.jit import Array
from ..core.settings import AnyCase, Real, Settings, between
from ..core.user_code import takes_state
from ..envs.game import Game
from .softmax import legal_softmax

BUILT_IN = ("default", "flat", "moves")


def _built_in_in_any_case(name: str) -> str:
    return tidy_name(name) if tidy_name(name) in BUILT_IN else name


class NetworkSettings(Settings):
    """A config's `network` section, as a network's factory gets it.

    Attributes:
        name: `default`, `flat`, `moves`, `talk`, a registered name, or `package.module:factory`.
        width: The size of the hidden layers.
        depth: Their number.
        material_prior: The multiple of Dubh Solus's `material` feature that is added to the value.
        belief_head: Whether it also predicts the opposing hand.
        blank: Observation fields that are zeroed for it.
        options: Any settings for your own network.
        feature_set: The features that it reads: 1, or in Dubh Solus also 2 or 3.
        gru_size: The size of a built-in network's GRU. Zero means none.
    """

    name: Annotated[str, AfterValidator(_built_in_in_any_case)] = "default"
    width: Annotated[int, between(1, 4096)] = 32
    depth: Annotated[int, between(1, 32)] = 1
    material_prior: Real = 0.0
    belief_head: bool = False
    blank: tuple[Annotated[str, AnyCase], ...] = ()
    options: dict[str, Any] = Field(default_factory=dict)
    feature_set: Annotated[int, between(1, 3)] = 1
    gru_size: Annotated[int, between(0, 4096)] = 0


class Outputs(NamedTuple):
    """What a network returns for a batch of features.

    Attributes:
        logits: `(batch, num_actions)`, before masking.
        value: `(batch,)`.
        hand_logits: A belief head's, which are added to the log of the deck's odds. None without one.
    """

    logits: Tensor
    value: Tensor
    hand_logits: Tensor | None = None


# Given a built-in network's summary of each position, it returns what a memory adds to that.
Recall = Callable[[Tensor], Tensor]


class Network(nn.Module):
    """The interface by which agents and learners use a network.

    The defaults suit an actor-critic, whose `forward` maps the game's features to `Outputs`.
    """

    is_actor_critic: ClassVar[bool] = True
    only_talks: ClassVar[bool] = False
    shares_turns: ClassVar[bool] = False  # A pick and its landing take one pass, so minibatches keep them together.
    unsupported: ClassVar[tuple[str, ...]] = ()  # The `NetworkSettings` that it cannot act on.

    def encode(self, game: Game, observations: Array) -> Tensor:
        return torch.from_numpy(game.features(observations)).to(next(self.parameters()).device)

    def logits(self, game: Game, observations: Array) -> Tensor:
        """Return a row of logits for each observation, before masking."""
        return self(self.encode(game, observations))[0]

    def action_weights(self, game: Game, observations: Array, masks: Array) -> Array:
        """Return each action's probability, in any scale."""
        return legal_softmax(self.logits(game, observations), masks)


class _PlainModule(Network):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, features: Tensor) -> Outputs:
        return Outputs(*self.module(features))


def as_network(module: nn.Module) -> Network:
    """Wrap a user's plain module as an actor-critic `Network`."""
    return module if isinstance(module, Network) else _PlainModule(module)


def output_layer(layer: nn.Linear) -> nn.Linear:
    """Initialise a layer so that its outputs start near zero, and play near uniform."""
    nn.init.orthogonal_(layer.weight, 0.01)
    nn.init.zeros_(layer.bias)
    return layer


def hidden_layer(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, 2**0.5)
    nn.init.zeros_(layer.bias)
    return layer


class FlatNetwork(Network):
    unsupported = ("belief_head",)

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        self.summary_width, sizes = settings.width, [game.num_features] + [settings.width] * settings.depth
        self.layers = nn.ModuleList(hidden_layer(inputs, settings.width) for inputs in sizes[:-1])
        self.policy = output_layer(nn.Linear(settings.width, game.num_actions))
        self.value = output_layer(nn.Linear(settings.width, 1))

    def forward(self, features: Tensor, recall: Recall | None = None) -> Outputs:
        for index, layer in enumerate(self.layers):
            features = layer(features).relu_()
            if recall and not index:
                features = features + recall(features)
        return Outputs(self.policy(features), self.value(features)[:, 0])


class Sequences(NamedTuple):
    """Rows in the order of a PackedSequence: every sequence's first step, then the second steps, longest first."""

    states: Tensor  # Before each sequence's first step.
    batch_sizes: list[int]


def is_recurrent(network: nn.Module) -> bool:
    """Whether it has `initial_state()`, and a `forward(features, state)`, which returns the next state last."""
    return takes_state(network, network.forward)


def initial_states(network: Any, count: int) -> Tensor:
    state = network.initial_state().detach().to(next(network.parameters()).device)
    return state.expand(count, *state.shape).clone()


def step(network: nn.Module, features: Tensor, states: Tensor) -> tuple[Outputs, Tensor]:
    *outputs, states = network(features, states)
    return Outputs(*outputs), states


def trial_outputs(network: nn.Module, features: Tensor) -> Any:
    """Return a new network's outputs, and check that a recurrent one returns states like those that it takes."""
    if not is_recurrent(network):
        return network(features)
    before = initial_states(network, len(features))
    outputs, after = step(network, features, before)
    if not isinstance(after, Tensor) or (after.shape, after.dtype) != (before.shape, before.dtype) or not after.numel():
        raise TypeError(f"its last output must be the next states, a tensor of shape {tuple(before.shape)} as given")
    return outputs


def unroll(network: nn.Module, features: Tensor, sequences: Sequences) -> Outputs:
    """Return the outputs for every row of some sequences, with gradients through time."""
    if isinstance(network, GRUNetwork):
        return network.unroll(features, sequences)[0]
    states, steps = sequences.states, []
    for part in features.split(sequences.batch_sizes):
        outputs, states = step(network, part, states[: len(part)])
        steps.append(outputs)
    return Outputs(*(torch.cat(field) for field in zip(*steps, strict=True) if field[0] is not None))


class GRUNetwork(Network):
    """A built-in network, with a GRU that reads its summary of each position and adds to it."""

    def __init__(self, body: Any, size: int) -> None:
        super().__init__()
        self.body, self.gru = body, nn.GRU(body.summary_width, size)
        self.norm = nn.LayerNorm(body.summary_width, elementwise_affine=False)
        self.recalled = output_layer(nn.Linear(size, body.summary_width))

    def initial_state(self) -> Tensor:
        return torch.zeros(self.gru.hidden_size)

    def forward(self, features: Tensor, states: Tensor) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
        outputs, states = self.unroll(features, Sequences(states, [len(features)]))
        return *outputs, states

    def unroll(self, features: Tensor, sequences: Sequences) -> tuple[Outputs, Tensor]:
        """Return every row's outputs and each sequence's last state. Only the GRU runs step by step."""
        last = []

        def recall(summary: Tensor) -> Tensor:
            packed = PackedSequence(self.norm(summary), torch.tensor(sequences.batch_sizes))
            memory, states = self.gru(packed, sequences.states[None])
            last.append(states[0])
            return self.recalled(memory.data)

        return self.body(features, recall), last[0]
