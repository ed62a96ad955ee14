"""Training one of Kutálek's networks on whole images."""

from collections.abc import Callable
from typing import Any

import lightning
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from posewright.data.poses import Array
from posewright.models.hardware import Hardware
from posewright.models.loop import fit, one_cycle
from posewright.models.networks import as_input, augmented
from posewright.params import ClassifierParams
from posewright.progress import progress

_BATCH = 32

EpochEnd = Callable[[dict[str, float]], None]


class _Fitting(lightning.LightningModule):
    def __init__(
        self, network: nn.Module, params: ClassifierParams, per_epoch: int, report: EpochEnd
    ) -> None:
        super().__init__()
        self.network, self.params, self.per_epoch, self.report = network, params, per_epoch, report
        self.seen: list[tuple[float, float]] = []

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        logits, actions = self.network.train()(batch[0]).float(), batch[1]
        if self.params.loss == "softmax":
            loss = F.cross_entropy(logits, actions)
        else:
            wanted = F.one_hot(actions, logits.shape[1]).float()
            loss = F.binary_cross_entropy_with_logits(logits, wanted) * logits.shape[1]
        self.seen.append((loss.item(), (logits.argmax(dim=1) == actions).float().mean().item()))
        return loss

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        if len(self.seen) == self.per_epoch:
            (loss, right), self.seen = np.mean(self.seen, axis=0), []
            rate = self.adam.param_groups[0]["lr"]
            self.report({"loss": loss, "training accuracy": 100 * right, "learning rate": rate})

    def configure_optimizers(self) -> Any:
        self.adam = torch.optim.Adam(self.parameters(), self.params.learning_rate, fused=True)
        return one_cycle(self.adam, self.params.epochs * self.per_epoch)


def train_network(
    network: nn.Module,
    squares: Array,
    actions: Array,
    params: ClassifierParams,
    hardware: Hardware,
    seed: int,
    report: EpochEnd,
) -> None:
    """`actions` are the numbers of the `squares`' actions. `report` gets each epoch's figures."""
    rng, per_epoch = np.random.default_rng(seed), -(-len(squares) // _BATCH)
    batches = (
        (
            as_input(np.stack([augmented(squares[row], params, rng) for row in rows])),
            torch.from_numpy(actions[rows]),
        )
        for _ in progress(range(params.epochs), "epochs")
        for rows in np.array_split(rng.permutation(len(squares)), per_epoch)
    )
    fit(_Fitting(network, params, per_epoch, report), batches, params.epochs * per_epoch, hardware)
