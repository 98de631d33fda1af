"""Many small matrix–vector products on torch."""

from typing import Any

import numpy as np
import torch


def matvec(matrix: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
    """(..., M, N) times (..., N), differentiable in both."""
    if matrix.shape[-2] == 1 or matrix.device.type != "cpu":
        return (matrix * vector[..., None, :]).sum(-1)
    return _ThroughNumpy.apply(matrix, vector)


class _ThroughNumpy(torch.autograd.Function):
    """On the CPU, NumPy runs these products several times faster than torch."""

    @staticmethod
    def forward(context: Any, matrix: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(matrix, vector)
        return torch.from_numpy(np.matvec(matrix.numpy(force=True), vector.numpy(force=True)))

    @staticmethod
    def backward(context: Any, pull: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (matrix, vector), needs = context.saved_tensors, context.needs_input_grad
        return (
            pull[..., None] * vector.conj()[..., None, :] if needs[0] else None,
            matvec(matrix.mT, pull.conj()).conj_physical() if needs[1] else None,
        )
