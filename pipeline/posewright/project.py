"""A project: what the commands, the Dagster assets and Python programs all work through."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from posewright.audit.auditable import Auditable
from posewright.data.roles import ROLES, Role
from posewright.errors import UserError
from posewright.footage import AnyPath, Footage
from posewright.models.folder import CARD
from posewright.params import Params
from posewright.presets import PRESETS, TRIALS
from posewright.steps import preflight, recording
from posewright.steps.broker import require_broker, scale_out
from posewright.steps.dvc_pipeline import dvc_yaml
from posewright.steps.graph import PROMOTED, STUDENT_STEP
from posewright.steps.receiving import take_inbox
from posewright.steps.runner import Runner
from posewright.store import layout, versioning
from posewright.store.files import hash_value, read_json, write_text
from posewright.store.history import Event, History
from posewright.store.inbox import Inbox
from posewright.store.locking import is_busy, locked
from posewright.store.params_file import load_params, new_params_text

if TYPE_CHECKING:
    from posewright.models.prediction import Model
    from posewright.steps.exporting import Exported
    from posewright.steps.shipping import Shipped
    from posewright.steps.tuning import Tuned
    from posewright.store.adding import Added

log = logging.getLogger("posewright")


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
    promotion: dict[str, Any] | None
    """The last event in `promotions.json`."""
    inbox: list[str]
    """What could not be added from the inbox."""
    classifier: dict[str, Any] | None
    """The number of its `actions`, and its `validation_accuracy` and `test_accuracy`."""


@dataclass(frozen=True)
class Project(Auditable, Footage):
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
        for name in (layout.PARAMS, *layout.OWNED, *layout.FIXED_FILES):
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
        for role in ROLES:
            (root / layout.INBOX / role).mkdir(parents=True, exist_ok=True)
        project = cls(root)
        project._save(project.runner(), text)
        return project

    @property
    def params(self) -> Params:
        return load_params(self.root / layout.PARAMS)[0]

    @property
    def inbox(self) -> Inbox:
        return Inbox(self.root, self.params.inbox.settle_seconds)

    @property
    def busy(self) -> bool:
        """Whether a command is changing the project just now."""
        return is_busy(self.root)

    def runner(self) -> Runner:
        return Runner(self.root, self.params)

    def add(
        self, path: AnyPath, role: Role, span: str | None = None, actions: AnyPath | None = None
    ) -> Added:
        """Copy data in, and put it under DVC. `span` is a range such as "1-500"."""
        from posewright.data.formats import read_dataset
        from posewright.data.video.sampling import with_frames
        from posewright.store.adding import add_dataset

        with self._changing_data("added") as places:
            tags, posed = Path(actions) if actions else None, role in ("labelled", "test")
            dataset = read_dataset(Path(path), tags, span, posed=posed)
            dataset = with_frames(dataset, self.params.frames.per_video)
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

    def export_labels(self, format: str, out: AnyPath) -> Exported:
        """Write the labels and pseudo-labels as coco, yolo, deeplabcut or sleap."""
        from posewright.steps.exporting import export_labels

        with locked(self.root):
            preflight.require_pulled(self.root)
            return export_labels(self.runner(), format, Path(out))

    def export_model(self, out: AnyPath) -> Shipped:
        """Distil the served model if need be, and write the student for ONNX Runtime."""
        preflight.require_new(Path(out))
        self.served_folder()
        self.make(STUDENT_STEP.name)
        self.record()
        from posewright.steps.shipping import export_student

        with locked(self.root):
            return export_student(self.runner(), Path(out))

    def work(self) -> None:
        """Do shards of this project's runs, until interrupted."""
        scale_out(self.params.compute).serve(self.root, self.params.compute)

    def run(self, changes: Mapping[str, Any] | None = None) -> RunResult:
        """Write `changes` to `params.yaml`, take the inbox, bring all up to date, and record it."""
        with locked(self.root):
            take_inbox(self.root, load_params(self.root / layout.PARAMS, changes)[0])
            runner = self._configure(changes)
            ran = [step.name for step in runner.steps if runner.run(step)]
        self.record()
        return RunResult(ran, [step.name for step in runner.steps if step.name not in ran])

    def take_inbox(self) -> list[str]:
        """Add the inbox's new files that are whole, and tell what came of them. `run` does this."""
        with locked(self.root):
            return take_inbox(self.root, self.params)

    def promote(self, model: str | None = None) -> Event:
        """Serve a final model whatever the gate said: the latest, or the one with this hash."""
        return self._serve(model, "promoted")

    def rollback(self, model: str | None = None) -> Event:
        """Serve the model before again, or the one with this hash. Data and parameters stay."""
        return self._serve(model, "restored")

    def tune(
        self, trials: int = TRIALS, watch: Callable[[dict[str, Any]], None] | None = None
    ) -> Tuned:
        """Search for better parameters, and offer the winner as a DVC experiment.

        `watch` is given each trial as it ends.
        """
        from posewright.steps.tuning import Search, Tuned

        if trials < 2:
            raise UserError("Tuning needs 2 trials or more: the first scores params.yaml as it is.")
        versioning.head(self.root)
        with locked(self.root):
            runner = self._configure(None)
            search, done = Search(runner), []
            for step in search.needs:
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
        with locked(self.root):
            self._configure(changes)

    def make(self, name: str) -> list[str]:
        """Bring one step up to date, with all that it builds on, and name the steps that ran."""
        with locked(self.root):
            runner = self.runner()
            needed = runner.needed_for(runner.step(name))
            if name != "frames":
                preflight.require_data(runner)
            return [step.name for step in needed if runner.run(step)]

    def update_pipeline(self) -> bool:
        """Make `dvc.yaml` follow `params.yaml`, and say whether it had to change."""
        with locked(self.root):
            params, text = load_params(self.root / layout.PARAMS)
            return layout.DVC_YAML in self._save(Runner(self.root, params), text)

    def record(self) -> None:
        """Record the data and each current step in DVC, waiting for any DVC command to end."""
        while True:
            try:
                # Let go between tries: the DVC command may be `repro`, whose stages need the lock.
                with locked(self.root):
                    params, text = load_params(self.root / layout.PARAMS)
                    self._save(runner := Runner(self.root, params), text)
                    return recording.record(runner)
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
        model = str(self.root / PROMOTED) if (self.root / PROMOTED / CARD).exists() else None
        stale = [step.name for step in runner.stale()]
        event = next((each.model_dump() for each in History(self.root).log().events[-1:]), None)
        rounds = list(reports.values())
        file = self.root / runner.step("classifier_report").output / layout.ACCURACY
        classifier, problems = read_json(file) if file.exists() else None, self.inbox.problems()
        return Status(
            runner.params.recipe, model, stale, rounds, final, event, problems, classifier
        )

    def served_folder(self) -> Path:
        if not (self.root / PROMOTED / CARD).exists():
            raise UserError(
                f"{self.root}: has no promoted model. Train one with `posewright run`, "
                "or fetch it with `dvc pull`."
            )
        return self.root / PROMOTED

    def model(self) -> Model:
        """The promoted model."""
        from posewright.models.prediction import Model

        return Model.load(self.served_folder(), self.params.compute)

    def require_own_data(self) -> None:
        """Raise unless data can be added."""
        if self.params.render:
            raise UserError(
                f"{self.root}: renders its own data, as `render` is set in {layout.PARAMS}. "
                "Make a project for yours with `posewright init DIR`."
            )
        preflight.require_pulled(self.root)

    def _serve(self, model: str | None, kind: Literal["promoted", "restored"]) -> Event:
        from posewright.steps.serving import serve_by_hand

        with locked(self.root):
            event = serve_by_hand(self.runner(), model, kind)
        self.record()
        return event

    @contextmanager
    def _changing_data(self, done: str) -> Iterator[tuple[Path, Path]]:
        """The data folder and the thumbnails' cache, under the lock. DVC records the change."""
        with locked(self.root):
            try:
                self.require_own_data()
                yield self.root / layout.DATA, self.root / layout.THUMBNAILS
            except UserError as error:
                raise UserError(f"{error} Nothing was {done}.") from error
        self.record()

    def _configure(self, changes: Mapping[str, Any] | None) -> Runner:
        params, text = load_params(self.root / layout.PARAMS, changes)
        runner = Runner(self.root, params)
        for folder in (layout.REVIEWS, layout.HOLDS):  # DVC needs each input to be there
            (self.root / folder).mkdir(exist_ok=True)
        if runner.stale():
            preflight.require_data(runner)
            if params.compute.broker:
                require_broker(params.compute)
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
