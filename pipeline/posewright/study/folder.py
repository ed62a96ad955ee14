"""A study's folder: what it is given, its data sets, and its runs, which share their work."""

import logging
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from posewright.data.dataset import Dataset
from posewright.data.formats.human import LSP
from posewright.errors import UserError
from posewright.steps.runner import Runner
from posewright.steps.step import Step
from posewright.store import layout
from posewright.store.files import hash_file, hash_value, last_change, replacing_folder, write_text
from posewright.store.locking import locked
from posewright.store.params_file import defaults_with, new_params_text
from posewright.store.stamps import is_current, read_stamp, write_stamp
from posewright.study import plan
from posewright.study.plan import Part, Run
from posewright.study.sources import ACTIVITIES, read_activities, read_part

log = logging.getLogger("posewright")

REPORT, RESULTS = "report.html", "results.json"
_ORDER = "study.json"
_SHARED = (layout.CACHE, layout.THUMBNAILS, layout.FOUND)


class Order(BaseModel):
    """The contents of `study.json`."""

    version: Literal[1] = 1
    sources: dict[str, Path] = {}
    quick: bool = False
    settings: dict[str, Any] = {}
    """By dotted key, for every run."""


@dataclass(frozen=True)
class Study:
    root: Path
    order: Order

    @classmethod
    def open(cls, folder: Path) -> Self:
        try:
            return cls(folder.resolve(), Order.model_validate_json((folder / _ORDER).read_bytes()))
        except ValidationError as error:
            raise UserError(f"{folder / _ORDER}: {error.errors()[0]['msg']}.") from error

    @classmethod
    def configure(
        cls,
        folder: Path,
        sources: Mapping[str, Path],
        settings: Mapping[str, Any],
        quick: bool | None = None,
    ) -> Self:
        """A new study, or the one in `folder` with these changes."""
        known = (folder / _ORDER).exists()
        if not known and folder.exists() and any(folder.iterdir()):
            raise UserError(f"{folder}: is not empty, and is not a study. Name a new folder.")
        old = cls.open(folder).order if known else Order()
        order = Order(
            sources=old.sources | {name: path.resolve() for name, path in sources.items()},
            quick=old.quick if quick is None else quick,
            settings=old.settings | dict(settings),
        )
        study = cls(folder.resolve(), order)
        study._check()
        write_text(folder / _ORDER, order.model_dump_json(indent=1) + "\n")
        write_text(folder / ".gitignore", f"/data\n/runs\n/{layout.LOCAL}\n")
        if not study.activities.exists():
            shutil.copyfile(ACTIVITIES, study.activities)
        return study

    @property
    def activities(self) -> Path:
        return self.root / ACTIVITIES.name

    @property
    def rounds(self) -> int:
        return plan.QUICK_ROUNDS if self.order.quick else plan.ROUNDS

    @cached_property
    def runs(self) -> dict[str, Run]:
        """Those that have their data. A quick study tries one other epsilon."""
        return {
            name: run
            for name, run in plan.RUNS.items()
            if all(p.optional or p.source in self.order.sources for p in plan.SETS[run.data])
            and not (self.order.quick and run.epsilon in plan.EPSILONS[1:])
        }

    def settings(self, run: Run) -> dict[str, Any]:
        own = plan.SET_SETTINGS.get(run.data, {}) | {"skeleton.joints": list(LSP.joints)}
        quick = plan.QUICK if self.order.quick else {}
        return plan.SETTINGS | own | quick | self.order.settings | run.settings(self.rounds)

    def folder(self, run: Run) -> Path:
        return self.root / "runs" / run.name

    def parts(self, data: str) -> list[Part]:
        return [part for part in plan.SETS[data] if part.source in self.order.sources]

    def read(self, part: Part) -> Dataset:
        limit = plan.QUICK_IMAGES if self.order.quick else None
        return read_part(part, self.order.sources[part.source], self.activities, limit)

    def prepare(self) -> None:
        """Add the data, find its subjects and encode them, once for all runs."""
        firsts = {run.data: run for run in reversed(self.runs.values())}
        runs = [firsts[data] for data in plan.SETS if data in firsts]
        with locked(self.root):
            for run in runs:
                self._add(run.data)
            for last in ("subjects", "features"):
                for run in runs:
                    self.run(run, last=last)

    def run(self, run: Run, last: str | None = None) -> list[str]:
        """Bring it up to date, and name the steps that no other run had done."""
        root, settings = self.folder(run), self.settings(run)
        (self.root / layout.CACHE).mkdir(parents=True, exist_ok=True)
        (self.root / layout.THUMBNAILS).mkdir(exist_ok=True)
        with locked(root):
            targets = {name: name for name in _SHARED} | {layout.DATA: f"data/{run.data}"}
            for name, target in targets.items():
                (link := root / name).unlink(missing_ok=True)
                link.symlink_to((self.root / target).relative_to(link.parent, walk_up=True))
            write_text(root / layout.PARAMS, new_params_text(settings))
            runner = Runner(root, defaults_with(settings))
            last = last or (f"round_{self.rounds}_report" if run.longer else "final_report")
            log.info("%s, up to %s", run.name, last)
            needed = runner.needed_for(runner.step(last))
            return [step.name for step in needed if self._copy_or_run(runner, step)]

    def _copy_or_run(self, runner: Runner, step: Step) -> bool:
        origin = runner.origin(step)
        if is_current(runner.root / step.output, origin):
            return False
        with FileLock(self.root / layout.LOCAL / "steps" / hash_value(origin)):
            for other in sorted(self.root.glob(f"runs/*/{step.output}")):
                if is_current(other, origin):
                    with replacing_folder(runner.root / step.output) as out:
                        shutil.copytree(other, out, dirs_exist_ok=True)
                    return False
            return runner.run(step)

    def _add(self, data: str) -> None:
        from posewright.store.adding import add_dataset

        folder, parts = self.root / "data" / data, self.parts(data)
        paths = [self.order.sources[part.source] for part in parts]
        guard = defaults_with(self.order.settings).guard
        origin = {
            "parts": hash_value([parts, self.order.quick, guard.model_dump()]),
            "sources": [[str(path), last_change(path)] for path in paths],
            "actions": [hash_file(self.activities) for part in parts if part.source == "mpii"],
        }
        if (read_stamp(folder) or {}).get("origin") == origin:
            return
        log.info("Adding the data set %s ...", data)
        with replacing_folder(folder) as out:
            for part, path in zip(parts, paths, strict=True):
                dataset, cache = self.read(part), self.root / layout.THUMBNAILS
                add_dataset(out, cache, dataset, part.role, guard, path.name)
            write_stamp(out, origin)

    def _check(self) -> None:
        """What would stop the study later."""
        sources = self.order.sources
        for name in ("lsp", "backgrounds", *["extended"] * bool({"mpii", "coco"} & {*sources})):
            if name not in sources:
                raise UserError(f"The study needs --{name} PATH.")
        if own := self.order.settings.keys() & plan.BY_RUN:
            raise UserError(f"{min(own)}: the study sets this for each run.")
        defaults_with(self.settings(next(iter(self.runs.values()))))
        activities = self.activities if self.activities.exists() else ACTIVITIES
        read_activities(activities)
        parts = {part.source: part for data in reversed(plan.SETS) for part in self.parts(data)}
        for name, part in parts.items():
            read_part(part, sources[name], activities, None)
