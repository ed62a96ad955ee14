"""The multi-stage heatmap head (section 3.2 of Ukita and Uematsu)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from posewright.params import HeadParams

UPSCALE = 4
"""Heatmap cells along each side of one token."""
_ATTENTION_HEAD = 64
_SIGMA = 1 / 56  # of the target's bell, as a share of the view's side


class Stage(nn.Module):
    """A convolution for the evidence near a joint, then attention for the rest of the body."""

    def __init__(self, width: int, joints: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(4))
        self.near = nn.Conv2d(width, width, 3, padding=1)
        self.mix = nn.Linear(width, width)
        self.qkv = nn.Linear(width, 3 * width)
        self.far = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.out = nn.Linear(width, joints * UPSCALE**2)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """(n, grid, grid, width) to the same, and the logits of the cells within each token."""
        near = self.near(self.norms[0](x).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        x = x + self.mix(F.gelu(near))
        qkv = self.qkv(self.norms[1](x)).flatten(1, 2).unflatten(-1, (3, -1, _ATTENTION_HEAD))
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        # Written out, since PyTorch's fused attention takes three times as long on a CPU in bf16.
        far = (query * _ATTENTION_HEAD**-0.5 @ key.mT).softmax(dim=-1) @ value
        x = x + self.far(far.transpose(1, 2).reshape(x.shape))
        x = x + self.mlp(self.norms[2](x))
        return x, self.out(self.norms[3](x))


class Head(nn.Module):
    """Each stage sees the image's features and the heatmaps of the stage before."""

    def __init__(self, params: HeadParams, channels: int, grid: int, joints: int) -> None:
        super().__init__()
        self.project = nn.Linear(channels, params.width)
        self.position = nn.Parameter(0.02 * torch.randn(grid, grid, params.width))
        self.stages = nn.ModuleList(Stage(params.width, joints) for _ in range(params.stages))
        self.feedback = nn.ModuleList(
            nn.Linear(joints, params.width) for _ in range(params.stages - 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        """(n, grid, grid, channels) to (n, stages, joints, side, side) log-probabilities."""
        x = self.project(features)
        x = x + self.position.to(x.dtype)
        heatmaps: list[Tensor] = []
        for number, stage in enumerate(self.stages):
            if heatmaps:
                beliefs = F.avg_pool2d(heatmaps[-1].detach().exp(), UPSCALE, divisor_override=1)
                x = x + self.feedback[number - 1](4 * beliefs.permute(0, 2, 3, 1))
            x, logits = stage(x)
            cells = F.pixel_shuffle(logits.permute(0, 3, 1, 2).contiguous(), UPSCALE)
            heatmaps.append(cells.flatten(2).float().log_softmax(-1).view(cells.shape))
        return torch.stack(heatmaps, dim=1)


def heatmap_loss(heatmaps: Tensor, poses: Tensor) -> Tensor:
    """Cross-entropy of every stage against a bell at each known joint of (n, joints, 2) poses."""
    side = heatmaps.shape[-1]
    known = poses.isfinite().all(dim=-1)
    centres = (2 * torch.arange(side, device=poses.device) + 1) / side - 1
    sigma = 2 * max(_SIGMA, 0.75 / side)
    bells = (-0.5 * ((poses.nan_to_num()[..., None] - centres) / sigma) ** 2).softmax(dim=-1)
    across, down = bells[:, None, :, 0, None, :], bells[:, None, :, 1] * known[:, None, :, None]
    total = -((heatmaps * across).sum(dim=-1) * down).sum()
    return total / (heatmaps.shape[1] * known.sum().clamp(min=1))
