"""How fast this machine encodes and trains."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from posewright.models.encoder import Encoder
from posewright.models.head import Head

_AROUND_A_STEP = 1.7  # reading the cache, the loss and the optimiser, beside the head's own work


class Speeds(NamedTuple):
    """Seconds."""

    view: float
    """To encode one view."""
    step: float
    """To train a head on one batch."""


def measure(encoder: Encoder, head: Head, tokens: int, batch_size: int) -> Speeds:
    device, size = encoder.hardware.device, encoder.params.image_size
    count = encoder.hardware.batch
    views, places = (
        np.zeros((count, size, size, 3), np.uint8),
        np.tile(np.arange(tokens), (count, 1)),
    )
    features = encoder(views, places)[:1].repeat(batch_size, 1, 1)
    shown = torch.arange(tokens, device=device).repeat(batch_size, 1)

    def step() -> float:
        with encoder.hardware.autocast():
            head.to(device)(features, shown).mean().backward()
        return float(torch.as_tensor(head.project.bias.grad).sum())  # which waits for a GPU

    return Speeds(
        _fastest(lambda: float(encoder(views, places).sum())) / count,
        _AROUND_A_STEP * _fastest(step),
    )


def _fastest(work: Callable[[], float]) -> float:
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)
