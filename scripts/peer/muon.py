"""Muon for convolutions (Jordan and others, 2024), as plan.Optimizer defines it."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 3
MOMENTUM = 0.6


def orthogonalise(matrix: Tensor) -> Tensor:
    """Moves the singular values of a matrix towards 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    x: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = linear * x + (cubic * gram + quintic * gram @ gram) @ x
    return x


class Muon:
    """Updates filter banks, with its products in the given type."""

    def __init__(
        self,
        banks: list[Tensor],
        dtype: torch.dtype,
        iterate: Callable[[Tensor], Tensor] = orthogonalise,
    ) -> None:
        self.banks, self.dtype, self.iterate = banks, dtype, iterate
        self.velocities = [torch.zeros_like(bank) for bank in banks]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for bank, velocity in zip(self.banks, self.velocities, strict=True):
            assert bank.grad is not None
            velocity.mul_(MOMENTUM).add_(bank.grad)
            ahead = bank.grad.add(velocity, alpha=MOMENTUM).permute(0, 2, 3, 1)
            direction = self.iterate(ahead.flatten(1).to(self.dtype)).reshape(ahead.shape)
            bank.mul_(math.sqrt(len(bank)) / bank.norm())
            bank.sub_(direction.permute(0, 3, 1, 2), alpha=rate)
            bank.grad = None
