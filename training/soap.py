"""SOAP, which is Adam in the eigenbases of the covariances of a matrix's gradient, by row and by column.

Vyas et al. (2024), "SOAP: Improving and Stabilizing Shampoo using Adam", arXiv:2409.11321. A layer whose inputs are
much alike, as counts of triangles are, learns from far fewer steps. The libraries' versions keep lists in their
state, which a checkpoint cannot hold, and would not give a large table torch's fused Adam.
"""

from typing import Any

import torch
from torch import Tensor

from .worker_group import WorkerGroup

_NARROWEST, _WIDEST = 8, 512  # Any other parameter is left to plain Adam.
_RATE = 2  # A matrix's learning rate, over its group's.
_COVARIANCE_DECAY, _SQUARE_DECAY = 0.97, 0.98
_FIRST_STEPS, _STEPS_A_BASIS = 4, 40  # Each of the first steps has new bases, and then one in so many.


class Soap(torch.optim.Adam):
    def __init__(self, groups: list[dict[str, Any]], workers: WorkerGroup, **adams: Any) -> None:
        super().__init__(groups, **adams)
        self._workers = workers

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim == 2 and _is_rotated(weight):
                    weight.sub_(self._direction(weight, weight.grad, group), alpha=_RATE * group["lr"])
                    weight.grad = None  # So that Adam skips it.
        super().step()

    def _direction(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> Tensor:
        """Update the state, whose moments are in the present bases, and return Adam's step for them."""
        state, decay = self.state[weight], group["betas"][0]
        if not state:
            state.update(step=torch.zeros(()), mean=torch.zeros_like(weight), square=torch.zeros_like(weight))
            for side, size in zip(("left", "right"), weight.shape, strict=True):
                state[side], state[f"{side}_covariance"] = torch.eye(size).to(weight), weight.new_zeros(size, size)
        state["left_covariance"].addmm_(gradient, gradient.T, beta=_COVARIANCE_DECAY)
        state["right_covariance"].addmm_(gradient.T, gradient, beta=_COVARIANCE_DECAY)
        if (steps := int(state["step"].add_(1))) <= _FIRST_STEPS or steps % _STEPS_A_BASIS == 0:
            self._change_bases(state)
        rotated = state["left"].T @ gradient @ state["right"]
        mean = state["mean"].lerp_(rotated, 1 - decay) / (1 - decay**steps)
        square = state["square"].lerp_(rotated.square_(), 1 - _SQUARE_DECAY) / (1 - _SQUARE_DECAY**steps)
        # After a change of bases the squares lag, and may be far too small.
        return state["left"] @ mean.div_(square.sqrt_().add_(group["eps"])).clamp_(-1, 1) @ state["right"].T

    def _change_bases(self, state: dict[str, Tensor]) -> None:
        """All workers take the leader's, since another processor's rounding could give quite different eigenvectors."""
        mean, sides = state["left"] @ state["mean"] @ state["right"].T, ("left", "right") * self._workers.is_leader
        bases = {side: torch.linalg.eigh(state[f"{side}_covariance"].cpu().double())[1].float() for side in sides}
        for side, basis in self._workers.broadcast_tensors(bases).items():
            state[side].copy_(basis)
        state["mean"] = state["left"].T @ mean @ state["right"]


def _is_rotated(matrix: Tensor) -> bool:
    return min(matrix.shape) >= _NARROWEST and max(matrix.shape) <= _WIDEST
