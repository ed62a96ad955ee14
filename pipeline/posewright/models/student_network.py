"""The student's network: a pretrained convolutional backbone, under the heatmap model's head."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from posewright.data.poses import Array
from posewright.errors import UserError
from posewright.models.folder import STUDENT
from posewright.models.hardware import Hardware
from posewright.models.head import Head, on_grid
from posewright.models.heatmaps import peak_tensors
from posewright.models.hub import download
from posewright.params import HeadParams, StudentParams

if TYPE_CHECKING:
    from posewright.models.student import Network, StudentCard

_STRIDE = 16


class StudentNetwork(nn.Module):
    """Its tokens are the backbone's features at a 16th of the size, and those at a 32nd."""

    def __init__(self, params: StudentParams, joints: int, weights: Path | None = None) -> None:
        super().__init__()
        self.size, grid = params.image_size, params.image_size // _STRIDE
        try:
            self.backbone = timm.create_model(
                params.backbone.rpartition("/")[2],
                pretrained=bool(weights),
                pretrained_cfg_overlay={"file": str(weights)},
                features_only=True,
                out_indices=(-2, -1),
            )
            if self.backbone.feature_info.reduction() != [_STRIDE, 2 * _STRIDE]:
                raise RuntimeError("its last strides are not 16 and 32")
        except (OSError, RuntimeError, SafetensorError) as error:
            raise UserError(
                f"student.backbone: {params.backbone} is not a convolutional network of timm's, "
                f"or lacks its weights ({str(error).splitlines()[0]})."
            ) from error
        fine, coarse = self.backbone.feature_info.channels()
        self.coarse = nn.Conv2d(coarse, fine, 1)
        self.norm = nn.LayerNorm(fine)
        self.head = Head(HeadParams(stages=params.stages), fine, grid, joints)
        config = self.backbone.pretrained_cfg
        self.mean, self.std = (nn.Buffer(255 * torch.tensor(config[k])) for k in ("mean", "std"))
        self.tokens = nn.Buffer(torch.arange(grid**2), persistent=False)
        self.to(memory_format=torch.channels_last)

    @classmethod
    def pretrained(cls, params: StudentParams, joints: int, root: Path) -> Self:
        if params.weights:
            return cls(params, joints, root / params.weights)
        remedy = "download its model.safetensors elsewhere and set student.weights to that file"
        return cls(
            params, joints, download("student", params.backbone, "model.safetensors", remedy)
        )

    @classmethod
    def read(cls, folder: Path, card: StudentCard) -> Self:
        network = cls(card.params, len(card.skeleton.joints))
        try:
            network.load_state_dict(load_file(folder / STUDENT))
        except (OSError, SafetensorError) as error:
            raise UserError(f"{folder}: not a whole model folder ({error}).") from error
        return network.eval()

    @torch.no_grad()
    def for_training(self) -> Self:
        """The layers down to a quarter of the size stay as they are: they cost half of a step."""
        early: list[nn.Module] = []

        def note(layer: nn.Module, _: object, output: Tensor) -> None:
            if output.ndim == 4 and 4 * output.shape[2] >= self.size:
                early.append(layer)

        leaves = (layer for layer in self.backbone.modules() if [*layer.parameters(recurse=False)])
        hooks = [layer.register_forward_hook(note) for layer in leaves]
        self.eval().backbone(torch.zeros(1, 3, self.size, self.size))
        self.train()
        for hook in hooks:
            hook.remove()
        for layer in early:
            layer.eval().requires_grad_(False)
        return self

    def features(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """What the head reads, and its tokens."""
        # Channels first: ONNX Runtime broadcasts along an axis of three very slowly.
        mean, std = self.mean[:, None, None], self.std[:, None, None]
        fine, coarse = self.backbone((pixels.permute(0, 3, 1, 2) - mean) / std)
        coarse = F.interpolate(self.coarse(coarse), fine.shape[2:])
        features = self.norm((fine + coarse).flatten(2).mT)
        return features, self.tokens.expand(pixels.shape[0], -1)

    def forward(self, pixels: Tensor) -> Tensor:
        """As a `Network`."""
        features, tokens = self.features(pixels)
        cells = self.head(features, tokens)
        maps = on_grid(cells[:, -1:].clamp(min=-30).exp(), tokens, self.head.grid)[:, 0]
        points, confidence = peak_tensors(maps, 1)
        return torch.cat([((points[:, :, 0] + 1) * self.size - 1) / 2, confidence], dim=-1)

    def on(self, hardware: Hardware) -> Network:
        self.to(hardware.device).eval()

        @torch.no_grad()
        def run(pixels: Array) -> Array:
            with hardware.autocast():
                return np.asarray(self(torch.from_numpy(pixels).to(hardware.device)).cpu())

        return run
