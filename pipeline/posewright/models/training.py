"""Training a head, and with it any blocks of the encoder that are its own, with Lightning."""

import logging
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lightning
import numpy as np
import torch
from torch import Tensor

from posewright.data.poses import Array, Poses
from posewright.models.bank import FeatureBank, Subject
from posewright.models.checkpoints import read_checkpoint, restore, save_checkpoint, weights_in
from posewright.models.head import Head, heatmap_loss
from posewright.models.loop import fit, one_cycle
from posewright.models.muon import Muon
from posewright.models.views import to_frame, to_view
from posewright.params import TrainingParams
from posewright.progress import progress

CHECKPOINT_SECONDS = 15.0


class Examples(NamedTuple):
    subjects: list[Subject]
    poses: Poses
    pseudo: Array
    """(subjects,) whether each pose is a pseudo-label."""
    views: int
    pseudo_views: int


class _Fitting(lightning.LightningModule):
    def __init__(
        self,
        head: Head,
        bank: FeatureBank,
        examples: Examples,
        params: TrainingParams,
        block_rate: float,
        checkpoint: Path | None,
    ) -> None:
        super().__init__()
        self.head, self.blocks, self.bank = head, bank.encoder.tuned, bank
        self.subjects, self.params, self.block_rate = examples.subjects, params, block_rate
        self.framed = to_frame(examples.poses, np.stack([each.box for each in self.subjects]))
        self.checkpoint, self.saved_at = checkpoint, time.monotonic()
        self.resumed = read_checkpoint(checkpoint)
        self.losses: list[float] = self.resumed["losses"].tolist() if self.resumed else []

    def on_train_start(self) -> None:
        if self.resumed:
            restore(self.resumed, self, self.muon)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        due = time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS
        if self.checkpoint and (due or len(self.losses) == self.params.steps):
            save_checkpoint(self.checkpoint, self, self.muon, self.losses)
            self.saved_at = time.monotonic()

    def training_step(self, batch: Array) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):  # the encoder has its own precision
            features, tokens, matrices = self.bank.read([(self.subjects[r], n) for r, n in batch])
        poses = to_view(self.framed[batch[:, 0]], matrices, self.bank.skeleton)
        count, length, channels = features.shape
        keep = 1 - self.params.dropout
        features *= features.new_empty(count, 1, channels).bernoulli_(keep) / keep
        features *= features.new_empty(count, length, 1).bernoulli_(keep)
        targets = torch.from_numpy(poses).to(self.device, torch.float32)
        loss = heatmap_loss(self.head(features, tokens), tokens, self.head.grid, targets)
        # Not as a tensor: each would pin freed memory around it, megabytes a step in all.
        self.losses.append(loss.item())
        return loss

    def configure_optimizers(self) -> Any:
        hidden = self.head.hidden_weights()
        others = [p for p in self.head.parameters() if all(p is not weight for weight in hidden)]
        self.muon = Muon(
            hidden,
            [{"params": others}, {"params": [*self.blocks.parameters()], "lr": self.block_rate}],
            self.params.learning_rate,
            self.params.weight_decay,
            self.bank.encoder.hardware.dtype,
        )
        return one_cycle(self.muon, self.params.steps, len(self.losses))


def train_head(
    head: Head,
    bank: FeatureBank,
    examples: Examples,
    params: TrainingParams,
    seed: int,
    block_rate: float = 0,
    checkpoint: Path | None = None,
) -> list[float]:
    """Train in place for `params.steps` steps, and return each step's loss.

    It goes on from `checkpoint`, which must be of this very training, and keeps that up to date.
    """
    hardware = bank.encoder.hardware
    fitting = _Fitting(head.train(), bank, examples, params, block_rate, checkpoint)
    if done := len(fitting.losses):
        logging.getLogger("posewright").info("  resuming at step %d of %d", done, params.steps)
    if done == params.steps:
        fitting.load_state_dict(weights_in(fitting.resumed))
        return fitting.to(hardware.device).eval().losses
    torch.manual_seed(seed)
    fit(fitting, batches(examples, params, seed, done), params.steps - done, hardware)
    return fitting.losses


def batches(
    examples: Examples, params: TrainingParams, seed: int, first: int = 0
) -> Iterator[Array]:
    """(batch, 2) rows and view numbers: every view of every subject, in shuffled passes."""
    rng, pseudo = np.random.default_rng(seed), examples.pseudo
    total = params.steps * params.batch_size
    share = 1 if pseudo.all() else min(pseudo.mean(), params.pseudo_share)
    turns = np.diff((np.arange(total + 1) * share).astype(int)) > 0  # evenly spread
    drawn = np.empty((total, 2), int)
    for kind, views in ((False, examples.views), (True, examples.pseudo_views)):
        rows, needed = np.flatnonzero(pseudo == kind), (turns == kind).sum()
        if needed:
            count = len(rows) * views
            passes = [rng.permutation(count) for _ in range(math.ceil(needed / count))]
            places, numbers = np.divmod(np.concatenate(passes)[:needed], views)
            drawn[turns == kind] = np.column_stack([rows[places], numbers])
    yield from progress(drawn.reshape(params.steps, -1, 2)[first:], "training")
