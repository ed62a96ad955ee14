"""Running a step, unless its stamp says that its output is current."""

import importlib
import logging
import shutil
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from safetensors import SafetensorError

from posewright.errors import UserError
from posewright.params import Params
from posewright.steps.graph import EXTRACTED, STUDENT_STEP, data_folder, list_steps
from posewright.steps.step import Step, Task
from posewright.store.files import hash_value, last_change, replacing_folder
from posewright.store.layout import CHECKPOINTS, IMAGES, LEDGER
from posewright.store.loop_state import LoopState
from posewright.store.stamps import (
    copy_content,
    hash_content,
    is_current,
    write_stamp,
)
from posewright.store.summary import Summary

if TYPE_CHECKING:
    from posewright.data.images import ImageStore

log = logging.getLogger("posewright")

# `compute` says how, not what. The other two reach the stamps through the features' plan.
_OPEN_TO_ALL = ("compute", "encoder", "features")


class _ChangedError(Exception):
    pass


class Runner:
    """The steps of one project under one set of parameters."""

    def __init__(self, root: Path, params: Params) -> None:
        self.root, self.params = root, params.resolved()
        self.steps = list_steps(params)
        self.all_steps = [*self.steps, STUDENT_STEP]
        """With the one that no run does unasked."""

    @property
    def images(self) -> ImageStore:
        from posewright.data.images import ImageStore

        folders = data_folder(self.params), EXTRACTED
        return ImageStore(*(self.root / folder / IMAGES for folder in folders))

    def step(self, name: str) -> Step:
        for step in self.all_steps:
            if step.name == name:
                return step
        raise UserError(f"{name} is not a step of this project. dvc.yaml lists them.")

    def upstream(self, step: Step) -> list[Step]:
        """The steps whose outputs `step` reads."""
        return [other for other in self.steps if any(map(step.reads, (other.output, *other.keeps)))]

    def direct_upstream(self, step: Step) -> list[Step]:
        """Those of `upstream` that `step` does not also reach through another of them."""
        upstream = self.upstream(step)
        implied = set().union(*(self._ancestors[other.name] for other in upstream))
        return [other for other in upstream if other.name not in implied]

    def needed_for(self, target: Step) -> list[Step]:
        """All that `target` builds on, in order, and then itself."""
        return [step for step in self.steps if step.name in self._ancestors[target.name]] + [target]

    @cached_property
    def _ancestors(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for step in self.all_steps:
            names = [other.name for other in self.upstream(step)]
            found[step.name] = set(names).union(*(found[name] for name in names))
        return found

    def stale(self) -> list[Step]:
        """The steps that are not current, and all that build on them."""
        stale: dict[str, Step] = {}
        for step in self.steps:
            if self._ancestors[step.name] & stale.keys() or not self.is_current(step):
                stale[step.name] = step
        return list(stale.values())

    def is_current(self, step: Step) -> bool:
        return is_current(self.root / step.output, self.origin(step))

    def run(self, step: Step) -> bool:
        """Bring one step up to date, and say whether that took any work."""
        if self.is_current(step):
            return False
        self._obey_checks(step)
        log.info("%s ...", step.name)
        started = time.monotonic()
        while not (summary := self._attempt(step)):
            log.info("%s: an input changed meanwhile, so it starts again.", step.name)
        shutil.rmtree(self.root / CHECKPOINTS / step.name, ignore_errors=True)
        log.info("%s done in %.1f s. %s", step.name, time.monotonic() - started, summary.headline)
        if summary.verdict and not summary.verdict.passed:
            log.warning("%s: %s", step.name, summary.verdict.message)
        return True

    def rehearse(self, steps: list[Step], folder: Path) -> Path:
        """Run `steps` with their outputs in `folder`, and give the last one's."""
        for step in steps:
            inputs = {
                name: (folder if (folder / path).exists() else self.root) / path
                for name, path in step.inputs.items()
            }
            (folder / step.output).mkdir(parents=True)
            self._make(step, inputs, folder / step.output)
        return folder / steps[-1].output

    def origin(self, step: Step) -> dict[str, Any]:
        return {
            "code": step.code,
            "params": self.params.model_dump(mode="json", include=set(step.params)),
            "inputs": {name: hash_content(self.root / path) for name, path in step.inputs.items()},
        } | self._kept(step)

    def _kept(self, step: Step) -> dict[str, Any]:
        """What is in a kept folder never changes, so its names are enough."""
        paths = {name: self.root / name for name in step.keeps}
        return {
            name: sorted(p.name for p in path.glob("[!.]*"))
            if path.is_dir()
            else hash_content(path)
            for name, path in paths.items()
        }

    def _attempt(self, step: Step) -> Summary | None:
        """None if an input was touched while the step ran. Reviews and git do not take the lock."""
        inputs = {name: self.root / path for name, path in step.inputs.items()}
        before, origin = list(map(last_change, inputs.values())), self.origin(step)
        key = hash_value([origin, self.params.compute.model_dump()])[:16]
        with suppress(_ChangedError), replacing_folder(self.root / step.output) as out:
            summary = self._make(step, inputs, out, self.root / CHECKPOINTS / step.name / key)
            if before != list(map(last_change, inputs.values())):
                raise _ChangedError
            summary.write(out)
            write_stamp(out, origin | self._kept(step))
            return summary
        shutil.rmtree(self.root / CHECKPOINTS / step.name, ignore_errors=True)
        return None

    def _obey_checks(self, step: Step) -> None:
        for other in self.upstream(step):
            if other.check and other.check.blocking:
                verdict = Summary.read(self.root / other.output).verdict
                if verdict and not verdict.passed:
                    raise UserError(f"{other.name}: {verdict.message}")

    def _make(
        self, step: Step, inputs: dict[str, Path], out: Path, checkpoints: Path | None = None
    ) -> Summary:
        for gate in step.gates:
            if (state := LoopState.read(inputs[gate].parent)).next == "stop":
                if step.carries:
                    copy_content(inputs[step.carries], out, LEDGER)
                state.write(out)
                return Summary(f"Passed through: {state.reason}.")
        names = (*step.params, *step.peeks, *_OPEN_TO_ALL)
        allowed = {name: getattr(self.params, name) for name in names}
        task = Task(
            inputs,
            cast(Params, SimpleNamespace(**allowed)),
            step.round or 0,
            out,
            self.root,
            self.images,
            checkpoints,
        )
        function = getattr(importlib.import_module(step.module), step.function.partition(":")[2])
        try:
            return cast(Summary, function(task))
        except SafetensorError as error:  # it stands for a full disk too
            raise UserError(f"{step.name}: {error}") from error
