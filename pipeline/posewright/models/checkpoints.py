"""All that a training needs to go on exactly as it would have, in one safetensors file."""

import os
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from posewright.models.muon import Muon


def save_checkpoint(file: Path, network: nn.Module, optimizer: Muon, losses: list[float]) -> None:
    tensors = {f"weights/{name}": tensor for name, tensor in network.state_dict().items()}
    for number, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{number} {name}": tensor for name, tensor in state.items()}
    tensors |= {f"momenta/{number}": tensor for number, tensor in enumerate(optimizer.momenta)}
    tensors["losses"] = torch.tensor(losses, dtype=torch.float64)
    tensors["random"] = torch.get_rng_state()
    if optimizer.momenta[0].is_cuda:
        tensors["cuda random"] = torch.cuda.get_rng_state()
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(".partial")
    partial.write_bytes(save({name: t.cpu().contiguous() for name, t in tensors.items()}))
    os.replace(partial, file)


def read_checkpoint(file: Path | None) -> dict[str, Tensor]:
    """Empty if there is none, or if a power cut has damaged it."""
    try:
        return load_file(file) if file else {}
    except (FileNotFoundError, SafetensorError):
        return {}


def weights_in(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return _part(tensors, "weights")


def restore(tensors: dict[str, Tensor], network: nn.Module, optimizer: Muon) -> None:
    network.load_state_dict(weights_in(tensors))
    state = optimizer.state_dict()
    for key, tensor in _part(tensors, "optimizer").items():
        number, name = key.split()
        state["state"].setdefault(int(number), {})[name] = tensor.clone()
    optimizer.load_state_dict(state)
    for place, tensor in _part(tensors, "momenta").items():
        optimizer.momenta[int(place)].copy_(tensor)
    torch.set_rng_state(tensors["random"].clone())
    if "cuda random" in tensors:
        torch.cuda.set_rng_state(tensors["cuda random"].clone())


def _part(tensors: dict[str, Tensor], kind: str) -> dict[str, Tensor]:
    return {n.partition("/")[2]: t for n, t in tensors.items() if n.startswith(f"{kind}/")}
