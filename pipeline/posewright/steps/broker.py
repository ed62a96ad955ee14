"""Reaching the Redis through which workers get their shards."""

import os
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol, cast
from urllib.parse import quote

from posewright.errors import UserError
from posewright.params import ComputeParams

PASSWORD = "POSEWRIGHT_BROKER_PASSWORD"
_SECONDS = 3


class ScaleOut(Protocol):
    """What the Dagster layer provides, as the entry point `posewright.scale_out`."""

    def dispatch(self, root: Path, compute: ComputeParams, shards: list[Path]) -> None: ...

    def serve(self, root: Path, compute: ComputeParams) -> None: ...


def scale_out(compute: ComputeParams) -> ScaleOut:
    require_broker(compute)
    return cast(ScaleOut, entry_points(group="posewright.scale_out")["celery"].load())


def with_password(broker: str) -> str:
    """It comes from the environment, since `params.yaml` goes into git."""
    password = quote(os.environ.get(PASSWORD, ""), safe="")
    return broker.replace("//", f"//:{password}@", 1) if password else broker


def require_broker(compute: ComputeParams) -> None:
    if not compute.broker:
        raise UserError("Workers need a broker: set compute.broker, such as redis://HOST:6379/0.")
    if not (find_spec("dagster_celery") and find_spec("redis")):
        raise UserError("compute.broker needs the extra `workers`: pip install '.[workers]'.")
    import redis

    patience = dict.fromkeys(("socket_connect_timeout", "socket_timeout"), _SECONDS)
    try:
        with redis.Redis.from_url(with_password(compute.broker), **patience) as client:
            client.ping()
    except redis.AuthenticationError:
        raise UserError(
            f"{compute.broker}: wants another password. Put it in {PASSWORD}."
        ) from None
    except (redis.RedisError, ValueError) as error:
        raise UserError(
            f"compute.broker: cannot reach Redis at {compute.broker} ({str(error).rstrip('.')}). "
            "Start it, or set compute.broker to null to work on this machine alone."
        ) from error
