"""The feature cache: each view is encoded once, and every head trains on the result."""

import hashlib
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from posewright.data.images import read_image
from posewright.data.poses import BOX, Array
from posewright.data.skeleton import Skeleton
from posewright.models.encoder import Encoder
from posewright.models.views import plan_views, render_views
from posewright.progress import progress

# Always this many, padded if need be: a kernel chosen for another size may round differently.
_ENCODING_BATCH = {"cpu": 4, "cuda": 64}


class Subject(NamedTuple):
    """What is needed to see a sample."""

    sample: str
    image: str
    box: Array


def subjects_of(samples: pd.DataFrame) -> list[Subject]:
    boxes = samples[BOX].to_numpy(np.float64)
    return [Subject(*row) for row in zip(samples["sample"], samples["image"], boxes, strict=True)]


class FeatureBank:
    """One memory-mapped file per view: 8-bit features, with a scale for each channel.

    Whatever is not there is encoded on demand, and kept while the cap allows. So a lost or full
    cache costs time, and never changes a result.
    """

    def __init__(
        self, encoder: Encoder, skeleton: Skeleton, images: Path, cache: Path, key: str, cap: float
    ) -> None:
        """`key` must change with anything that changes a view's features. `cap` is in bytes."""
        self.encoder, self.skeleton, self.images = encoder, skeleton, images
        self.key, self._cache, self._cap = key, cache, cap
        variant = f"{key} {encoder.hardware} {bool(skeleton.pairs)}"
        self._prefix = hashlib.sha256(variant.encode()).hexdigest()[:12]
        grid, channels = encoder.grid, encoder.channels
        self._record = np.dtype(
            [("scale", "<f4", channels), ("codes", "i1", (grid, grid, channels))]
        )
        cache.mkdir(parents=True, exist_ok=True)

    @property
    def capacity(self) -> int:
        """How many views fit under the cap."""
        return int(self._cap // self._record.itemsize)

    def matrices(self, subjects: list[Subject], views: int) -> Array:
        """(subjects, views, 2, 3): the map from each frame to each of its views."""
        plans = [plan_views(subject.sample, views, self.skeleton) for subject in subjects]
        return np.array([[view.matrix for view in plan] for plan in plans])

    def fill(self, wanted: list[tuple[Subject, int]]) -> None:
        """Cache these (subject, view number) pairs, making room among the others if need be."""
        wanted = wanted[: self.capacity]
        names = {self._path(*pair).name for pair in wanted}
        missing = [pair for pair in wanted if not self._has(*pair)]
        excess = self._used + len(missing) * self._record.itemsize - self._cap
        if excess > 0:
            unwanted = [entry for entry in os.scandir(self._cache) if entry.name not in names]
            for entry in sorted(unwanted, key=lambda entry: entry.stat().st_mtime):
                if excess <= 0:
                    break
                excess -= entry.stat().st_size
                self._used -= entry.stat().st_size
                os.unlink(entry)
        for _ in progress(self._encode(missing), "encoding views", len(missing)):
            pass

    def read(self, wanted: list[tuple[Subject, int]]) -> torch.Tensor:
        """(len(wanted), grid, grid, channels), on the encoder's device."""
        records = np.empty(len(wanted), self._record)
        missing = []
        for row, pair in enumerate(wanted):
            if self._has(*pair):
                records[row] = np.memmap(self._path(*pair), self._record, mode="r")[0]
            else:
                missing.append(row)
        for row, record in zip(missing, self._encode(wanted[r] for r in missing), strict=True):
            records[row] = record
        device, dtype = self.encoder.hardware.device, self.encoder.hardware.dtype
        scale = torch.from_numpy(records["scale"]).to(device, dtype)
        return torch.from_numpy(records["codes"]).to(device, dtype).mul_(scale[:, None, None])

    @cached_property
    def _used(self) -> int:
        return sum(entry.stat().st_size for entry in os.scandir(self._cache))

    def _path(self, subject: Subject, view: int) -> Path:
        box = zlib.crc32(subject.box.tobytes())  # a found box can change, and the id does not
        return self._cache / f"{self._prefix}-{subject.sample}-{box:x}-{view}"

    def _has(self, subject: Subject, view: int) -> bool:
        try:
            return self._path(subject, view).stat().st_size == self._record.itemsize
        except FileNotFoundError:
            return False

    def _render(self, wanted: Iterable[tuple[Subject, int]]) -> Iterator[tuple[Path, Array]]:
        name, image = None, np.empty(0)
        for subject, number in wanted:
            if subject.image != name:
                name, image = subject.image, read_image(self.images / subject.image)
            view = plan_views(subject.sample, number + 1, self.skeleton)[number:]
            size = self.encoder.params.image_size
            yield self._path(subject, number), render_views(image, subject.box, view, size)[0]

    def _encode(self, wanted: Iterable[tuple[Subject, int]]) -> Iterator[np.void]:
        size = _ENCODING_BATCH[self.encoder.hardware.device]
        rendered = self._render(wanted)
        while batch := list(islice(rendered, size)):
            paths, views = zip(*batch, strict=True)
            features = self.encoder(np.stack(views + views[-1:] * (size - len(batch)))).float()
            scale = (features.abs().amax(dim=(1, 2)) / 127).clamp(min=1e-8)
            records = np.empty(size, self._record)
            records["scale"] = scale.cpu().numpy()
            records["codes"] = features.div_(scale[:, None, None]).round_().char().cpu().numpy()
            for path, record in zip(paths, records, strict=False):
                self._keep(path, record)
                yield record

    def _keep(self, path: Path, record: np.void) -> None:
        if self._used + self._record.itemsize <= self._cap:
            partial = path.with_name(uuid.uuid4().hex)
            partial.write_bytes(record.tobytes())
            partial.replace(path)
            self._used += self._record.itemsize
