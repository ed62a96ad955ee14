"""The paper's study as a job: its data, then an op for each run, then the report."""

import logging
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg
from threadpoolctl import threadpool_limits

from posewright import UserError
from posewright.presets import STUDY_SOURCES
from posewright.store.layout import LOCAL
from posewright.study.plan import RUNS, Run
from posewright_assets.resources import plain_failures

if TYPE_CHECKING:
    from posewright.study.folder import Study

_CORES = os.process_cpu_count() or 1
_WORKERS = min(4, _CORES)  # each holds a model and its views
_AFTER = {"after": dg.In(dg.Nothing)}


class StudyFolder(dg.ConfigurableResource["StudyFolder"]):
    folder: str
    workers: int = _WORKERS
    """That share the cores."""

    def open(self) -> Study:
        from posewright.study.folder import Study

        if not (log := logging.getLogger("posewright")).handlers:  # a process of its own
            log.addHandler(logging.StreamHandler())
            log.setLevel(logging.INFO)
        return Study.open(Path(self.folder))


@dg.op(
    description="Adds the data sets, finds their subjects and encodes them.",
    out=dg.Out(dg.Nothing),
    config_schema={name: dg.Field(str, is_required=False) for name in STUDY_SOURCES}
    | {"quick": dg.Field(bool, is_required=False)},
)
def study_data(context: dg.OpExecutionContext, study: StudyFolder) -> None:
    from posewright.study.folder import Study

    config = context.op_config
    sources = {name: Path(config[name]) for name in STUDY_SOURCES if name in config}
    with plain_failures():
        Study.configure(Path(study.folder), sources, {}, config.get("quick"))
        study.open().prepare()


def _run_op(run: Run, place: int) -> dg.OpDefinition:
    @dg.op(
        name=re.sub(r"\W", "_", run.name),
        ins=_AFTER,
        out=dg.Out(dg.Nothing),
        tags={"dagster/priority": str(-place)},
    )
    def one(context: dg.OpExecutionContext, study: StudyFolder) -> None:
        if study.workers > 1:  # threads that wait for a busy core spin, and slow all down
            threads = max(1, _CORES // study.workers)
            os.environ["OMP_NUM_THREADS"] = str(threads)
            threadpool_limits(threads)  # of the libraries that are loaded already
        with plain_failures():
            opened = study.open()
            if run.name in opened.runs:
                ran = opened.run(run)
                context.add_output_metadata({"steps that no other run had done": len(ran)})
            else:
                context.log.info("Not run: the study has not been given its data.")

    return one


@dg.op(description="Writes the tables and figures.", ins=_AFTER, out=dg.Out(dg.Nothing))
def study_report(context: dg.OpExecutionContext, study: StudyFolder) -> None:
    from posewright.store.summary import Summary
    from posewright.study.folder import REPORT
    from posewright.study.report import write_report
    from posewright_assets.events import metadata_of

    results = write_report(opened := study.open())
    tables = {name: results[name] for name in ("rows", "claims")}
    metadata = metadata_of(Summary(str(opened.root / REPORT), tables=tables))
    context.log_event(dg.AssetMaterialization("study_report", metadata=metadata))


@dg.job(
    name="study",
    description="Every experiment of Ukita and Uematsu. Launch it again to resume.",
    resource_defs={"study": StudyFolder.configure_at_launch()},
    executor_def=dg.multi_or_in_process_executor,
    config={
        "resources": {"study": {"config": {"folder": f"{LOCAL}/study"}}},
        "execution": {"config": {"multiprocess": {"max_concurrent": _WORKERS}}},
    },
)
def study_job() -> None:
    data, done = study_data(), dict[str, object]()
    for place, run in enumerate(RUNS.values()):
        done[run.name] = _run_op(run, place)(after=done[run.after] if run.after else data)
    study_report(after=list(done.values()))


def launch(folder: Path, workers: int | None) -> None:
    """Run the job for the study in `folder`. Its history stays there."""
    workers, home = workers or _WORKERS, folder / LOCAL / "dagster"
    executor = {"multiprocess": {"max_concurrent": workers}} if workers > 1 else {"in_process": {}}
    config = {
        "resources": {"study": {"config": {"folder": str(folder), "workers": workers}}},
        "execution": {"config": executor},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    silent = {"module": "dagster._core.storage.noop_compute_log_manager"}
    overrides = {
        "telemetry": {"enabled": False},
        "compute_logs": silent | {"class": "NoOpComputeLogManager"},
    }
    home.mkdir(parents=True, exist_ok=True)
    with (
        dg.DagsterInstance.local_temp(str(home), overrides) as instance,
        dg.execute_job(dg.reconstructable(study_job), instance, config) as result,
    ):
        if not result.success:
            errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
            if not errors or (error := errors[0]) is None:
                raise UserError("The study was stopped. The same command resumes it.")
            plain = error.cls_name == "Failure"
            raise UserError(error.message.partition(": ")[2].strip() if plain else str(error))
