"""What the benchmarks share: running the command, comparing predictions, and saving results."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from posewright.evaluation.intervals import paired_gain
from posewright.evaluation.metrics import joint_hits
from posewright.steps.scoring import pair_up

HERE = Path(__file__).parent
COMMAND = Path(sys.executable).with_name("posewright")


def posewright(*arguments):
    """The command's JSON result, and its cost."""
    output, cost = measured([COMMAND, "--json", *map(str, arguments)])
    return json.loads(output), cost


def measured(command):
    """What it prints, and its seconds, CPU-seconds and peak resident memory."""
    with tempfile.NamedTemporaryFile() as cost:
        launch = [sys.executable, HERE / "launcher.py", cost.name, *command]
        done = subprocess.run(launch, stdout=subprocess.PIPE, check=False)
        if done.returncode:
            sys.exit(f"failed: {command}")
        return done.stdout, json.load(cost)


def new_environment(folder, package):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    python, uv = folder / "bin" / "python", COMMAND.with_name("uv")
    subprocess.run([uv, "pip", "install", "--compile", "--python", python, package], check=True)


def paired_difference(truth, first, second):
    """PCK of `first` minus `second`, and the half-width of its 95% interval over subjects."""
    pairs = [pair_up(truth, file) for file in (first, second)]
    hits = [joint_hits(one.predicted, one.truth, one.skeleton) for one in pairs]
    return [round(value, 2) for value in paired_gain(*hits)]


def load(file):
    return json.loads(file.read_text()) if file.exists() else {}


def save(results, file):
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(results, indent=1) + "\n")
