"""DeepLabCut's mouse: frames 1-20 labelled, 21-70 unlabelled and 71-90 test, with no setting.

    python benchmarks/mouse.py DATA

DATA holds `formats/deeplabcut/mirror-mouse`.
"""

import argparse
from pathlib import Path

from running import HERE, paired_difference, posewright, save

PROTOCOL = {"labelled": "1-20", "unlabelled": "21-70", "test": "71-90"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=HERE / "work")
    parser.add_argument("--results", type=Path, default=HERE / "results" / "mouse.json")
    args = parser.parse_args()
    project, mouse = args.work / "mouse", args.data / "formats/deeplabcut/mirror-mouse"
    if not project.exists():
        posewright("init", project)

    def ask(*arguments):
        return posewright("-C", project, *arguments)

    leaks = [
        ask("add", mouse, "--as", role, "--range", span)[0]["leaks"]
        for role, span in PROTOCOL.items()
    ]
    results = {"leaks": sum(map(len, leaks))}
    files = {recipe: args.work / f"mouse-{recipe}.csv" for recipe in ("default", "supervised")}
    for recipe, file in files.items():
        cost = ask("run", "--set", f"recipe={recipe}")[1]
        report = ask("predict", mouse, "--range", PROTOCOL["test"], "--out", file)[0]
        score = ask("evaluate", "--truth", mouse, "--predictions", file)[0]
        results[recipe] = {key: round(score[key], 2) for key in ("error", "pck")} | {
            "frames without a pose": report["without_pose"],
            "final": ask("status")[0]["final"],
            "run": cost,
        }
    results["over_supervised"] = paired_difference(mouse, *files.values())
    save(results, args.results)


if __name__ == "__main__":
    main()
