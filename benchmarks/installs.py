"""Installs from a wheel and from a git URL, each in a new environment outside the checkout.

    python benchmarks/installs.py MODEL    # an exported one

The whole package runs the demo and serves its UI. The light one predicts an image.
"""

import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from running import HERE, new_environment, save

URL = f"git+{HERE.resolve().parent.as_uri()}"
SHORT = (
    "training.steps=60",
    "max_rounds=1",
    "retraining.steps=20",
    "final.steps=100",
    "features.views=2",
    "render.weak=30",
    "render.test=10",
)


def run(*command, folder):
    subprocess.run(list(map(str, command)), cwd=folder, check=True)


def install(source, folder):
    new_environment(folder / "env", source)
    files = (file for file in (folder / "env").rglob("*") if file.is_file())
    return round(sum(file.stat().st_size for file in files) / 1e6)


def serves(folder):
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        ui, review = (str(each.getsockname()[1]) for each in (one, two))
    command = ["env/bin/posewright", "-C", "demo", "ui", "--port", ui, "--review-port", review]
    query = "graphql?query={assetNodes{assetKey{path}}}"
    wanted = {
        f"{ui}/{query}": b"final_model",
        f"{review}/": b"<script",
        f"{review}/api/gallery": b"cards",
    }
    with subprocess.Popen(command, cwd=folder) as process:
        deadline = time.monotonic() + 120
        while wanted and time.monotonic() < deadline:
            time.sleep(1)
            wanted = {path: text for path, text in wanted.items() if text not in get(path)}
        process.terminate()
    return not wanted


def get(path):
    try:
        return build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{path}").read()
    except OSError:
        return b""


def main():
    results, model = {}, Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as wheels:
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", URL, folder=wheels)
        for name, source in {"wheel": next(Path(wheels).iterdir()), "git URL": URL}.items():
            with tempfile.TemporaryDirectory() as scratch:
                size = install(source, folder := Path(scratch))
                settings = (f"--set={setting}" for setting in SHORT)
                run("env/bin/posewright", "demo", "demo", *settings, folder=folder)
                results[name] = {"MB": size, "serves": serves(folder)}
    with tempfile.TemporaryDirectory() as scratch:
        size = install(f"{URL}#subdirectory=predict", folder := Path(scratch))
        predict = ("predict", HERE.resolve().parent / "docs/review.jpg", "--out", "poses.csv")
        run("env/bin/posewright", *predict, "--model", model, folder=folder)
        results["posewright-predict"] = {"MB": size}
    save(results, HERE / "results" / "installs.json")


if __name__ == "__main__":
    main()
