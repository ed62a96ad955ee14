"""The step that takes frames from the holds, and writes them as a weak set."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from posewright.data.dataset import Dataset
from posewright.data.formats.export import safe_name
from posewright.data.images import read_image
from posewright.data.splits import held_out_quarter
from posewright.data.video.holds import balanced_frames
from posewright.data.video.sampling import frame_picture
from posewright.errors import UserError
from posewright.evaluation.sheets import captioned
from posewright.params import GuardParams
from posewright.steps.graph import EXTRACTED
from posewright.steps.step import Task
from posewright.steps.task_data import as_rows
from posewright.store.adding import add_dataset
from posewright.store.layout import FRAMES, HOLDS, IMAGES, THUMBNAILS
from posewright.store.sources import Sources
from posewright.store.summary import Summary
from posewright.store.videos import Videos

_COLUMNS = ["image", "source", "video", "frame", "pose", "split"]
_SHOWN = 20


def extract_frames(task: Task) -> Summary:
    """Its output is a data folder, with a table that traces each image to its video and frame."""
    videos = Videos(task.root)
    holds = [(file, own, hold) for file, own in videos.read_all().items() for hold in own.holds]
    if not holds:
        pd.DataFrame(columns=_COLUMNS).to_parquet(task.out / FRAMES, index=False)
        return Summary("No video has a hold. `posewright annotate VIDEO` marks some.")
    chosen = balanced_frames([hold for *_, hold in holds], task.params.frames.per_pose)
    pictures = [
        replace(
            frame_picture(videos.file(marked), marked.video, marked.content, number),
            action=hold.pose,
            action_by=f"{HOLDS}/{file.name}",
        )
        for (file, marked, hold), numbers in zip(holds, chosen, strict=True)
        for number in numbers
    ]
    dataset = Dataset("holds", task.inputs["holds"], pictures)
    added = add_dataset(task.out, task.root / THUMBNAILS, dataset, "weak", GuardParams())
    rows = Sources.read(task.out).entries.sort_values("source", ignore_index=True)
    rows = rows.assign(
        pose=rows["action"],
        video=rows["source"].str.split("/").str[1],
        split=held_out_quarter(rows["video"], rows["action"]).map(
            {True: "validation", False: "train"}
        ),
    )
    rows[_COLUMNS].to_parquet(task.out / FRAMES, index=False)

    shown = rows.groupby(["pose", "video"]).head(1).head(_SHOWN)
    images = [read_image(task.out / IMAGES / image) for image in shown["image"]]
    captions = [f"{row.pose}\n{row.video}, {row.frame}" for row in shown.itertuples()]
    headline = f"{len(rows)} frames of {rows['pose'].nunique()} poses, from {len(holds)} holds."
    headline += f" {len(added.problems)} are damaged or repeated." * bool(added.problems)
    return Summary(
        headline,
        {"frames": len(rows), "holds": len(holds), "videos": rows["video"].nunique()},
        {
            "by pose": as_rows(pd.crosstab(rows["pose"], rows["split"])),
            "by video": as_rows(rows.value_counts(["video", "split"]).to_frame("frames")),
            "left out": [{"problem": problem} for problem in added.problems],
        },
        {"frames-sheet.jpg": captioned(images, captions)},
    )


def list_frames(root: Path, out: Path | None) -> list[dict[str, Any]]:
    """Each has its `file`: within the project, or with `out`, a copy in `split/pose/` there."""
    rows = pd.read_parquet(root / EXTRACTED / FRAMES)
    if rows.empty:
        raise UserError(f"{root}: no video has a hold. Mark some with `posewright annotate VIDEO`.")
    if out and out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise UserError(f"{out}: is there already. Name a new place, or remove it.")
    listed = []
    for row in rows.to_dict("records"):
        file = root / EXTRACTED / IMAGES / row["image"]
        if out:
            folder = out / row["split"] / safe_name(row["pose"])
            folder.mkdir(parents=True, exist_ok=True)
            file = shutil.copyfile(file, folder / f"{row['video']}-{row['frame']:06}.jpg")
        listed.append({name: row[name] for name in _COLUMNS[2:]} | {"file": str(file)})
    return listed
