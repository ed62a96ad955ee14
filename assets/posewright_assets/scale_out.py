"""A step's shards as a job on Dagster's Celery executor, and the worker that does them."""

import logging
import os
import socket
import sqlite3
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.execution.retries import RetryMode
from dagster_celery.executor import CeleryExecutor
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from posewright import UserError
from posewright.params import ComputeParams
from posewright.steps.broker import require_broker, with_password
from posewright.steps.shards import work_on
from posewright.store.files import hash_value
from posewright_assets.resources import plain_failures

log = logging.getLogger("posewright")

_SHARDS_IN_JOB = 256  # a worker plans the whole job again for each
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_STORAGE = "dagster._core.storage"


def dispatch(root: Path, compute: ComputeParams, shards: list[Path]) -> None:
    log.info("  %d shards wait for `posewright worker` at %s", len(shards), compute.broker)
    for start in range(0, len(shards), _SHARDS_IN_JOB):
        paths = tuple(map(str, shards[start : start + _SHARDS_IN_JOB]))
        arguments: Any = (str(root), compute.model_dump_json(), paths)
        job = dg.build_reconstructable_job(__name__, "shards_job", arguments)
        with _instance(shards[0].parent) as instance, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Task name")  # dagster-celery defines it each time
            result = dg.execute_job(job, instance, _QUIET)
        if all(Path(path).exists() for path in paths):
            continue
        require_broker(compute)
        errors = (getattr(event.event_specific_data, "error", None) for event in result.all_events)
        if not (error := next(filter(None, errors), None)):
            raise KeyboardInterrupt
        reason = (error.cause or error).message.strip().removeprefix(f"{dg.Failure.__module__}.")
        raise UserError(f"A shard has failed, and the finished ones are kept. {reason}")


def serve(root: Path, compute: ComputeParams) -> None:
    app = make_app(_executor(root, compute).app_args())
    create_task(app)
    log.info("A worker for %s waits at %s. Ctrl-C stops it.", root, compute.broker)
    app.Worker(
        pool="solo",
        concurrency=1,
        hostname=f"{os.getpid()}@{socket.gethostname()}",
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


def shards_job(root: str, compute: str, shards: list[str]) -> dg.JobDefinition:
    @dg.executor
    def celery(_: dg.InitExecutorContext) -> CeleryExecutor:
        return _executor(Path(root), ComputeParams.model_validate_json(compute))

    @dg.job(executor_def=celery)
    def shards_of_a_step() -> None:
        for shard in shards:
            _op(Path(shard))()

    return shards_of_a_step


def _op(shard: Path) -> dg.OpDefinition:
    @dg.op(name=f"shard_{shard.name}", out=dg.Out(dg.Nothing))
    def work() -> None:
        log.info("%s: %s", shard.parent.name, shard.name)
        with plain_failures():
            work_on(shard)

    return work


def _executor(root: Path, compute: ComputeParams) -> CeleryExecutor:
    url, own = with_password(compute.broker or ""), {"global_keyprefix": hash_value(str(root))[:12]}
    tls = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
    config: dict[str, Any] = {
        # A shard stays in Redis until it is done, and is handed out again if that takes too long.
        "task_acks_late": True,
        "broker_transport_options": own
        | {"visibility_timeout": compute.patience, "max_retries": 3}
        | {"unacked_restore_interval": 2, "unacked_restore_throttle": 1, "unacked_mutex_expire": 5},
        "result_backend_transport_options": own,
        "worker_enable_remote_control": False,
    }
    if url.startswith("rediss:"):  # by itself, Celery would take any certificate
        config |= {"broker_use_ssl": tls, "redis_backend_use_ssl": tls}
    return CeleryExecutor(RetryMode.DISABLED, url, url, config_source=config)


@contextmanager
def _instance(folder: Path) -> Iterator[dg.DagsterInstance]:
    """One that workers only read, and without SQLite's WAL, which a network disk cannot share."""
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as home:
        overrides = {
            "telemetry": {"enabled": False},
            "event_log_storage": {
                "module": f"{_STORAGE}.event_log",
                "class": "InMemoryEventLogStorage",
            },
            "compute_logs": {
                "module": f"{_STORAGE}.noop_compute_log_manager",
                "class": "NoOpComputeLogManager",
            },
        }
        with dg.DagsterInstance.local_temp(home, overrides) as instance:
            instance.get_runs_count()  # which makes the database
            for file in Path(home).rglob("*.db"):
                with closing(sqlite3.connect(file)) as database:
                    database.execute("pragma journal_mode=delete")
            yield instance
