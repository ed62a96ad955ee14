"""Lightning's training loop and a schedule, as every network here uses them."""

import logging
import math
import warnings
from collections.abc import Iterable
from typing import Any

import lightning
import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy

from posewright.models.hardware import Hardware
from posewright.models.replicas import replicas

_PRECISIONS: dict[str, Any] = {"fp32": "32-true", "bf16": "bf16-mixed", "fp16": "16-mixed"}
_WARM_UP = 0.1


def fit(
    module: lightning.LightningModule, batches: Iterable[Any], steps: int, hardware: Hardware
) -> None:
    """Train in place, and leave the module on the hardware, ready to predict."""
    count = replicas()[1]
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on workers and loggers
        lightning.Trainer(
            accelerator=hardware.device,
            devices=count,
            strategy=DDPStrategy() if count > 1 else "auto",
            precision=_PRECISIONS[hardware.precision],
            max_steps=steps,
            deterministic="warn" if hardware.device == "cuda" else None,
            barebones=True,
            plugins=[LightningEnvironment()],  # whatever SLURM or MPI job is around it
        ).fit(module, batches)
    module.to(hardware.device).eval()


def one_cycle(optimizer: torch.optim.Optimizer, steps: int, first: int = 0) -> Any:
    """For `configure_optimizers`: the rate rises, and falls along a cosine."""

    def factor(step: int) -> float:
        done = (first + step + 0.5) / steps
        return min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2

    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
    return [optimizer], [{"scheduler": schedule, "interval": "step"}]
