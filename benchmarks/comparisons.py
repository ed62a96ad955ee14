"""Print the runs in `results/efficiency/` as the comparisons of docs/results.md."""

import json

import numpy as np
from running import HERE

from posewright.evaluation.intervals import mean_gain

JOINTS = 14
COMPARISONS = [
    ("default", "supervised"),
    ("all-labels", "supervised"),
    ("100-labels", "100-supervised"),
    *((case, "supervised") for case in ("extended", "extended-best", "wrong-tags", "empty-scenes")),
    *((case, "supervised") for case in ("semi", "weak", "weakc")),
    *((case, "default") for case in ("no-selection", "automatic-tags")),
]


def load():
    runs = {}
    for file in sorted((HERE / "results" / "efficiency").glob("*.json")):
        case, _, seed = file.stem.rpartition("-")
        runs.setdefault(case, {})[seed] = json.loads(file.read_text())
    return runs


def right(runs, seeds):
    """Each test image's right joints, averaged over seeds."""
    return np.mean([[int(digit, 16) for digit in runs[s]["joints right"]] for s in seeds], axis=0)


def main():
    runs = load()
    print("| run | by seed | against | by seed | difference |\n|---|---|---|---|---|")
    for first, second in COMPARISONS:
        if seeds := sorted(runs.get(first, {}).keys() & runs.get(second, {}).keys()):
            gains = right(runs[first], seeds) - right(runs[second], seeds)
            gain, error = mean_gain(gains, np.full(len(gains), JOINTS))
            a, b = (", ".join(f"{runs[c][s]['pck']:.2f}" for s in seeds) for c in (first, second))
            print(f"| `{first}` | {a} | `{second}` | {b} | {gain:+.2f} ± {error:.2f} |")
    print("\n| run | round | right | kept | calibration error |\n|---|---|---|---|---|")
    for case, seeds in runs.items():
        for seed, run in seeds.items():
            for row in (row for row in run["rounds"] if "weak_calibration_error" in row):
                shares = f"{row['weak_precision']:.1f}% | {row['weak_coverage']:.1f}%"
                error = row["weak_calibration_error"] / 100
                print(f"| `{case}:{seed}` | {row['round']} | {shares} | {error:.3f} |")


if __name__ == "__main__":
    main()
