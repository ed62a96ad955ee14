"""Serving the Dagster UI for one project, and leaving no process behind."""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from posewright.errors import UserError
from posewright.store.layout import LOCAL

_HOST = "127.0.0.1"
_PATIENCE = 10  # seconds


def serve(root: Path, port: int) -> str:
    """Serve until interrupted, and return the address that was served."""
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port} is not free ({error}). Choose one with --port.") from error
    home = root / LOCAL / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(root / "dagster.yaml", home / "dagster.yaml")
    url = f"http://{_HOST}:{port}"
    logging.getLogger("posewright").info("Starting the Dagster UI at %s. Ctrl-C stops it.", url)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    options = ["--host", _HOST, "--port", str(port), "--log-level", "error"]
    dagster = subprocess.Popen(
        [sys.executable, "-W", "ignore", "-m", "dagster", "dev", *options],
        cwd=root,
        env=os.environ | {"DAGSTER_HOME": str(home)},
        stdout=sys.stderr,
        start_new_session=True,
    )
    try:
        if dagster.wait():
            raise UserError("Dagster has stopped. Its messages above say why.")
    except KeyboardInterrupt:
        dagster.terminate()
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            dagster.wait(_PATIENCE)
    finally:
        with suppress(ProcessLookupError):  # `dagster dev` and its children can outlive SIGTERM
            os.killpg(dagster.pid, signal.SIGKILL)
    return url
