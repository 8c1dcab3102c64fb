"""Networks with a memory: how they are told from others and run over sequences, and the built-in GRU."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from ..core.user_code import takes_state
from .network_base import Network, Outputs, output_layer


class Sequences(NamedTuple):
    """Rows in the order of a PackedSequence: every sequence's first step, then the second steps, longest first."""

    states: Tensor  # Before each sequence's first step.
    batch_sizes: list[int]


def is_recurrent(network: nn.Module) -> bool:
    """Such a module has `initial_state()`, and its `forward(features, state)` returns the next state last."""
    return takes_state(network, network.forward)


def initial_states(network: Any, count: int) -> Tensor:
    state = network.initial_state().detach().to(next(network.parameters()).device)
    return state.expand(count, *state.shape).clone()


def step(network: nn.Module, features: Tensor, states: Tensor) -> tuple[Outputs, Tensor]:
    *outputs, states = network(features, states)
    return Outputs(*outputs), states


def unroll(network: nn.Module, features: Tensor, sequences: Sequences) -> Outputs:
    """The outputs for every row, with gradients through time."""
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
        """Only the GRU runs step by step. Also returns each sequence's last state."""
        last = []

        def recall(summary: Tensor) -> Tensor:
            packed = PackedSequence(self.norm(summary), torch.tensor(sequences.batch_sizes))
            memory, states = self.gru(packed, sequences.states[None])
            last.append(states[0])
            return self.recalled(memory.data)

        return self.body(features, recall), last[0]
