"""The steps from the added data to the splits."""

import pandas as pd

from posewright.data.splits import backgrounds_from, one_role_each, overlaps
from posewright.steps.step import Task
from posewright.steps.task_data import SAMPLE, actions_of, as_rows, draw, skeleton_of, table
from posewright.store.layout import PSEUDO_LABELS, SKELETON
from posewright.store.loop_state import LoopState
from posewright.store.sources import read_entries
from posewright.store.summary import Summary, Verdict


def list_samples(task: Task) -> Summary:
    entries = read_entries(task.inputs["entries"].parent)
    samples = one_role_each(entries)
    samples.to_parquet(task.out / "samples.parquet", index=False)
    skeleton_of(task).write(task.out / SKELETON)
    source = samples["source"].str.partition("/")[0].rename("source")
    return Summary(
        ", ".join(f"{n} {role}" for role, n in samples["role"].value_counts().items()) + ".",
        {"samples": len(samples), "added in two roles": len(entries) - len(samples)},
        {"by source": as_rows(pd.crosstab(source, samples["role"]))},
        draw(task, "labelled", samples[samples["role"] == "labelled"]),
    )


def split_samples(task: Task) -> Summary:
    samples = table(task, "samples")
    role, labelled = samples["role"], samples[samples["role"] == "labelled"]
    splits = {
        "train": labelled[~labelled["validation"]][[*SAMPLE, "x", "y"]],
        "validation": labelled[labelled["validation"]][[*SAMPLE, "x", "y"]],
        "pool": samples[role.isin(["weak", "unlabelled"])][SAMPLE],
        "test": samples[role == "test"][SAMPLE],
    }
    backgrounds = samples[role == "background"]
    origin = "added" if len(backgrounds) else "cut from labelled images"
    if backgrounds.empty:
        backgrounds = backgrounds_from(labelled[~labelled["validation"]], skeleton_of(task))
    for name, rows in (splits | {"backgrounds": backgrounds[SAMPLE]}).items():
        rows.to_parquet(task.out / f"{name}.parquet", index=False)

    # What round 1 starts from, in the form in which each round hands on to the next.
    start = task.out / "start"
    state = LoopState("stop", "there are no weak or unlabelled samples")
    (LoopState("select") if len(splits["pool"]) else state).write(start)
    splits["train"].head(0).assign(round=0).to_parquet(start / PSEUDO_LABELS, index=False)

    counts = {name: len(rows) for name, rows in splits.items()}
    by_action = pd.DataFrame(
        {name: actions_of(rows).value_counts() for name, rows in splits.items()}
    )
    shared = overlaps(splits)
    return Summary(
        ", ".join(f"{count} {name}" for name, count in counts.items()) + ".",
        counts | {f"backgrounds ({origin})": len(backgrounds)},
        {"by action": as_rows(by_action.fillna(0).astype(int).sort_index())},
        draw(task, "pool", splits["pool"]) | draw(task, "backgrounds", backgrounds[SAMPLE]),
        Verdict(not shared, ("; ".join(shared) or "No image is in two splits") + "."),
    )
