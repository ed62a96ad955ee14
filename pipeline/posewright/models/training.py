"""Training a head on cached features, with Lightning."""

import logging
import math
import warnings
from collections.abc import Iterator
from typing import Any

import lightning
import numpy as np
import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from torch import Tensor

from posewright.data.poses import Poses
from posewright.models.bank import FeatureBank, Subject
from posewright.models.head import Head, heatmap_loss
from posewright.models.views import to_frame, to_view
from posewright.params import TrainingParams
from posewright.progress import progress

_PRECISIONS: dict[str, Any] = {"fp32": "32-true", "bf16": "bf16-mixed", "fp16": "16-mixed"}
_WARM_UP = 0.1
_WEIGHT_DECAY = 0.05


class _Fitting(lightning.LightningModule):
    def __init__(self, head: Head, params: TrainingParams) -> None:
        super().__init__()
        self.head, self.params = head, params
        self.losses: list[float] = []

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        features, poses = batch
        count, rows, columns, channels = features.shape
        keep = 1 - self.params.dropout
        features *= features.new_empty(count, 1, 1, channels).bernoulli_(keep) / keep
        features *= features.new_empty(count, rows, columns, 1).bernoulli_(keep)
        loss = heatmap_loss(self.head(features), poses)
        # Not as a tensor: each would pin freed memory around it, megabytes a step in all.
        self.losses.append(loss.item())
        return loss

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(
            self.head.parameters(),
            self.params.learning_rate,
            weight_decay=_WEIGHT_DECAY,
            fused=True,
        )

        def one_cycle(step: int) -> float:
            done = (step + 0.5) / self.params.steps
            return min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, one_cycle)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def train_head(
    head: Head,
    bank: FeatureBank,
    subjects: list[Subject],
    poses: Poses,
    views: int,
    params: TrainingParams,
    seed: int,
) -> list[float]:
    """Train `head` in place for `params.steps` steps, and return each step's loss."""
    hardware = bank.encoder.hardware
    fitting = _Fitting(head.train(), params)
    torch.manual_seed(seed)
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on workers and loggers
        lightning.Trainer(
            accelerator=hardware.device,
            devices=1,
            precision=_PRECISIONS[hardware.precision],
            max_steps=params.steps,
            deterministic="warn" if hardware.device == "cuda" else None,
            barebones=True,
            plugins=[LightningEnvironment()],  # one process, even inside a SLURM or MPI job
        ).fit(fitting, _batches(bank, subjects, poses, views, params, seed))
    head.to(hardware.device).eval()
    return fitting.losses


def _batches(
    bank: FeatureBank,
    subjects: list[Subject],
    poses: Poses,
    views: int,
    params: TrainingParams,
    seed: int,
) -> Iterator[tuple[Tensor, Tensor]]:
    """Every view of every subject, in shuffled passes, until the steps are done."""
    rng = np.random.default_rng(seed)
    framed = to_frame(poses, np.stack([subject.box for subject in subjects]))
    matrices = bank.matrices(subjects, views)
    total, needed = len(subjects) * views, params.steps * params.batch_size
    order = np.concatenate([rng.permutation(total) for _ in range(math.ceil(needed / total))])
    for batch in progress(order[:needed].reshape(params.steps, -1), "training"):
        rows, numbers = np.divmod(batch, views)
        features = bank.read([(subjects[r], n) for r, n in zip(rows, numbers, strict=True)])
        targets = to_view(framed[rows], matrices[rows, numbers], bank.skeleton)
        yield features, torch.from_numpy(targets).float()
