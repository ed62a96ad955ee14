"""What 100 labels from the queue are worth against 100 random ones, on LSP.

    python benchmarks/label_next.py DATA [SEED ...]

The preset `fast` starts from images 1-100, with 101-1000 weak. The true poses stand in for the
person, and come in as accepted reviews. Each seed is saved as it ends.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from efficiency import Case, measure, set_up
from running import HERE, load, save

from posewright import Project
from posewright.data.formats import read_dataset
from posewright.evaluation.intervals import mean_gain

LABELS = 100


def compare(seed, data, work):
    case, lsp = Case("100-labels", preset="fast"), read_dataset(data / "lsp")
    truth = {f"lsp/{picture.name}": picture.instances[0].pose for picture in lsp.pictures}
    project = Project.open(set_up(case, seed, data, work))
    shutil.rmtree(project.root / "reviews")
    runs = {"start": measure(case, project.root)}
    pool = project.sql("select sample, source from ledger where best and round = 1 order by sample")
    chosen = {
        "queue": project.label_next(LABELS),
        "random": pool.sample(LABELS, random_state=seed).to_dict("records"),
    }
    for name, rows in chosen.items():
        for row in rows:
            joints = dict(zip(lsp.skeleton.joints, truth[row["source"]], strict=True))
            project.review(row["sample"], "accepted", joints, author="LSP")
        runs[name] = measure(case, project.root)
        for row in rows:
            project.undo_review(row["sample"])
    return {name: {key: run[key] for key in ("pck", "joints right")} for name, run in runs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--work", type=Path, default=HERE / "work" / "label-next")
    parser.add_argument("--out", type=Path, default=HERE / "results" / "label_next.json")
    args = parser.parse_intermixed_args()
    args.work.mkdir(parents=True, exist_ok=True)
    results = load(args.out)
    for seed in args.seeds:
        if str(seed) not in results:
            results[str(seed)] = compare(seed, args.data, args.work)
            save(results, args.out)
    right = {}
    for name in ("start", "queue", "random"):
        runs = [each[name] for each in results.values()]
        right[name] = np.mean(
            [[int(digit, 16) for digit in r["joints right"]] for r in runs], axis=0
        )
        print(name, *(run["pck"] for run in runs))
    gains = right["queue"] - right["random"]
    print("queue minus random: {:+.2f} ± {:.2f}".format(*mean_gain(gains, np.full(len(gains), 14))))


if __name__ == "__main__":
    main()
