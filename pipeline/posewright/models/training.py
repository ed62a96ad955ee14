"""Training a head, and with it any blocks of the encoder that are its own, with Lightning."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lightning
import numpy as np
import torch
from torch import Tensor, nn

from posewright.data.poses import Array, Poses
from posewright.models.bank import FeatureBank, Subject
from posewright.models.batching import batches
from posewright.models.checkpoints import read_checkpoint, restore, save_checkpoint, weights_in
from posewright.models.hardware import Hardware
from posewright.models.head import Head, heatmap_loss
from posewright.models.loop import fit, one_cycle
from posewright.models.muon import Muon
from posewright.models.replicas import own_share
from posewright.models.views import pool_view_numbers, to_frame, to_view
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


class Resumable(lightning.LightningModule):
    """A training that goes on from `checkpoint`, which must be its own, and keeps that current."""

    def __init__(self, steps: int, hardware: Hardware, checkpoint: Path | None) -> None:
        super().__init__()
        self.steps, self.hardware, self.checkpoint = steps, hardware, checkpoint
        self.resumed, self.saved_at = read_checkpoint(checkpoint), time.monotonic()
        self.losses: list[float] = self.resumed["losses"].tolist() if self.resumed else []

    def loss(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def run(self, batches_from: Callable[[int], Iterable[Any]], seed: int) -> list[float]:
        """Train in place, and return each step's loss."""
        done = len(self.losses)
        if done == self.steps:
            self.load_state_dict(weights_in(self.resumed))
            return self.to(self.hardware.device).eval().losses
        if done:
            logging.getLogger("posewright").info("  resuming at step %d of %d", done, self.steps)
        torch.manual_seed(seed)
        fit(self, batches_from(done), self.steps - done, self.hardware)
        return self.losses

    def optimise(
        self, head: Head, base: nn.Module, rate: float, base_rate: float, decay: float
    ) -> Any:
        """For `configure_optimizers`. `base` is what has been pretrained."""
        hidden, pretrained = head.hidden_weights(), list(base.parameters())
        taken = set(map(id, (*hidden, *pretrained)))
        others = [weight for weight in self.parameters() if id(weight) not in taken]
        groups: list[dict[str, Any]] = [{"params": others}, {"params": pretrained, "lr": base_rate}]
        self.muon = Muon(hidden, groups, rate, decay, self.hardware.dtype)
        return one_cycle(self.muon, self.steps, len(self.losses))

    def training_step(self, batch: Any) -> Tensor:
        loss = self.loss(batch)
        # Not as a tensor: each would pin freed memory around it, megabytes a step in all.
        self.losses.append(loss.item())
        return loss

    def on_train_start(self) -> None:
        if self.resumed:
            restore(self.resumed, self, self.muon)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        due = time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS
        if self.checkpoint and self.global_rank == 0 and (due or len(self.losses) == self.steps):
            save_checkpoint(self.checkpoint, self, self.muon, self.losses)
            self.saved_at = time.monotonic()


class _Fitting(Resumable):
    def __init__(
        self,
        head: Head,
        bank: FeatureBank,
        examples: Examples,
        params: TrainingParams,
        block_rate: float,
        checkpoint: Path | None,
    ) -> None:
        super().__init__(params.steps, bank.encoder.hardware, checkpoint)
        self.head, self.blocks, self.bank = head, bank.encoder.tuned, bank
        self.subjects, self.params, self.block_rate = examples.subjects, params, block_rate
        self.framed = to_frame(examples.poses, np.stack([each.box for each in self.subjects]))

    def loss(self, batch: Array) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):  # the encoder has its own precision
            features, tokens, matrices = self.bank.read([(self.subjects[r], n) for r, n in batch])
        poses = to_view(self.framed[batch[:, 0]], matrices, self.bank.skeleton)
        count, length, channels = features.shape
        keep = 1 - self.params.dropout
        features *= features.new_empty(count, 1, channels).bernoulli_(keep) / keep
        features *= features.new_empty(count, length, 1).bernoulli_(keep)
        targets = torch.from_numpy(poses).to(self.device, torch.float32)
        return heatmap_loss(self.head(features, tokens), tokens, self.head.grid, targets)

    def configure_optimizers(self) -> Any:
        rate, decay = self.params.learning_rate, self.params.weight_decay
        return self.optimise(self.head, self.blocks, rate, self.block_rate, decay)


def train_head(
    head: Head,
    bank: FeatureBank,
    examples: Examples,
    params: TrainingParams,
    seed: int,
    block_rate: float = 0,
    checkpoint: Path | None = None,
) -> list[float]:
    """Train in place for `params.steps` steps, and return each step's loss."""
    fitting = _Fitting(head.train(), bank, examples, params, block_rate, checkpoint)
    views = range(examples.views), pool_view_numbers(examples.pseudo_views)
    shape = params.steps, params.batch_size
    drawn = batches(examples.pseudo, shape, params.pseudo_share, seed, *views)
    return fitting.run(lambda first: _shares(drawn[first:]), seed)


def _shares(drawn: Array) -> Iterator[Array]:
    yield from map(own_share, progress(drawn, "training"))
