"""Where to compute, and in which precision."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import cv2
import torch

from posewright.errors import UserError
from posewright.models.quantising import is_faster_in_int8
from posewright.params import ComputeParams

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Hardware:
    device: str
    precision: str
    int8: bool = False
    """Whether the encoder multiplies in 8 bits."""

    @classmethod
    def choose(cls, params: ComputeParams) -> Self:
        """Settle each `auto`, and set PyTorch's thread count."""
        has_cuda = torch.cuda.is_available()
        if params.device == "cuda" and not has_cuda:
            raise UserError("compute.device is cuda, but PyTorch finds no GPU. Set it to auto.")
        device = "cuda" if has_cuda and params.device != "cpu" else "cpu"
        if device == "cuda" and params.devices > (count := torch.cuda.device_count()):
            raise UserError(f"compute.devices is {params.devices}, but PyTorch finds {count} GPUs.")
        if params.precision == "fp16" and device == "cpu":
            raise UserError("compute.precision fp16 needs a GPU. Set it to auto.")
        if params.threads != "auto" and not torch.distributed.is_initialized():
            torch.set_num_threads(params.threads)
        _keep_freed_memory()
        precision = _fastest(device) if params.precision == "auto" else params.precision
        may_round = device == "cpu" and params.precision != "fp32"
        return cls(device, precision, may_round and is_faster_in_int8(precision))

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.precision]

    @property
    def batch(self) -> int:
        """Views that the encoder takes at once."""
        return 64 if self.device == "cuda" else 4

    def autocast(self) -> torch.autocast:
        enabled = self.precision != "fp32"
        return torch.autocast(self.device, self.dtype if enabled else None, enabled=enabled)


def _keep_freed_memory() -> None:
    """Else glibc hands each layer's activations back to the system, and faults them in again.

    It keeps twice the size of the largest block that it has freed, for blocks under 32 MB.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


def _fastest(device: str) -> str:
    # PyTorch emulates bf16 where the instructions are lacking, several times slower than fp32.
    if device == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    features = torch.cpu.get_capabilities()
    return "bf16" if features.get("avx512_bf16") or features.get("amx_bf16") else "fp32"


@contextmanager
def second_worker() -> Iterator[Executor]:
    """It gets half of the threads. On one image, two networks at once are faster than in turn."""
    threads, others = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(max(1, threads // 2))
    cv2.setNumThreads(1)  # its pool spins while it waits
    try:
        with ThreadPoolExecutor(1) as worker:
            yield worker
    finally:
        torch.set_num_threads(threads)
        cv2.setNumThreads(others)
