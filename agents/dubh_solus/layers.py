"""Layers that Dubh Solus's networks share, and what it takes to run a kernel inside a network."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...core.errors import InputError
from ...core.jit import Array, kernel_without_allocation
from ...envs.layout import Layout


def on_cpu(tensor: Tensor) -> Array:
    """Return a tensor that needs no gradient as a kernel takes it."""
    return np.ascontiguousarray((tensor.float() if tensor.itemsize < 4 else tensor).cpu().numpy())


def feature_rows(features: Tensor, layout: Layout) -> Array:
    """Return a batch of features for kernels, which check no bounds and have no gradient."""
    if features.shape[1:] != (layout.size,):
        raise InputError(f"these features must have the shape (batch, {layout.size}), not {tuple(features.shape)}")
    if features.requires_grad:
        raise InputError("compiled code reads these features, so there is no gradient with respect to them")
    return on_cpu(features)


def apply(function: Any, *inputs: Any) -> Any:
    """Call an autograd function. Without gradients its own `apply` would only cost time."""
    return function.apply(*inputs) if torch.is_grad_enabled() else function.forward(SimpleNamespace(), *inputs)


class ScaledLinear(nn.Module):
    """`layer`, with its learning rate under Adam multiplied by `scale`.

    Adam moves every weight about as far, so a rate that suits a layer of 20 inputs kills the ReLUs of one of 300.
    """

    def __init__(self, layer: nn.Linear, scale: float) -> None:
        super().__init__()
        self.weight, self.bias = (nn.Parameter(each.detach() / scale) for each in (layer.weight, layer.bias))
        self.scale = scale

    def extra_repr(self) -> str:
        return f"in_features={self.weight.shape[1]}, out_features={self.weight.shape[0]}, scale={self.scale}"

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.weight.t(), beta=self.scale, alpha=self.scale)


def shifted_layer(
    rows: Tensor, weight: Tensor, shifts: Tensor, positions: Array, table: Tensor | None, ids: Array
) -> Tensor:
    """Apply a ReLU layer whose bias, for each row, is its position's row of `shifts` plus its id's row of `table`.

    Without a table the layer is residual: its inputs are added to its outputs.
    """
    if rows.is_cpu and shifts.itemsize >= 4:
        return apply(_ShiftedLayer, rows, weight, shifts, positions, table, ids)
    sums = rows @ weight.T + shifts[positions]
    return rows + sums.relu_() if table is None else (sums + table[ids]).relu_()


class _ShiftedLayer(torch.autograd.Function):
    """`shifted_layer` on a CPU, with one pass over the outputs in place of five."""

    @staticmethod
    def forward(
        context: Any, rows: Tensor, weight: Tensor, shifts: Tensor, positions: Array, table: Tensor | None, ids: Array
    ) -> Tensor:
        hidden, added = nn.functional.linear(rows, weight), on_cpu((rows if table is None else table).detach())
        _shift(out := hidden.numpy(), shifts.detach().numpy(), positions, added, None if table is None else ids)
        context.saved = rows, weight, out, positions, added, None if table is None else ids, shifts.shape
        return hidden

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight, out, positions, added, ids, shape = context.saved
        of_sums, of_shifts = gradient.new_empty(gradient.shape), gradient.new_zeros(shape)
        of_table = None if ids is None else gradient.new_zeros(added.shape)
        added = added if of_table is None else of_table.numpy()
        _unshift(out, on_cpu(gradient), of_sums.numpy(), of_shifts.numpy(), positions, added, ids)
        of_rows = None
        if context.needs_input_grad[0]:
            of_rows = torch.addmm(gradient, of_sums, weight) if ids is None else of_sums @ weight
        return of_rows, of_sums.T @ rows, of_shifts, None, of_table, None


@kernel_without_allocation
def _shift(hidden: Array, shifts: Array, positions: Array, added: Array, ids: Array | None) -> None:
    """Add the biases and apply the ReLU in place. `added` is the table or, without `ids`, the residual inputs."""
    for row in range(len(hidden)):
        own, shift, entry = hidden[row], shifts[positions[row]], added[row if ids is None else ids[row]]
        for unit in range(len(own)):
            total, floor = own[unit] + shift[unit] + entry[unit], entry[unit] if ids is None else np.float32(0)
            own[unit] = floor if total < floor else total


@kernel_without_allocation
def _unshift(
    hidden: Array, of_hidden: Array, of_sums: Array, of_shifts: Array, positions: Array, added: Array, ids: Array | None
) -> None:
    """Write the gradients of `_shift`. `added` takes the table's or, without `ids`, holds the residual inputs."""
    for row in range(len(hidden)):
        own, given, of_sum = hidden[row], of_hidden[row], of_sums[row]
        of_shift, entry = of_shifts[positions[row]], added[row if ids is None else ids[row]]
        for unit in range(len(own)):
            of_sum[unit] = slope = given[unit] * np.float32(own[unit] > (entry[unit] if ids is None else 0))
            of_shift[unit] += slope
            if ids is not None:
                entry[unit] += slope
