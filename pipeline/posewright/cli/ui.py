"""Serving the pages and the Dagster UI for one project, and leaving no process behind."""

import logging
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from posewright.errors import UserError
from posewright.project import Project
from posewright.store.layout import LOCAL
from posewright.web import PAGES_URL
from posewright.web.app import serving

log = logging.getLogger("posewright")

_HOST = "127.0.0.1"
_TOKEN = "POSEWRIGHT_TOKEN"
_PATIENCE = 10  # seconds


def serve(
    project: Project, host: str, port: int | None, dagster_port: int | None, **view: str
) -> dict[str, str]:
    """Serve until interrupted, and return the addresses. Dagster has no token, and stays local."""
    if dagster_port is not None:
        _listen(_HOST, dagster_port).close()
    token = None if host in (_HOST, "localhost") else _token()
    if port is None:
        port = 0
        with suppress(UserError):
            _listen(host, (dagster_port or 0) + 1).close()
            port = (dagster_port or 0) + 1
    listener = _listen(host, port)
    name = socket.gethostname() if host == "0.0.0.0" else host
    urls = {"review_url": f"http://{name}:{listener.getsockname()[1]}"}
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with listener, serving(project, listener, token), suppress(KeyboardInterrupt):
        query = urlencode(view | ({"token": token} if token else {}))
        log.info("The review page is at %s", urls["review_url"] + f"/?{query}" * bool(query))
        if dagster_port is None:
            threading.Event().wait()
        else:
            urls["url"] = f"http://{_HOST}:{dagster_port}"
            log.info("Starting the Dagster UI at %s. Ctrl-C stops both.", urls["url"])
            _dagster(project.root, dagster_port, urls["review_url"])
    return urls


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port} is not free on {host} ({error}). Choose another.") from error


def _token() -> str:
    token = os.environ.get(_TOKEN) or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[A-Za-z0-9_-]{16,200}", token):
        raise UserError(f"{_TOKEN} needs 16 to 200 letters, digits, dashes or underscores.")
    return token


def _dagster(root: Path, port: int, pages: str) -> None:
    home = root / LOCAL / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(root / "dagster.yaml", home / "dagster.yaml")
    options = ["--host", _HOST, "--port", str(port), "--log-level", "error"]
    dagster = subprocess.Popen(
        [sys.executable, "-W", "ignore", "-m", "dagster", "dev", *options],
        cwd=root,
        env=os.environ | {"DAGSTER_HOME": str(home), PAGES_URL: pages},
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
