"""One training on several devices of a machine, with a process for each."""

import copy
import os
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import distributed
from torch.distributed import FileStore  # type: ignore[attr-defined]
from torch.multiprocessing.spawn import ProcessException, spawn

from posewright.data.poses import Array
from posewright.errors import UserError
from posewright.models.hardware import Hardware
from posewright.params import ComputeParams


def replicated[T](
    compute: ComputeParams, batch_size: int, train: Callable[..., T], *args: Any
) -> T:
    """`train(*args)`, which keeps a checkpoint: the replicas finish it, and the caller loads it."""
    if compute.devices > batch_size:
        raise UserError(f"compute.devices is {compute.devices}, more than a batch of {batch_size}.")
    if compute.devices > 1:
        device = Hardware.choose(compute).device
        threads = max(1, torch.get_num_threads() // compute.devices)
        with tempfile.TemporaryDirectory() as scratch:
            facts = (compute.devices, device, threads, Path(scratch), train, args)
            try:
                spawn(_replica, facts, compute.devices)
            except ProcessException as error:
                reason = (
                    str(error).strip().splitlines()[-1].removeprefix(f"{UserError.__module__}.")
                )
                raise UserError(f"A process of compute.devices has failed: {reason}") from error
    return train(*args)


def replicas() -> tuple[int, int]:
    """This process's number, and how many there are."""
    together = distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if together else (0, 1)


def own_share(batch: Array) -> Array:
    number, count = replicas()
    return batch[number::count]


def _replica(
    number: int,
    count: int,
    device: str,
    threads: int,
    scratch: Path,
    train: Callable[..., Any],
    args: tuple[Any, ...],
) -> None:
    # They meet in a file, and listen on the loopback interface alone.
    loopback = socket.if_nameindex()[0][1]
    os.environ.update(
        LOCAL_RANK=str(number), GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback
    )
    torch.set_num_threads(threads)
    if device == "cuda":
        torch.cuda.set_device(number)
    store = FileStore(str(scratch / "store"), count)
    backend = "nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, store=store, rank=number, world_size=count)
    try:
        train(*copy.deepcopy(args))  # or all would share the tensors among them
    finally:
        distributed.destroy_process_group()
