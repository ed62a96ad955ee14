"""Lightning's training loop and a schedule, as every network here uses them."""

import logging
import math
import warnings
from collections.abc import Iterable
from typing import Any

import lightning
import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment

from posewright.models.hardware import Hardware

_PRECISIONS: dict[str, Any] = {"fp32": "32-true", "bf16": "bf16-mixed", "fp16": "16-mixed"}
_WARM_UP = 0.1


def fit(
    module: lightning.LightningModule, batches: Iterable[Any], steps: int, hardware: Hardware
) -> None:
    """Train in place, and leave the module on the hardware, ready to predict."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on workers and loggers
        lightning.Trainer(
            accelerator=hardware.device,
            devices=1,
            precision=_PRECISIONS[hardware.precision],
            max_steps=steps,
            deterministic="warn" if hardware.device == "cuda" else None,
            barebones=True,
            plugins=[LightningEnvironment()],  # one process, even inside a SLURM or MPI job
        ).fit(module, batches)
    module.to(hardware.device).eval()


def one_cycle(optimizer: torch.optim.Optimizer, steps: int, first: int = 0) -> Any:
    """For `configure_optimizers`: the rate rises, and falls along a cosine."""

    def factor(step: int) -> float:
        done = (first + step + 0.5) / steps
        return min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2

    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
    return [optimizer], [{"scheduler": schedule, "interval": "step"}]
