"""Weights, and all that a training needs to go on exactly as it would have, as safetensors."""

import os
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from posewright.models.muon import Muon


def save_weights(network: nn.Module, file: Path) -> bytes:
    """Returns the file's content."""
    content = _serialised(network.state_dict())
    file.write_bytes(content)
    return content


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
    partial = file.with_suffix(f".{os.getpid()}.partial")  # two workers may have the same shard
    partial.write_bytes(_serialised(tensors))
    os.replace(partial, file)


def read_checkpoint(file: Path | None) -> dict[str, Tensor]:
    """Empty if there is none, or if a power cut has damaged it."""
    try:
        return load_file(file) if file else {}
    except FileNotFoundError, SafetensorError:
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


def _serialised(tensors: dict[str, Tensor]) -> bytes:
    return save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
