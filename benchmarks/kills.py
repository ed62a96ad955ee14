"""Kill commands at random moments, fill the disk, and compare with a project left in peace.

    python benchmarks/kills.py [--kills 50] [--small-disk DIR]

The project has rendered figures and a served model. It gets more labels, retrains, promotes and
rolls back. DIR must be on a small file system of its own, such as a tmpfs of 1.5 GB: it is filled.
"""

import argparse
import hashlib
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from running import HERE, load, posewright, save

from posewright import Project
from posewright.data.figures import write_figures
from posewright.presets import SMALL_ENCODER

BIN = Path(sys.executable).parent
SMALL = {
    "max_rounds": 1,
    "subjects.finder": "whole",
    "encoder.name": SMALL_ENCODER,
    "encoder.image_size": 70,
    "features.views": 4,
    "head.width": 64,
    "training.steps": 60,
    "selection.precision": 0.5,
    "retraining.steps": 10,
    "final.steps": 90,
    "promotion.tolerance": 100,
}
PHASES = [
    "add",
    "run",
    "promotion",
    "run",
    "promotion",
    "add",
    "run",
    "rollback",
    "run",
    "promotion",
]
FREE = {  # bytes
    "add": [0, 60_000, 140_000, 200_000],
    "run": [0, 30_000, 1_000_000, 10_000_000, 60_000_000],
    "rollback": [10_000_000],
}


def outcome(folder):
    """All that a user would see: the files, DVC's view of them, and the commits."""
    files = {
        str(file.relative_to(folder)): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in folder.rglob("*")
        if file.is_file()
        and file.relative_to(folder).parts[0] not in (".git", ".dvc", ".posewright")
    }
    commands = [BIN / "dvc", "status"], ["git", "log", "--format=%s"], ["git", "status", "--short"]
    said = (subprocess.run(c, cwd=folder, capture_output=True, text=True) for c in commands)
    return files | {str(done.args[1:]): done.stdout + done.stderr for done in said}


def differences(folder, wanted):
    found = outcome(folder)
    return sorted(name for name in found | wanted if found.get(name) != wanted.get(name))


def run_for(folder, command, seconds=None, after=None):
    """Kill it `seconds` after its start, or after the line `after`. Gives its time and status."""
    with subprocess.Popen(
        [BIN / "posewright", "-C", folder, *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        assert after is None or after in process.stderr
        started = time.monotonic()
        try:
            said = process.communicate(timeout=seconds)[1]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            said = process.communicate()[1]
    return time.monotonic() - started, process.returncode, said


class Trials:
    def __init__(self, work):
        self.work, figures = work, work / "figures"
        write_figures(figures, 60)
        project = Project.create(work / "add", SMALL)
        for role, span in {"labelled": "1-20", "weak": "31-54", "test": "55-60"}.items():
            project.add(figures, role, span, figures / "actions.csv")
        posewright("-C", project.root, "run")
        # Of each phase: its command, and the line at which its clock starts.
        add = ["add", figures, "--as=labelled", "--range=21-32"]
        self.phases = {
            "add": (add, None),
            "run": (["run"], None),
            "promotion": (["run"], "promotion ...\n"),
            "rollback": (["rollback"], None),
        }
        self.seconds = {"add": run_for(self.copy("add", work / "run"), add)[0]}
        posewright("-C", self.copy("run", work / "promotion"), "step", "final_report")
        self.seconds["run"] = run_for(self.copy("run", work / "rollback"), ["run"])[0]
        self.wanted = dict.fromkeys(self.phases, outcome(work / "rollback"))
        for phase in ("promotion", "rollback"):
            command, after = self.phases[phase]
            self.seconds[phase] = run_for(self.copy(phase, work / "trial"), command, None, after)[0]
        self.wanted["rollback"] = outcome(work / "trial")

    def copy(self, phase, folder):
        shutil.rmtree(folder, ignore_errors=True)
        return shutil.copytree(self.work / phase, folder)

    def recover(self, phase, folder):
        """What a user would do: repeat what did not happen, and run. Gives what then differs."""
        undone = phase == "rollback" and "restored" not in (folder / "promotions.json").read_text()
        if phase == "add" or undone:
            posewright("-C", folder, *self.phases[phase][0])
        posewright("-C", folder, "run")
        return differences(folder, self.wanted[phase])

    def kill(self, phase, rng):
        command, after = self.phases[phase]
        while True:
            folder, moment = (
                self.copy(phase, self.work / "trial"),
                rng.uniform(0, self.seconds[phase]),
            )
            if run_for(folder, command, moment, after)[1] == -signal.SIGKILL:
                return {
                    "phase": phase,
                    "after": round(moment, 2),
                    "differs": self.recover(phase, folder),
                }

    def fill(self, phase, disk, free):
        folder, ballast = self.copy(phase, disk / "trial"), disk / "ballast"
        with ballast.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(disk).free - free)
        _, status, said = run_for(folder, self.phases[phase][0])
        ballast.unlink()
        message = said.strip().splitlines()[-1].replace(str(folder), ".") if status else None
        facts = {"phase": phase, "free": free, "message": message, "traceback": "Traceback" in said}
        return facts | {"differs": self.recover(phase, folder)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--small-disk", type=Path)
    args = parser.parse_args()
    if args.small_disk and shutil.disk_usage(args.small_disk).total > 4e9:
        sys.exit(f"{args.small_disk}: its file system is too large to be filled.")
    file, rng = HERE / "results" / "kills.json", random.Random(0)
    results = load(file)
    with tempfile.TemporaryDirectory() as work:
        trials = Trials(Path(work))
        if args.small_disk:
            cases = [(phase, free) for phase, sizes in FREE.items() for free in sizes]
            results["full disk"] = [trials.fill(p, args.small_disk, free) for p, free in cases]
            shutil.rmtree(args.small_disk / "trial")
            save(results, file)
        for number in range(args.kills):
            done = results.get("kills", [])[:number]
            results["kills"] = [*done, trials.kill(PHASES[number % len(PHASES)], rng)]
            save(results, file)
    for name, rows in results.items():
        print(
            f"{name}: {sum(not row['differs'] for row in rows)} of {len(rows)} end as undisturbed"
        )


if __name__ == "__main__":
    main()
