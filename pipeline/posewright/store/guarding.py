"""Settling, after a change to the data, which samples validate and which images are copies."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from posewright.data.copies import THUMBNAIL, find_copies, thumbnail
from posewright.data.guard import COPY, leaks_of_test
from posewright.data.images import ImageStore, read_image
from posewright.data.poses import Array
from posewright.data.splits import choose_validation
from posewright.params import GuardParams
from posewright.progress import progress
from posewright.store.sources import Sources


@dataclass(frozen=True)
class Thumbnails:
    """Of the stored images. They are cached outside DVC, and made again if they are lost."""

    images: ImageStore
    cache: Path

    def keep(self, image: str, pixels: Array) -> Array:
        small = thumbnail(pixels)
        self.cache.mkdir(parents=True, exist_ok=True)
        (self.cache / image).write_bytes(small.tobytes())
        return small

    def __getitem__(self, image: str) -> Array:
        file = self.cache / image
        if file.exists() and file.stat().st_size == THUMBNAIL**2:
            return np.fromfile(file, np.uint8).reshape(THUMBNAIL, THUMBNAIL)
        return self.keep(image, read_image(self.images / image))


def guarded(
    sources: Sources, old: pd.DataFrame, thumbnails: Thumbnails, params: GuardParams
) -> Sources:
    """`sources` with its validation samples and copies. `old` are the entries before the change."""
    entries = sources.entries
    is_test, was_test = entries["role"] == "test", old["role"] == "test"
    others, seen = set(entries["image"][~is_test]), set(old["image"][~was_test])

    def copies_of(held: set[str], earlier: set[str]) -> pd.DataFrame:
        """Pairs of an earlier held-out image and a seen one have been compared already."""
        pairs = copies_between(held, others - seen, thumbnails)
        return pd.DataFrame(
            pairs + copies_between(held - earlier, others & seen, thumbnails), columns=COPY
        )

    found = copies_of(set(entries["image"][is_test]), set(old["image"][was_test]))
    copies = pd.concat([sources.copies, found])
    leaking = entries["image"].isin(leaks_of_test(entries, copies, params)["image"])
    labelled = entries[(entries["role"] == "labelled") & ~leaking].drop_duplicates("sample")
    fresh = ~labelled["image"].isin(old["image"][old["role"] == "labelled"])
    before = set(old["image"][old["validation"].astype(bool)])
    labelled = labelled.assign(validation=labelled["image"].isin(before))
    held = (
        set(labelled["image"][choose_validation(labelled, fresh, videos=params.videos)])
        if len(labelled)
        else set()
    )
    validation = entries["image"].isin(held | (before & set(entries["image"][leaking])))
    validation &= entries["role"] == "labelled"
    copies = pd.concat([copies, copies_of(set(entries["image"][validation]), before)]).astype(str)
    copies = copies.drop_duplicates().sort_values(COPY, ignore_index=True)
    return replace(sources, entries=entries.assign(validation=validation), copies=copies)


def copies_between(
    held: Collection[str], others: Collection[str], thumbnails: Thumbnails
) -> list[tuple[str, str]]:
    if not (held and others):
        return []
    held, others = sorted(held), sorted(others)
    originals = np.stack([thumbnails[image] for image in held])
    found = find_copies(
        originals, (thumbnails[image] for image in progress(others, "finding copies"))
    )
    return [(held[a], others[b]) for a, b in found if held[a] != others[b]]
