"""Ten times the data: the preset `fast` on rendered figures, and a round's selection on 100,000.

    python benchmarks/scale.py [1000] [10000] [selection]

A tenth of the figures are labelled and a tenth are the test set. After each run 1% more are added.
`selection` repeats the smallest project's candidates under new ids and with moved joints, and runs
the steps that follow on them.
"""

import argparse
import resource
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from running import HERE, load, posewright, save

from posewright import Project
from posewright.data.figures import ACTIONS_FILE, write_figures
from posewright.store.layout import CACHE, CANDIDATES, PROPOSALS

SAMPLES = 100_000
AFTER_CANDIDATES = ("selector", "selected_poses", "cluster_partitions", "pseudo_labels")


def cached(project):
    return {file.name: file.stat() for file in (project / CACHE).iterdir()}


def rendered(count, work):
    project, figures, tenth = work / f"figures-{count}", work / "figures", count // 10
    for folder in (project, figures):
        shutil.rmtree(folder, ignore_errors=True)
    write_figures(figures, count + count // 100)
    posewright("init", project, "--preset", "fast")

    def add(role, first, last):
        options = ("--as", role, "--range", f"{first}-{last}", "--actions", figures / ACTIONS_FILE)
        return posewright("-C", project, "add", figures, *options)

    spans = {"labelled": (1, tenth), "test": (tenth + 1, 2 * tenth), "weak": (2 * tenth + 1, count)}
    adds = pd.DataFrame([add(role, *span)[1] for role, span in spans.items()])
    run, before = posewright("-C", project, "run")[1], cached(project)
    more = add("weak", count + 1, count + count // 100)[0]["added"]
    posewright("-C", project, "step", "features")
    written = [
        n for n, s in cached(project).items() if n not in before or before[n].st_ino != s.st_ino
    ]
    return {
        "add": adds.agg({"seconds": "sum", "cpu": "sum", "gb": "max"}).round(2).to_dict(),
        "run": run,
        "cache (GB)": round(sum(stat.st_size for stat in before.values()) / 1e9, 2),
        "added later": more,
        "samples encoded then": len({name.split("-")[1] for name in written}),
    }


def repeated(rows, copies, rng):
    more = pd.concat(
        rows.assign(sample=f"{number:04x}" + rows["sample"].str[4:]) for number in range(copies)
    ).reset_index(drop=True)
    for name in "xy":
        more[name] = list(np.stack(more[name]) + rng.normal(0, 2, (len(more), len(more[name][0]))))
    return more.assign(action=None, action_by=None)  # so that all are clustered together


def generate(source, folder):
    candidates, proposals = (pd.read_parquet(source / name) for name in (CANDIDATES, PROPOSALS))
    pool, rng = proposals["split"] == "pool", np.random.default_rng(0)
    copies = -(-SAMPLES // pool.sum())
    folder.mkdir(parents=True)
    repeated(candidates, copies, rng).to_parquet(folder / CANDIDATES)
    pd.concat([proposals[~pool], repeated(proposals[pool], copies, rng)]).to_parquet(
        folder / PROPOSALS, index=False
    )
    return {"samples": int(copies * pool.sum()), "candidates": int(copies * len(candidates))}


def rehearse(project, kind, folder):
    runner, started = project.runner(), time.monotonic()
    runner.rehearse([runner.step(f"round_1_{kind}")], folder)
    gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return {"seconds": round(time.monotonic() - started, 1), "gb": round(gb, 2)}


def selection(work):
    project = Project.open(work / "figures-1000")
    posewright("-C", project.root, "run")  # apart, as a child's peak memory starts at its parent's
    output = project.runner().step("round_1_candidates").output
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, max_tasks_per_child=1) as apart,
    ):
        results = apart.submit(generate, project.root / output, Path(scratch, output)).result()
        for kind in AFTER_CANDIDATES:
            results[kind] = apart.submit(rehearse, project, kind, Path(scratch)).result()
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["1000", "10000", "selection"])
    parser.add_argument("--work", type=Path, default=HERE / "work")
    args, file = parser.parse_intermixed_args(), HERE / "results" / "scale.json"
    for case in args.cases:
        result = rendered(int(case), args.work) if case.isdecimal() else selection(args.work)
        save(load(file) | {case: result}, file)


if __name__ == "__main__":
    main()
