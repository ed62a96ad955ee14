"""The steps from the added data to the splits."""

import pandas as pd

from posewright.data.roles import POOL_ROLES
from posewright.data.skeleton import Skeleton
from posewright.data.splits import backgrounds_from, overlaps
from posewright.errors import UserError
from posewright.steps.step import Task
from posewright.steps.task_data import (
    SAMPLE,
    actions_of,
    as_labels,
    as_rows,
    draw,
    skeleton_of,
    table,
)
from posewright.store.guarding import Thumbnails, guarded
from posewright.store.layout import LEAKS, PSEUDO_LABELS, SKELETON, THUMBNAILS
from posewright.store.loop_state import LoopState
from posewright.store.sources import Sources
from posewright.store.summary import Summary, Verdict

_LEAKS_SHOWN = 50


def list_samples(task: Task) -> Summary:
    added, frames = Sources.read(task.inputs["entries"].parent), Sources.read(task.inputs["frames"])
    sources = added
    if len(frames.entries):
        thumbnails = Thumbnails(task.images, task.root / THUMBNAILS)
        sources = guarded(added.beside(frames), added.entries, thumbnails, task.params.guard)
    skeleton = sources.skeleton(task.params.skeleton)
    samples, held_back = sources.samples(skeleton, task.params.guard)
    require_labels(skeleton, samples, held_back)
    samples.to_parquet(task.out / "samples.parquet", index=False)
    held_back.to_parquet(task.out / LEAKS, index=False)
    skeleton.write(task.out / SKELETON)
    source = samples["source"].str.partition("/")[0].rename("source")
    tables = {"by source": as_rows(pd.crosstab(source, samples["role"]))}
    if len(held_back):
        listed = held_back.set_index("source")[["reason", "original"]]
        tables["held back by the leak guard"] = as_rows(listed.head(_LEAKS_SHOWN))
    return Summary(
        ", ".join(f"{n} {role}" for role, n in samples["role"].value_counts().items()) + ".",
        {
            "samples": len(samples),
            "images held back": len(held_back),
            "joints": len(skeleton.joints),
            "left-right pairs": len(skeleton.pairs),
        },
        tables,
    )


def require_labels(skeleton: Skeleton, samples: pd.DataFrame, held_back: pd.DataFrame) -> None:
    """Poses, or in a project without any, two actions to tell apart."""
    if skeleton.joints:
        enough = "labelled" in set(samples["role"][~samples["validation"]])
        message = "No labelled sample is left to train on. Add more."
    else:
        enough = samples["action"].nunique() > 1
        message = (
            "The project has no labelled samples to train on. Add some with `posewright add PATH "
            "--as labelled`, or for a classifier alone, two actions or more `--as weak`."
        )
    if enough:
        return
    for leak in held_back.head(1).to_dict("records"):
        message += f" The leak guard holds back {len(held_back)} images: "
        message += f"{leak['source']} is {leak['reason']} {leak['original']}."
        message += " To split a video by frame, set guard.videos=false." * (
            "video" in leak["reason"]
        )
    raise UserError(message)


def split_samples(task: Task) -> Summary:
    samples = table(task, "samples")
    role, labelled = samples["role"], samples[samples["role"] == "labelled"]
    splits = {
        "train": labelled[~labelled["validation"]][[*SAMPLE, "x", "y"]],
        "validation": labelled[labelled["validation"]][[*SAMPLE, "x", "y"]],
        "pool": samples[role.isin(POOL_ROLES)][[*SAMPLE, "doubt"]],
        "test": samples[role == "test"][[*SAMPLE, "doubt"]],
    }
    backgrounds = samples[role == "background"]
    origin = "added" if len(backgrounds) else "cut from labelled images"
    if backgrounds.empty:
        backgrounds = backgrounds_from(
            labelled[~labelled["validation"]].drop_duplicates("image", keep=False),
            skeleton_of(task),
        )
    for name, rows in (splits | {"backgrounds": backgrounds[SAMPLE]}).items():
        rows.to_parquet(task.out / f"{name}.parquet", index=False)

    # What round 1 starts from, in the form in which each round hands on to the next.
    start = task.out / "start"
    state = LoopState("stop", "there are no weak or unlabelled samples")
    posed = LoopState("select") if len(labelled) else LoopState("stop", "no pose is labelled")
    (posed if len(splits["pool"]) else state).write(start)
    posed.write(task.out / "poses")
    as_labels(splits["train"].head(0)).to_parquet(start / PSEUDO_LABELS, index=False)

    counts = {name: len(rows) for name, rows in splits.items()}
    by_action = pd.DataFrame(
        {name: actions_of(rows).value_counts() for name, rows in splits.items()}
    )
    shared = overlaps(splits)
    return Summary(
        ", ".join(f"{count} {name}" for name, count in counts.items()) + ".",
        counts | {f"backgrounds ({origin})": len(backgrounds)},
        {"by action": as_rows(by_action.fillna(0).astype(int).sort_index())},
        draw(task, "labelled", splits["train"])
        | draw(task, "pool", splits["pool"])
        | draw(task, "backgrounds", backgrounds[SAMPLE]),
        Verdict(not shared, ("; ".join(shared) or "No image is in two splits") + "."),
    )
