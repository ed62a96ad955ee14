"""The feature cache: each view is encoded once, and every head trains on the result."""

import copy
import hashlib
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch

from posewright.data.images import ImageStore, read_image
from posewright.data.poses import BOX, Array
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError
from posewright.models.encoder import Encoder
from posewright.models.lens import Lens
from posewright.models.views import View, render_views
from posewright.streams import ahead


class Subject(NamedTuple):
    """What is needed to see a sample."""

    sample: str
    image: str
    box: Array


class Seen(NamedTuple):
    """Views, as a head takes them."""

    features: torch.Tensor
    """(views, tokens, channels)."""
    tokens: torch.Tensor
    """(views, tokens): the place of each in its view."""
    matrices: Array
    """(views, 2, 3), from frame to view."""


def see(encoder: Encoder, views: Sequence[View], pixels: Sequence[Array]) -> Seen:
    tokens = np.array([view.tokens for view in views])
    features = encoder(np.stack(pixels), tokens)
    matrices = np.stack([view.matrix for view in views])
    return Seen(features, torch.from_numpy(tokens).to(features.device), matrices)


def subjects_of(samples: pd.DataFrame) -> list[Subject]:
    boxes = samples[BOX].to_numpy(np.float64)
    return [Subject(*row) for row in zip(samples["sample"], samples["image"], boxes, strict=True)]


class FeatureBank:
    """One memory-mapped file per view: 8-bit features, with a scale for each channel.

    Whatever is not there is encoded on demand, and kept while the cap allows. So a lost or full
    cache costs time, and never changes a result.
    """

    def __init__(
        self,
        encoder: Encoder,
        lens: Lens,
        skeleton: Skeleton,
        images: ImageStore,
        cache: Path,
        key: str,
        cap: float,
    ) -> None:
        """`key` must change with anything that changes a view's features. `cap` is in bytes."""
        self.encoder, self.lens, self.skeleton, self.images = encoder, lens, skeleton, images
        self.key, self._cache, self._cap = key, cache, cap
        variant = f"{key} {lens} {encoder.hardware} {skeleton.mirrors}"
        self._prefix = hashlib.sha256(variant.encode()).hexdigest()[:12]
        self._record = np.dtype(
            [
                ("matrix", "<f8", (2, 3)),
                ("tokens", "<i8", lens.tokens),
                ("scale", "<f4", encoder.channels),
                ("codes", "i1", (lens.tokens, encoder.channels)),
            ],
            align=True,
        )
        cache.mkdir(parents=True, exist_ok=True)

    @property
    def capacity(self) -> int:
        """How many views fit under the cap."""
        return int(self._cap // self._record.itemsize)

    def through(self, encoder: Encoder) -> Self:
        """For a model's own encoder. If that is fine-tuned, it passes the cache by."""
        other = copy.copy(self)
        other.encoder = encoder
        return other

    def make_room(self, wanted: list[tuple[Subject, int]]) -> list[tuple[Subject, int]]:
        """For these (subject, view number) pairs. Returns those that fit and are not there yet."""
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
        needed, free = len(missing) * self._record.itemsize, shutil.disk_usage(self._cache).free
        if needed > free:
            raise self._no_room(f"{needed / 1e9:.2f} GB more are needed, and {free / 1e9:.2f} free")
        return missing

    def fill(self, missing: list[tuple[Subject, int]]) -> None:
        """Cache some of what `make_room` has returned."""
        missing = [pair for pair in missing if not self._has(*pair)]
        rendered = ahead(self._render(missing), 2 * self.encoder.hardware.batch)
        for path, record in self._encode(rendered):
            self._keep(path, record)

    def read(self, wanted: list[tuple[Subject, int]]) -> Seen:
        if self.encoder.tuned:
            _, views, pixels = zip(*self._render(wanted), strict=True)
            return see(self.encoder, views, pixels)
        records = np.empty(len(wanted), self._record)
        missing = []
        for row, pair in enumerate(wanted):
            if self._has(*pair):
                records[row] = np.memmap(self._path(*pair), self._record, mode="r")[0]
            else:
                missing.append(row)
        encoded = self._encode(self._render(wanted[row] for row in missing))
        for row, (path, record) in zip(missing, encoded, strict=True):
            records[row] = record
            if self._used + self._record.itemsize <= self._cap:
                self._keep(path, record)
                self._used += self._record.itemsize
        device, dtype = self.encoder.hardware.device, self.encoder.hardware.dtype
        scale = torch.from_numpy(records["scale"]).to(device, dtype)
        features = torch.from_numpy(records["codes"]).to(device, dtype).mul_(scale[:, None])
        tokens = torch.from_numpy(records["tokens"].copy()).to(device)
        return Seen(features, tokens, records["matrix"].copy())

    @cached_property
    def _used(self) -> int:
        total = 0
        for entry in os.scandir(self._cache):
            with suppress(FileNotFoundError):  # a worker has just renamed it
                total += entry.stat().st_size
        return total

    def _path(self, subject: Subject, view: int) -> Path:
        box = zlib.crc32(subject.box.tobytes())  # a found box can change, and the id does not
        return self._cache / f"{self._prefix}-{subject.sample}-{box:x}-{view}"

    def _has(self, subject: Subject, view: int) -> bool:
        try:
            return self._path(subject, view).stat().st_size == self._record.itemsize
        except FileNotFoundError:
            return False

    def _render(self, wanted: Iterable[tuple[Subject, int]]) -> Iterator[tuple[Path, View, Array]]:
        name, image = None, np.empty(0)
        for subject, number in wanted:
            if subject.image != name:
                name, image = subject.image, read_image(self.images / subject.image)
            numbers = range(number, number + 1)
            views = self.lens.views(subject.sample, subject.box, numbers, self.skeleton)
            pixels = render_views(image, subject.box, views, self.encoder.params.image_size)
            yield self._path(subject, number), views[0], pixels[0]

    def _encode(
        self, rendered: Iterator[tuple[Path, View, Array]]
    ) -> Iterator[tuple[Path, np.void]]:
        # Always this many, padded if need be: a kernel for another size may round differently.
        size = self.encoder.hardware.batch
        while batch := list(islice(rendered, size)):
            paths, views, pixels = zip(*batch, *batch[-1:] * (size - len(batch)), strict=True)
            features, tokens, matrices = see(self.encoder, views, pixels)
            scale = (features.abs().amax(dim=1).float() / 127).clamp(min=1e-8)
            records = np.zeros(size, self._record)
            records["matrix"], records["tokens"] = matrices, tokens.cpu().numpy()
            records["scale"] = scale.cpu().numpy()
            records["codes"] = (features / scale[:, None]).round_().char().cpu().numpy()
            yield from zip(paths, records[: len(batch)], strict=False)

    def _keep(self, path: Path, record: np.void) -> None:
        partial = path.with_name(uuid.uuid4().hex)
        try:
            partial.write_bytes(record.tobytes())
            partial.replace(path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise self._no_room(str(error.strerror)) from error

    def _no_room(self, reason: str) -> UserError:
        return UserError(
            f"{self._cache}: the feature cache does not fit on its disk ({reason}). Free some "
            "space, link the folder to another disk, or lower features.cache_gb."
        )
