"""Muon (Jordan et al., 2024) for a head's hidden matrices, and AdamW for all else.

PyTorch's own Muon always computes in bf16, which most CPUs only emulate, takes one small matrix at
a time, and would need a second optimiser beside it.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM, _ITERATIONS = 0.95, 5
_A, _B, _C = 3.4445, -4.7750, 2.0315
_ADAMW_RMS = 0.2  # of a usual AdamW update, so that one learning rate suits both


class Muon(torch.optim.AdamW):
    def __init__(
        self,
        matrices: list[nn.Parameter],
        others: list[dict[str, Any]],
        rate: float,
        decay: float,
        dtype: torch.dtype,
    ) -> None:
        super().__init__([{"params": matrices}, *others], rate, weight_decay=decay, foreach=True)
        self._dtype = torch.float32 if dtype == torch.float16 else dtype
        self._alike: dict[torch.Size, list[nn.Parameter]] = defaultdict(list)
        for matrix in matrices:
            self._alike[matrix.shape].append(matrix)
        self.momenta = [torch.zeros_like(torch.stack([*alike])) for alike in self._alike.values()]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        rate, decay = (self.param_groups[0][key] for key in ("lr", "weight_decay"))
        with torch.no_grad():
            for (shape, matrices), momentum in zip(self._alike.items(), self.momenta, strict=True):
                gradients = torch.stack([torch.as_tensor(matrix.grad) for matrix in matrices])
                momentum.lerp_(gradients, 1 - _MOMENTUM)
                updates = orthogonalised(gradients.lerp_(momentum, _MOMENTUM).to(self._dtype))
                size = rate * _ADAMW_RMS * max(shape) ** 0.5
                for matrix, update in zip(matrices, updates, strict=True):
                    matrix.mul_(1 - rate * decay).sub_(update, alpha=size)
                    matrix.grad = None  # which AdamW passes over
        super().step()
        return loss


def orthogonalised(matrices: Tensor) -> Tensor:
    """(n, rows, columns) with every singular value brought near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x: Tensor = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x
