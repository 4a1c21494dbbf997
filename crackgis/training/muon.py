"""The Muon optimiser (Jordan et al. 2024), in full precision.

timm's and PyTorch's work in bfloat16, which takes half of a training step on a CPU that lacks it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for matrices and full kernels, and AdamW for all other parameters."""

    def __init__(self, parameters: Sequence[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, lr, betas=(0.9, 0.95), weight_decay=weight_decay, foreach=True)
        self._momenta = {
            parameter: torch.zeros_like(parameter)
            for parameter in parameters
            if parameter.ndim > 1 and min(parameter.shape[:2]) > 1
        }

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for parameter, momentum in self._momenta.items():
            if (gradient := parameter.grad) is None:
                continue
            update = orthogonalised(
                gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            )
            size_of_adamw = 0.2 * max(update.shape) ** 0.5
            parameter.mul_(1 - rate * decay).add_(
                update.reshape(parameter.shape), alpha=-rate * size_of_adamw
            )
            parameter.grad = None  # So that AdamW passes over it.
        super().step()


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with every singular value brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix
