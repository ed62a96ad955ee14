"""SLEAP's `.slp` and `.pkg.slp`, through sleap-io."""

import tempfile
from collections import defaultdict
from contextlib import chdir
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from posewright.data.dataset import Dataset, Instance, Picture
from posewright.data.formats.export import Export, Page
from posewright.data.formats.locator import Locator
from posewright.data.images import SUFFIXES, encode_png
from posewright.data.poses import known
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError

MAX_TABLE_BYTES = 1_000_000_000
_VIDEOS = frozenset({".mp4", ".avi", ".mov", ".mkv", ".mj2"})
_MARK = "posewright"


def read(file: Path, root: Path) -> Dataset:
    import sleap_io

    try:
        _check(file)
        labels = sleap_io.load_slp(str(file), open_videos=False)  # they could be anywhere
    except UserError:
        raise
    except Exception as error:  # h5py and sleap-io raise many kinds
        raise UserError(f"{file}: cut off, damaged or not a SLEAP file ({error}).") from error
    ours = _MARK in labels.provenance
    frames = [(f, f.instances if ours else f.user_instances) for f in labels.labeled_frames]
    used = {id(one.skeleton): one.skeleton for _, instances in frames for one in instances}
    if not used:
        raise UserError(f"{file}: has no user labels. SLEAP's predictions are not read.")
    kinds = {key: _skeleton(file, own) for key, own in used.items()}
    skeleton = Skeleton.combined(file, list(kinds.values()))
    locators = Locator(file, root, _VIDEOS), Locator(file, root)
    videos = {id(v): _Video(v, number, file, locators) for number, v in enumerate(labels.videos)}
    pictures = [
        videos[id(frame.video)].picture(
            int(frame.frame_idx),
            tuple(Instance(skeleton.take(one.numpy(), kinds[id(one.skeleton)])) for one in found),
        )
        for frame, found in frames
        if found
    ]
    guesses = sum(len(frame.instances) - len(found) for frame, found in frames)
    problems = [f"{file}: passed over {guesses} predicted instances."] * bool(guesses)
    return Dataset("sleap", root, pictures, skeleton, problems=problems)


def _check(file: Path) -> None:
    """HDF5 can refer to any other file, and a small table can unpack to any size."""
    import h5py

    def fault(name: str, link: object) -> str | None:
        item: Any = content[name] if isinstance(link, h5py.HardLink) else None
        table = isinstance(item, h5py.Dataset)
        if item is None or (table and (item.external or item.is_virtual)):
            return f"its {name} refers to data outside it"
        frames = max(len(item), 1) if table and name.endswith("/video") else 1
        if table and item.nbytes / frames > MAX_TABLE_BYTES:
            return f"its {name} unpacks to over {MAX_TABLE_BYTES // 10**6} MB"
        return None

    with h5py.File(file, "r") as content:
        if found := content.visititems_links(fault):
            raise UserError(f"{file}: {found}.")


def _skeleton(file: Path, own: Any) -> Skeleton:
    pairs = [tuple(sorted(pair)) for pair in own.symmetry_names]
    return Skeleton.named(file, own.node_names, own.edge_names, pairs)


class _Video:
    """What SLEAP calls one: frames within the file, a video file, or a list of images."""

    def __init__(
        self, video: Any, number: int, file: Path, locators: tuple[Locator, Locator]
    ) -> None:
        self._dataset = video.backend_metadata.get("dataset")
        self._file = file
        self._opened: Any = None
        self._embedded = video.backend_metadata.get("filename") == "."
        source = video.source_video if self._embedded else video
        named = f"{file.stem} video {number}" if source is None else source.filename
        self._names = [str(name) for name in named] if isinstance(named, list) else [str(named)]
        self._stills = _last(self._names[0]).suffix.lower() in SUFFIXES
        self._locator = locators[self._stills]
        self._cropped = "crop" in video.backend_metadata

    def picture(self, frame: int, instances: tuple[Instance, ...]) -> Picture:
        if self._cropped or (self._stills and frame >= len(self._names)):
            fault = "a virtual crop, or a frame that the file does not list, cannot be read"
            return Picture(f"{self._names[0]} frame {frame}", None, instances, fault=fault)
        if self._stills and not self._embedded:
            return self._locator.picture(self._names[frame], instances=instances)
        path = self._file if self._embedded else self._locator.find(self._names[0])
        extract = partial(self._frame, path, frame) if path else None
        if self._stills:
            return Picture(
                self._names[frame].replace("\\", "/").lstrip("/"), path, instances, extract=extract
            )
        video = _last(self._names[0])
        folder = _last(self._names[0], 2).parent.name
        name = f"{folder}/{video.name}/frame_{frame:06}.png".lstrip("/")
        return Picture(
            name,
            path,
            instances,
            video=f"{folder}/{video.stem}".lstrip("/"),
            frame=frame,
            extract=extract,
        )

    def _frame(self, path: Path, frame: int) -> bytes:
        import sleap_io

        try:
            if self._opened is None:
                dataset = self._dataset if self._embedded else None
                self._opened = sleap_io.Video.from_filename(str(path), dataset, grayscale=False)
            pixels = self._opened[frame]
            return encode_png(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
        except Exception as error:
            raise UserError(f"{path}: its frame {frame} cannot be read ({error}).") from error


def _last(name: str, parts: int = 1) -> PurePosixPath:
    return PurePosixPath(*name.replace("\\", "/").split("/")[-parts:])


def write(export: Export, file: Path) -> None:
    """A package with its images inside. A pseudo-label is a predicted instance, with scores."""
    import sleap_io

    own = export.skeleton
    skeleton = sleap_io.Skeleton(list(own.joints), list(own.edges), list(own.pairs))
    by_size: dict[tuple[int, int], list[Page]] = defaultdict(list)
    for page in export.pages:
        by_size[page.width, page.height].append(page)  # SLEAP takes a video to have one size
    frames = []
    file = file.absolute()
    # The images' paths are recorded as they are given, so give them from within the folder.
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch, chdir(scratch):
        for pages in by_size.values():
            names = [export.place(page, Path(), "images") for page in pages]
            video = sleap_io.Video.from_filename(names, grayscale=False)
            for number, page in enumerate(pages):
                instances = [
                    sleap_io.Instance.from_numpy(label.pose, skeleton)
                    if label.probability is None
                    else sleap_io.PredictedInstance.from_numpy(
                        label.pose,
                        skeleton,
                        label.probability,
                        float(np.mean(label.probability[known(label.pose)])),
                    )
                    for label in page.labels
                ]
                frames.append(sleap_io.LabeledFrame(video, number, instances))
        labels = sleap_io.Labels(
            frames, provenance={_MARK: "predicted instances are pseudo-labels"}
        )
        sleap_io.save_slp(
            labels, str(file), embed=[(f.video, f.frame_idx) for f in frames], verbose=False
        )
