"""Taking data out of the data folder again."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from posewright.data.dataset import Dataset
from posewright.data.images import ImageStore
from posewright.data.names import NameIndex
from posewright.data.roles import Role
from posewright.data.video import video_name
from posewright.errors import UserError
from posewright.params import GuardParams
from posewright.progress import progress
from posewright.store.files import hash_file
from posewright.store.guarding import Thumbnails, guarded
from posewright.store.layout import IMAGES
from posewright.store.sources import TRUTH, Sources, sweep


def images_of(dataset: Dataset) -> set[str]:
    """The hashes of those of its images that can be read, and the `video` of its videos' frames."""
    images = set()
    for picture in progress(dataset.pictures, "reading images"):
        with suppress(UserError):
            if picture.path and picture.is_video:
                images.add(video_name(picture.name, hash_file(picture.path)))
            else:
                images.add(hashlib.sha256(picture.content()).hexdigest())
    return images


def named(entries: pd.DataFrame, name: str) -> pd.Series[bool]:
    """The entries with this sample id, from this file or folder, or of the image of this name."""
    folder = name.replace("\\", "/").rstrip("/")
    chosen = (entries["sample"] == name) | (entries["origin"] == folder)
    chosen |= entries["source"].str.startswith(f"{folder}/")
    if not chosen.any():
        sources = entries["source"].unique().tolist()
        if (position := NameIndex(sources).find(name, "The project")) is not None:
            chosen = entries["source"] == sources[position]
    return chosen


def remove(
    data: Path, cache: Path, what: str | Collection[str], role: Role | None, guard: GuardParams
) -> int:
    """Remove what has a name, or the images with these hashes, and count the samples."""
    old = Sources.read(data)
    entries = old.entries
    if entries.empty:
        return 0
    if isinstance(what, str):
        chosen = named(entries, what)
    else:
        chosen = entries["image"].isin(what) | entries["video"].isin(what)
    if role:
        chosen &= entries["role"] == role
    if chosen.any():
        rest = replace(old, entries=entries[~chosen].reset_index(drop=True))
        new = guarded(rest, entries, Thumbnails(ImageStore(data / IMAGES), cache), guard)
        new.write(data, pd.DataFrame(columns=TRUTH))
        for folder in (data / IMAGES, cache):
            sweep(folder, new.entries["image"].tolist())
    return len(entries[chosen].drop_duplicates(["sample", "role"]))
