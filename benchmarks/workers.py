"""Encoding and proposing on one worker and on two, of one thread each, through a Redis.

    python benchmarks/workers.py PROJECT

They do a copy's steps again, after a warm-up, and the results are compared with the project's own.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from running import COMMAND, HERE, save

from posewright import Project
from posewright.steps.broker import PASSWORD
from posewright.store.layout import CACHE
from posewright.store.stamps import hash_content

TIMED = ("features", "round_1_candidates")


def start(stack, *command):
    process = stack.enter_context(
        subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    )
    stack.callback(process.kill)


def again(project, name):
    runner = project.runner()
    shutil.rmtree(project.root / runner.step(name).output)
    started = time.monotonic()
    runner.run(runner.step(name))
    return round(time.monotonic() - started, 1)


def made(project):
    folders = (CACHE, *(project.runner().step(name).output for name in TIMED))
    return [hash_content(project.root / folder) for folder in folders]


def measure(project):
    for file in sorted((project.root / CACHE).iterdir())[:400]:
        file.unlink()
    again(project, "features")
    shutil.rmtree(project.root / CACHE)
    return {name: again(project, name) for name in TIMED}


def main():
    os.environ.update({"OMP_NUM_THREADS": "1", PASSWORD: secrets.token_hex()})
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        project = Project.open(shutil.copytree(sys.argv[1], Path(scratch, "project")))
        redis = ("--bind", "127.0.0.1", "--requirepass", os.environ[PASSWORD], "--dir", scratch)
        start(stack, "redis-server", "--port", port, *redis)
        project.make(TIMED[-1])
        local, results = made(project), {"views": len(os.listdir(project.root / CACHE))}
        project.configure({"compute.broker": f"redis://127.0.0.1:{port}/0"})
        for name in ("one worker", "two workers"):
            start(stack, COMMAND, "-C", project.root, "worker")
            results[name] = measure(project) | {"as without workers": made(project) == local}
    save(results, HERE / "results" / "workers.json")


if __name__ == "__main__":
    main()
