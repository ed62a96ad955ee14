"""A step's work in shards, which this process does in turn or workers do side by side.

The shards are the same either way, so the results are. Each is a table in the step's checkpoint
folder, named by its content, and is done once its own folder stands beside it.
"""

import hashlib
import importlib
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import pandas as pd
from pydantic_core import to_jsonable_python

from posewright.data.images import ImageStore
from posewright.errors import UserError
from posewright.models.hardware import Hardware
from posewright.params import Params
from posewright.progress import progress
from posewright.steps.broker import scale_out
from posewright.steps.step import Task
from posewright.store.files import read_json, replacing, write_json
from posewright.store.stamps import code_version

Work = Callable[[Task, pd.DataFrame], None]
"""A function of a module, which fills `task.out` for these rows."""

_JOB = "job.json"
_ROWS = "rows.parquet"


def in_parts(rows: pd.DataFrame, size: int) -> Iterator[pd.DataFrame]:
    return (rows.iloc[start : start + size] for start in range(0, len(rows), size))


def fan_out(task: Task, work: Work, parts: Iterable[pd.DataFrame], what: str) -> Iterator[Path]:
    """Each part's folder, in order. Read each before asking for the next."""
    with ExitStack() as stack:
        home = task.checkpoints or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder = home / work.__name__.strip("_")
        shards = [_store(folder, part) for part in parts]
        missing = [shard for shard in dict.fromkeys(shards) if not shard.exists()]
        if missing and task.params.compute.broker and task.checkpoints:
            write_json(folder / _JOB, _job(task, work))
            _on_workers(task, missing, what)
        else:
            for shard in progress(missing, f"{what}, in shards"):
                _do(task, work, shard)
        yield from shards


def gathered(
    task: Task, work: Work, parts: Iterable[pd.DataFrame], what: str
) -> list[pd.DataFrame]:
    """For `work` that ends in `hand_in`."""
    return [pd.read_parquet(shard / _ROWS) for shard in fan_out(task, work, parts, what)]


def hand_in(task: Task, rows: pd.DataFrame) -> None:
    rows.to_parquet(task.out / _ROWS, index=False)


def work_on(shard: Path) -> None:
    """On a worker. A shard can come twice, or after its step has ended."""
    if shard.exists() or not shard.with_name(_JOB).exists():
        return
    job = read_json(shard.with_name(_JOB))
    params = Params.model_validate(job["params"])
    task = Task(
        {name: Path(path) for name, path in job["inputs"].items()},
        cast(Params, SimpleNamespace(**{name: getattr(params, name) for name in job["params"]})),
        job["round"],
        shard,
        Path(job["root"]),
        ImageStore(*map(Path, job["images"])),
    )
    for name, own in _setting(task, job["module"]).items():
        if own != job[name]:
            raise UserError(
                f"A worker's {name} is {own}, and the run's is {job[name]}, so their results would "
                "differ. Give all machines the same Posewright, compute.device and precision."
            )
    _do(task, getattr(importlib.import_module(job["module"]), job["function"]), shard)


def _store(folder: Path, part: pd.DataFrame) -> Path:
    content = part.to_parquet(index=False)
    shard = folder / hashlib.sha256(content).hexdigest()[:16]
    with replacing(shard.with_suffix(".parquet")) as partial:
        partial.write_bytes(content)
    return shard


def _do(task: Task, work: Work, shard: Path) -> None:
    partial = shard.with_name(f".{uuid.uuid4().hex}.partial")
    partial.mkdir()
    try:
        rows = pd.read_parquet(shard.with_suffix(".parquet"))
        work(replace(task, out=partial, checkpoints=shard.with_suffix(".checkpoints")), rows)
        partial.rename(shard)
    except OSError:
        if not shard.exists():  # or else another worker was faster
            raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _job(task: Task, work: Work) -> Any:
    job = {
        "module": work.__module__,
        "function": work.__name__,
        "inputs": task.inputs,
        "params": vars(task.params),
        "round": task.round,
        "root": task.root,
        "images": task.images.folders,
    }
    return to_jsonable_python(job | _setting(task, work.__module__))


def _setting(task: Task, module: str) -> dict[str, str]:
    hardware = Hardware.choose(task.params.compute)
    arithmetic = f"{hardware.precision}{' and int8' * hardware.int8} on {hardware.device}"
    return {"code": code_version(module), "arithmetic": arithmetic}


def _on_workers(task: Task, shards: list[Path], what: str) -> None:
    ended = threading.Event()

    def watch() -> None:
        left = shards
        with progress(None, f"{what}, on workers", len(shards)) as bar:
            while not ended.wait(1):
                left = [shard for shard in left if not shard.exists()]
                bar.update(len(shards) - len(left) - bar.n)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        scale_out(task.params.compute).dispatch(task.root, task.params.compute, shards)
    finally:
        ended.set()
        watcher.join()
