"""The pretrained vision transformer."""

import copy
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Self

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from timm.models.vision_transformer import VisionTransformer, checkpoint_filter_fn
from torch import Tensor, nn

from posewright.data.poses import Array
from posewright.errors import UserError
from posewright.models.hardware import Hardware
from posewright.models.hub import download
from posewright.models.quantising import quantise
from posewright.params import EncoderParams


class Encoder:
    """Turns views into tokens."""

    def __init__(self, params: EncoderParams, weights: Path, hardware: Hardware) -> None:
        self.params, self.weights, self.hardware = params, weights, hardware
        network = self._load()
        config = network.pretrained_cfg
        self.grid: int = network.patch_embed.grid_size[0]
        self.channels: int = network.embed_dim * len(set(params.blocks))
        self.flop_per_token: int = 24 * network.embed_dim**2 * max(params.blocks)
        self._mean = 255 * torch.tensor(config["mean"], device=hardware.device)
        self._std = 255 * torch.tensor(config["std"], device=hardware.device)
        if hardware.int8:
            quantise(network.blocks, hardware.dtype)
        self._network = network.to(hardware.device, hardware.dtype).requires_grad_(False)
        self._frozen = list(network.blocks)
        self.tuned = nn.ModuleList()
        """The last blocks, if they are a model's own."""

    @property
    def key(self) -> str:
        """Names the network and what is read of it, wherever its weights lie."""
        return self.params.model_dump_json(exclude={"weights"})

    def for_tuning(self, blocks: int) -> Self:
        """An encoder that shares all with this one but its last `blocks`, which can be trained."""
        other = copy.copy(self)
        other._frozen = self._frozen[:-blocks]
        other.tuned = nn.ModuleList(self._load().blocks[len(other._frozen) :])
        other.tuned.to(self.hardware.device)
        return other

    def _load(self) -> VisionTransformer:
        params = self.params
        name = params.name.rpartition("/")[2]
        if not (timm.is_model(name) and name.startswith("vit_")):
            raise UserError(f"encoder.name: {params.name} is not a vision transformer of timm's.")
        with torch.device("meta"):
            network = timm.create_model(
                name, img_size=params.image_size, num_classes=0, weight_init="skip"
            )
        patch, depth = network.patch_embed.patch_size[0], len(network.blocks)
        if params.image_size % patch:
            raise UserError(f"encoder.image_size: must be a multiple of the patch size, {patch}.")
        if not all(1 <= block <= depth for block in params.blocks):
            raise UserError(f"encoder.blocks: {params.name} has the blocks 1 to {depth}.")
        network.blocks = network.blocks[: max(params.blocks)]
        unused = ("head.", *(f"blocks.{number}." for number in range(len(network.blocks), depth)))
        try:
            state = checkpoint_filter_fn(load_file(self.weights), network)
            state = {key: value for key, value in state.items() if not key.startswith(unused)}
            network.load_state_dict(state, assign=True)
        except (OSError, RuntimeError, SafetensorError) as error:
            raise UserError(
                f"{self.weights}: does not hold the weights of the encoder {params.name} "
                f"({str(error).splitlines()[0]})."
            ) from error
        if (self.hardware.device, self.hardware.precision) == ("cpu", "bf16"):
            for block in network.blocks:
                block.attn.fused_attn = False  # a fifth faster there
        return network.eval()

    def save(self, path: Path) -> None:
        """Write the weights in full precision, whatever this machine computes in."""
        save_file({key: t.contiguous() for key, t in self._load().state_dict().items()}, path)

    def __call__(self, views: Array, tokens: Array) -> Tensor:
        """(n, size, size, 3) bytes to the (n, tokens, channels) features of those `tokens`."""
        network, device = self._network, self.hardware.device
        pixels = (torch.from_numpy(views).to(device) - self._mean) / self._std
        x = network.patch_embed(pixels.permute(0, 3, 1, 2).to(self.hardware.dtype))
        prefix, x = network._pos_embed(x).tensor_split([network.num_prefix_tokens], dim=1)
        shown = x[torch.arange(len(x), device=device)[:, None], torch.from_numpy(tokens).to(device)]
        x, layers = network.norm_pre(torch.cat([prefix, shown], dim=1)), []
        for number, block in enumerate([*self._frozen, *self.tuned], start=1):
            with nullcontext() if number <= len(self._frozen) else self.hardware.autocast():
                x = block(x)
            if number in self.params.blocks:
                layers.append(network.norm(x[:, prefix.shape[1] :].to(self.hardware.dtype)))
        return torch.cat(layers, dim=-1)


@lru_cache(maxsize=1)
def pretrained_encoder(params: EncoderParams, hardware: Hardware, root: Path) -> Encoder:
    """The encoder that `params` names. A relative `weights` starts at `root`."""
    if params.weights:
        return Encoder(params, root / params.weights, hardware)
    remedy = "download its model.safetensors elsewhere and set encoder.weights to that file"
    return Encoder(params, download("encoder", params.name, "model.safetensors", remedy), hardware)
