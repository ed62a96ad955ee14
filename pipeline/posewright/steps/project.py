"""A project: what the commands, the Dagster assets and Python programs all work through."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock, Timeout

from posewright.data.roles import Role
from posewright.errors import UserError
from posewright.params import PRESETS, TRIALS, Params
from posewright.steps import preflight
from posewright.steps.dvc_pipeline import dvc_yaml
from posewright.steps.graph import PROMOTED
from posewright.steps.runner import Runner
from posewright.store import layout, versioning
from posewright.store.files import hash_value, read_json, write_text
from posewright.store.params_file import load_params, new_params_text
from posewright.store.stamps import STAMP, hash_content

if TYPE_CHECKING:
    import pandas as pd

    from posewright.models.model import Model
    from posewright.steps.exporting import Exported
    from posewright.steps.lineage import Lineage
    from posewright.steps.tuning import Tuned
    from posewright.store.adding import Added

log = logging.getLogger("posewright")
AnyPath = str | PathLike[str]


@dataclass(frozen=True)
class RunResult:
    ran: list[str]
    skipped: list[str]


@dataclass(frozen=True)
class Status:
    recipe: str
    model: str | None
    """The promoted model's folder."""
    stale: list[str]
    rounds: list[dict[str, Any]]
    """Each has `round`, its validation `pck`, `pseudo_labels`, and the rest of its report."""
    final: dict[str, Any] | None
    """The same for the final model."""


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def open(cls, folder: AnyPath = ".") -> Self:
        root = Path(folder).resolve()
        if not (root / layout.PARAMS).is_file():
            raise UserError(
                f"{root}: not a project, as it has no {layout.PARAMS}. "
                "Make one with `posewright init DIR`, or name one with -C DIR."
            )
        return cls(root)

    @classmethod
    def create(
        cls,
        folder: AnyPath,
        params: Mapping[str, Any] | None = None,
        preset: str = "default",
        *,
        own_git: bool = False,
    ) -> Self:
        """A new project under git and DVC. `params` are by dotted key, and outrank the preset."""
        root = Path(folder).resolve()
        if preset not in PRESETS:
            raise UserError(f"The presets are {', '.join(PRESETS)}, not {preset!r}.")
        text = new_params_text(PRESETS[preset] | dict(params or {}))
        for name in (layout.PARAMS, layout.DATA, layout.OUTPUTS, *layout.FIXED_FILES):
            if (root / name).exists():
                raise UserError(
                    f"{root}: already has `{name}`. Start the project in another folder."
                )
        root.mkdir(parents=True, exist_ok=True)
        versioning.initialise(root, own_git=own_git)
        with (root / ".gitignore").open("a", encoding="utf-8") as ignored:
            ignored.write("\n" * bool(ignored.tell()) + "\n".join(layout.IGNORED) + "\n")
        for name, content in (layout.FIXED_FILES | {layout.PARAMS: text}).items():
            write_text(root / name, content)
        project = cls(root)
        project._save(project.runner(), text)
        return project

    @property
    def params(self) -> Params:
        return load_params(self.root / layout.PARAMS)[0]

    def runner(self) -> Runner:
        return Runner(self.root, self.params)

    def add(
        self, path: AnyPath, role: Role, span: str | None = None, actions: AnyPath | None = None
    ) -> "Added":
        """Copy data in, and put it under DVC. `span` is a range such as "1-500"."""
        from posewright.data.formats import read_dataset
        from posewright.store.adding import add_dataset

        with self._changing_data("added") as places:
            tags, posed = Path(actions) if actions else None, role in ("labelled", "test")
            dataset = read_dataset(Path(path), tags, span, posed=posed)
            return add_dataset(*places, dataset, role, self.params.guard, Path(path).resolve().name)

    def remove(self, what: AnyPath, role: Role | None = None, span: str | None = None) -> int:
        """Take data out, in one role or in all, and count its samples.

        `what` is a path as for `add`, whose images count by their content. If it is not there,
        it is the name of an added file, folder or image, or a sample's id.
        """
        from posewright.data.formats import read_dataset
        from posewright.store.removing import images_of, remove

        with self._changing_data("removed") as places:
            there = Path(what).exists()
            if span and not there:
                raise UserError(f"{what}: no such file or folder, so a range in it says nothing.")
            chosen = (
                images_of(read_dataset(Path(what), span=span, posed=False)) if there else str(what)
            )
            if not (removed := remove(*places, chosen, role, self.params.guard)):
                raise UserError(
                    f"{what}: the project has no such {role or 'data'}{' data' * bool(role)}."
                )
            return removed

    def export_labels(self, format: str, out: AnyPath) -> "Exported":
        """Write the labels and pseudo-labels as coco, yolo, deeplabcut or sleap."""
        from posewright.steps.exporting import export_labels

        with self._lock():
            preflight.require_pulled(self.root)
            return export_labels(self.runner(), format, Path(out))

    def run(self, changes: Mapping[str, Any] | None = None) -> RunResult:
        """Write `changes` to `params.yaml`, bring every step up to date, and record it in DVC."""
        with self._lock():
            runner = self._configure(changes)
            ran = [step.name for step in runner.steps if runner.run(step)]
        self.record()
        return RunResult(ran, [step.name for step in runner.steps if step.name not in ran])

    def tune(
        self, trials: int = TRIALS, watch: Callable[[dict[str, Any]], None] | None = None
    ) -> "Tuned":
        """Search for better parameters, and offer the winner as a DVC experiment.

        `watch` is given each trial as it ends.
        """
        from posewright.steps.tuning import Search, Tuned

        if trials < 2:
            raise UserError("Tuning needs 2 trials or more: the first scores params.yaml as it is.")
        versioning.head(self.root)
        with self._lock():
            runner = self._configure(None)
            search, done = Search(runner), []
            for step in runner.needed_for(search.start):
                runner.run(step)
            for trial in search.trials(trials):
                done.append(trial)
                if watch:
                    watch(trial)
        self.record()
        if not (best := search.winner(done)):
            return Tuned(done, best, None)
        text = load_params(self.root / layout.PARAMS, best)[1]
        name = f"tuned-{hash_value(text)[:6]}"
        versioning.save_experiment(self.root, name, text)
        return Tuned(done, best, name)

    def configure(self, changes: Mapping[str, Any]) -> None:
        """Write `changes` to `params.yaml`, if the project can run with them."""
        with self._lock():
            self._configure(changes)

    def make(self, name: str) -> list[str]:
        """Bring one step up to date, with all that it builds on, and name the steps that ran."""
        with self._lock():
            runner = self.runner()
            needed = runner.needed_for(runner.step(name))
            preflight.require_data(runner)
            return [step.name for step in needed if runner.run(step)]

    def update_pipeline(self) -> bool:
        """Make `dvc.yaml` follow `params.yaml`, and say whether it had to change."""
        with self._lock():
            params, text = load_params(self.root / layout.PARAMS)
            return layout.DVC_YAML in self._save(Runner(self.root, params), text)

    def record(self) -> None:
        """Record the data and each current step in DVC, waiting for any DVC command to end."""
        while True:
            try:
                # Let go between tries: the DVC command may be `repro`, whose stages need the lock.
                with self._lock():
                    return self._record()
            except versioning.BusyError:
                log.info("Waiting for another DVC command to end.")
                time.sleep(2)

    def status(self) -> Status:
        runner = self.runner()
        reports = {}
        for step in runner.steps:
            if (file := self.root / step.output / layout.METRICS).exists():
                metrics = read_json(file)
                reports[step.round] = {"pck": metrics.pop("validation_pck", None)} | metrics
        final = reports.pop(None, None)
        model = str(self.root / PROMOTED) if (self.root / PROMOTED).exists() else None
        stale = [step.name for step in runner.stale()]
        return Status(runner.params.recipe, model, stale, list(reports.values()), final)

    def model(self) -> "Model":
        """The promoted model."""
        if not (self.root / PROMOTED).exists():
            raise UserError(
                f"{self.root}: has no promoted model. Train one with `posewright run`, "
                "or fetch it with `dvc pull`."
            )
        from posewright.models.model import Model

        return Model.load(self.root / PROMOTED, self.params.compute)

    def ledger(self) -> "pd.DataFrame":
        """Every decision on a candidate, in all rounds."""
        from posewright.store.ledger import read_ledger

        return read_ledger(self.root / step.output for step in self.runner().steps)

    def explain(self, image: AnyPath) -> "Lineage":
        """Where a sample's label came from. `image` is a file, a file's name or a sample's id."""
        from posewright.steps.lineage import explain

        return explain(self.runner(), str(image))

    @contextmanager
    def _changing_data(self, done: str) -> Iterator[tuple[Path, Path]]:
        """The data folder and the thumbnails' cache, under the lock. DVC records the change."""
        if self.params.render:
            raise UserError(
                f"{self.root}: renders its own data, as `render` is set in {layout.PARAMS}. "
                "Make a project for yours with `posewright init DIR`."
            )
        with self._lock():
            try:
                preflight.require_pulled(self.root)
                yield self.root / layout.DATA, self.root / layout.THUMBNAILS
            except UserError as error:
                raise UserError(f"{error} Nothing was {done}.") from error
        self.record()

    def _configure(self, changes: Mapping[str, Any] | None) -> Runner:
        params, text = load_params(self.root / layout.PARAMS, changes)
        runner = Runner(self.root, params)
        if runner.stale():
            preflight.require_data(runner)
            preflight.require_encoder(runner)
        self._save(runner, text)
        return runner

    def _save(self, runner: Runner, params_text: str) -> list[str]:
        """Write `params.yaml` and `dvc.yaml` where they differ, and name those that did."""
        pipeline = dvc_yaml(runner.steps, self.root / layout.DVC_YAML)
        written = []
        for name, text in {layout.PARAMS: params_text, layout.DVC_YAML: pipeline}.items():
            path = self.root / name
            if not path.exists() or path.read_text(encoding="utf-8-sig") != text:
                write_text(path, text)
                written.append(name)
        return written

    def _record(self) -> None:
        params, text = load_params(self.root / layout.PARAMS)
        runner = Runner(self.root, params)
        stale = runner.stale()
        if not stale:
            runner.drop_old_rounds()
        current = [step for step in runner.steps if step not in stale]
        watched = [f"{step.output}/{STAMP}" for step in current]
        watched += [
            f"{layout.DATA}/{name}" for name in (layout.ENTRIES, layout.SEALED, layout.COPIES)
        ]
        watched += [f"{layout.DATA}.dvc", layout.PARAMS, layout.DVC_YAML, "dvc.lock"]

        def state() -> str:
            return hash_value({name: hash_content(self.root / name) for name in watched})

        # Starting DVC takes seconds, so remember how things stood when it last had them all.
        marker = self.root / layout.LOCAL / "recorded"
        if not marker.exists() or marker.read_text(encoding="utf-8") != state():
            self._save(runner, text)
            versioning.record(self.root, [step.name for step in current])
            write_text(marker, state())

    @contextmanager
    def _lock(self) -> Iterator[None]:
        """The system frees it when its holder dies."""
        lock = FileLock(self.root / layout.LOCAL / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another Posewright command in this project to end.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
