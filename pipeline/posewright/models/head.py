"""The multi-stage heatmap head (section 3.2 of Ukita and Uematsu), on any set of tokens.

Without attention, and with springs, it gives the unary scores of the tree model.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from posewright.models.tree import Springs
from posewright.params import HeadParams

UPSCALE = 4
"""Heatmap cells along each side of one token."""
_ATTENTION_HEAD = 64
_WAVES = 8
_SIGMA = 1 / 56  # of the target's bell, as a share of the view's side


class Layout(NamedTuple):
    """Where the tokens of a batch lie."""

    neighbours: Tensor
    """The nine rows around each token in the flattened batch; one past its end if absent."""
    cos: Tensor
    sin: Tensor
    """Of the angles by which attention turns queries and keys, so that it sees their offset."""


class Stage(nn.Module):
    """A convolution for the evidence near a joint, then attention for the rest of the body."""

    def __init__(self, width: int, joints: int, *, attends: bool) -> None:
        super().__init__()
        self.attends = attends
        self.norms = nn.ModuleList(
            nn.LayerNorm(width) if attends or place != 1 else nn.Identity() for place in range(4)
        )
        self.near = nn.Linear(9 * width, width)
        self.mix = nn.Linear(width, width)
        if attends:
            self.qkv = nn.Linear(width, 3 * width)
            self.far = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.out = nn.Linear(width, joints * UPSCALE**2)

    def forward(self, x: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """(n, tokens, width) to the same, and the logits of the cells within each token."""
        rows = F.pad(self.norms[0](x).flatten(0, 1), (0, 0, 0, 1))
        near = self.near(rows.index_select(0, layout.neighbours).view(*x.shape[:2], -1))
        x = x + self.mix(F.gelu(near))
        if self.attends:
            x = x + self.far(self._attend(x, layout))
        x = x + self.mlp(self.norms[2](x))
        return x, self.out(self.norms[3](x))

    def _attend(self, x: Tensor, layout: Layout) -> Tensor:
        qkv = self.qkv(self.norms[1](x)).unflatten(-1, (3, -1, _ATTENTION_HEAD))
        pair, value = qkv.permute(2, 0, 3, 1, 4).split(2)
        query, key = pair * layout.cos + pair.roll(_ATTENTION_HEAD // 2, -1) * layout.sin
        # Written out, since PyTorch's fused attention takes three times as long on a CPU in bf16.
        far = (query * _ATTENTION_HEAD**-0.5 @ key.mT).softmax(dim=-1) @ value[0]
        joined: Tensor = far.transpose(1, 2).reshape(x.shape)
        return joined


class Head(nn.Module):
    """Each stage sees the image's features and the heatmaps of the stage before."""

    def __init__(self, params: HeadParams, channels: int, grid: int, joints: int) -> None:
        super().__init__()
        self.grid = grid
        self.project = nn.Linear(channels, params.width)
        self.position = nn.Linear(4 * _WAVES, params.width)
        self.springs = Springs(joints, params.springs) if params.kind == "tree" else None
        self.stages = nn.ModuleList(
            Stage(params.width, joints, attends=not self.springs) for _ in range(params.stages)
        )
        self.feedback = nn.ModuleList(
            nn.Linear(joints, params.width) for _ in range(params.stages - 1)
        )

    def hidden_weights(self) -> list[nn.Parameter]:
        """The matrices that neither give nor take joints or positions."""
        inner = [
            weight
            for name, weight in self.stages.named_parameters()
            if weight.ndim == 2 and ".out." not in name
        ]
        return [self.get_parameter("project.weight"), *inner]

    def forward(self, features: Tensor, tokens: Tensor) -> Tensor:
        """(n, tokens, channels) to (n, stages, joints, tokens, cells) log-probabilities."""
        return self._run(features, tokens)[0]

    def traced(self, features: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Those, and each token before and after the stages, as (n, tokens, 2, width)."""
        heatmaps, first, last = self._run(features, tokens)
        return heatmaps, torch.stack([first, F.layer_norm(last, last.shape[-1:])], dim=2)

    def _run(self, features: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        centres = (2 * _places(tokens, self.grid) + 1) / self.grid - 1
        waves = centres[..., None] * (1.3 * torch.arange(1, _WAVES + 1, device=tokens.device))
        position = self.position(torch.cat([waves.sin(), waves.cos()], dim=-1).flatten(2))
        projected = self.project(features)
        x = projected + 0.3 * position
        rates = torch.logspace(-0.5, 1.2, _ATTENTION_HEAD // 4, device=tokens.device)
        angles = (centres[..., None] * rates).flatten(2)[:, None]
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        layout = Layout(
            _neighbours(tokens, self.grid), torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)
        )
        heatmaps: list[Tensor] = []
        for number, stage in enumerate(self.stages):
            if heatmaps:
                x = x + self.feedback[number - 1](4 * heatmaps[-1].detach().exp().sum(dim=-1).mT)
            x, logits = stage(x, layout)
            cells = logits.unflatten(-1, (-1, UPSCALE**2)).transpose(1, 2)
            heatmaps.append(cells.flatten(2).float().log_softmax(-1).view(cells.shape))
        return torch.stack(heatmaps, dim=1), projected, x


def heatmap_loss(heatmaps: Tensor, tokens: Tensor, grid: int, poses: Tensor) -> Tensor:
    """Cross-entropy of every stage against a bell at each joint of (n, joints, 2) poses.

    A joint counts if it is known and lies on the tokens.
    """
    side = UPSCALE * grid
    cells = UPSCALE * _places(tokens, grid)[..., None] + torch.arange(UPSCALE, device=poses.device)
    offsets = ((2 * cells + 1) / side - 1)[:, None] - poses.nan_to_num(9)[:, :, None, :, None]
    sigma = 2 * max(_SIGMA, 0.75 / side)
    # Clamped, or far cells hold subnormal numbers, which a CPU multiplies very slowly.
    across, down = (-0.5 * (offsets / sigma) ** 2).clamp(min=-30).exp().unbind(dim=-2)
    bells = (down[..., :, None] * across[..., None, :]).flatten(-2)
    mass = bells.sum(dim=(-2, -1), keepdim=True)
    known = mass > 0.5
    total = -(heatmaps.mean(dim=1) * (bells * (known / mass))).sum()
    return total / known.sum().clamp(min=1)


def on_grid(values: Tensor, tokens: Tensor, grid: int) -> Tensor:
    """(n, stages, joints, tokens, cells) as (n, stages, joints, side, side), with 0 elsewhere."""
    full = values.new_zeros(*values.shape[:3], grid**2, UPSCALE**2)
    full.scatter_(3, tokens[:, None, None, :, None].expand_as(values), values)
    squares = full.view(*values.shape[:3], grid, grid, UPSCALE, UPSCALE).transpose(-3, -2)
    return squares.reshape(*values.shape[:3], UPSCALE * grid, UPSCALE * grid)


def _places(tokens: Tensor, grid: int) -> Tensor:
    return torch.stack([tokens % grid, tokens // grid], dim=-1)


def _neighbours(tokens: Tensor, grid: int) -> Tensor:
    side, device = grid + 2, tokens.device  # with a border, so that no row wraps round
    across, down = (_places(tokens, grid) + 1).unbind(dim=-1)
    cells = (torch.arange(tokens.shape[0], device=device)[:, None] * side + down) * side + across
    rows = torch.full((tokens.shape[0] * side**2,), tokens.numel(), device=device)
    rows[cells.flatten()] = torch.arange(tokens.numel(), device=device)
    steps = torch.arange(-1, 2, device=device)
    return rows[cells[..., None, None] + side * steps[:, None] + steps].flatten()
