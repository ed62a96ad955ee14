"""What every kind of model does: from a stream of images to their poses. It needs no PyTorch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ValidationError

from posewright.data.images import read_image
from posewright.data.poses import Array, Poses
from posewright.data.skeleton import Skeleton
from posewright.errors import UserError
from posewright.models.folder import CARD
from posewright.models.found import Found
from posewright.models.views import View
from posewright.params import ComputeParams
from posewright.streams import mapped

ImageLike = str | PathLike[str] | Array
Scene = tuple[Callable[[], Array | None], Found | None]
"""What gives an image's pixels, or None if it cannot be read; and its subjects, if known."""

_IMAGES_AHEAD = 4
_NO_MORE = np.nan


class BaseCard(BaseModel):
    """What `model.json` says of every kind of model."""

    kind: str
    hash: str = ""
    """Of the trained weights, the finder and the skeleton. It is the model's name."""
    training_set: str
    """Hash of the samples and poses in `training_set.parquet`."""
    seed: int
    skeleton: Skeleton
    validation_pck: float | None = None
    usual_confidence: float = 0
    """The median, over the validation samples, of a pose's mean confidence."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / CARD).read_bytes())
        except OSError as error:
            raise UserError(f"{folder}: not a whole model folder ({error}).") from error
        except ValidationError as error:
            raise UserError(f"{folder / CARD}: damaged, or from another Posewright.") from error

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")

    def is_subject(self, confidence: Array, doubt: Array) -> Array:
        """(poses,) from each joint's confidence, and the finder's doubt."""
        return np.asarray(confidence.mean(axis=-1) >= doubt * self.usual_confidence)


class Crop(NamedTuple):
    """One subject, ready for the network."""

    box: Array
    doubt: float
    views: list[View]
    pixels: Array
    image: Array | None = None
    """Where the model may want a closer look."""


class Subjects(NamedTuple):
    """Every subject of every image, in order, with each image's main subject first."""

    image: Array
    """(subjects,) the position of each one's image."""
    boxes: Array
    poses: Poses
    confidence: Array

    @classmethod
    def gather(cls, images: Iterable[Array], joints: int) -> tuple[Self, int]:
        """From what `Model.stream` gives. The number of images comes with them."""
        # One buffer: a small array kept for each image would pin megabytes of freed heap.
        found, counts = bytearray(), []
        for rows in images:
            found += rows.tobytes()
            counts.append(len(rows))
        table = np.frombuffer(found, np.float64).reshape(-1, 4 + 3 * joints)
        values, image = table[:, 4:].reshape(-1, joints, 3), np.arange(len(counts)).repeat(counts)
        return cls(image, table[:, :4], values[..., :2], values[..., 2]), len(counts)


class Prediction(NamedTuple):
    poses: Poses
    """Of each image's main subject; NaN where there is none."""
    confidence: Array
    """(images, joints): the share of each joint's heatmap near its position, from 0 to 1."""
    subjects: Subjects


class Model(ABC):
    card: BaseCard

    @property
    def skeleton(self) -> Skeleton:
        return self.card.skeleton

    @staticmethod
    def load(folder: str | PathLike[str], compute: ComputeParams | None = None) -> Model:
        """Of any kind."""
        folder, compute = Path(folder), compute or ComputeParams()
        if BaseCard.read(folder).kind == "student":
            from posewright.models.student import Student

            return Student.read(folder, compute)
        from posewright.models.model import HeatmapModel

        return HeatmapModel.alone(folder, compute)

    def predict(
        self, images: Iterable[ImageLike], boxes: Iterable[ArrayLike | None] | None = None
    ) -> Prediction:
        """The poses in `images`, each a path or (height, width, 3) RGB bytes.

        `boxes` may give, for each image, its subjects' left, top, right and bottom. Where it
        gives None, the subjects are found.
        """
        if isinstance(images, str | PathLike) or (
            isinstance(images, np.ndarray) and images.ndim < 4
        ):
            raise UserError("predict takes a list of images. For one, pass [image].")
        given = repeat(None) if boxes is None else chain(boxes, repeat(_NO_MORE))
        scenes = (
            (
                # Copied, since a camera's loop may fill the same array with its next frame.
                partial(as_pixels, image.copy() if isinstance(image, np.ndarray) else image),
                None if own is None else Found.given(own),
            )
            for image, own in zip(images, given, strict=False)
        )
        joints = len(self.skeleton.joints)
        subjects, count = Subjects.gather(self.stream(scenes), joints)
        main = np.full((count, joints, 3), np.nan)
        posed, first = np.unique(subjects.image, return_index=True)
        main[posed] = np.dstack([subjects.poses[first], subjects.confidence[first]])
        return Prediction(main[..., :2], main[..., 2], subjects)

    def stream(self, scenes: Iterable[Scene]) -> Iterator[Array]:
        """For each scene a row per subject: its box, and each joint's x, y and confidence.

        A thread decodes and crops the next images while the network runs.
        """

        def prepare(scene: Scene) -> Array | list[Crop]:
            image, found = scene[0](), scene[1]
            if image is None:
                return []
            return image if found is None and self.searches else self._crops(image, found)

        waiting: list[list[Crop]] = []
        for ready in mapped(prepare, scenes, _IMAGES_AHEAD):
            waiting.append(ready if isinstance(ready, list) else self._crops(ready, None))
            if max(len(waiting), sum(map(len, waiting))) >= self.batch:
                yield from self._rows(waiting)
                waiting = []
        yield from self._rows(waiting)

    @property
    @abstractmethod
    def batch(self) -> int:
        """Subjects at once."""

    @property
    @abstractmethod
    def searches(self) -> bool:
        """Whether `find` runs a network, which would take the threads of the one that poses."""

    @abstractmethod
    def find(self, image: Array) -> Found: ...

    @abstractmethod
    def crop(self, image: Array, box: Array, doubt: float) -> Crop: ...

    @abstractmethod
    def pose(self, crops: list[Crop]) -> tuple[Array, Array]:
        """(crops, 4) boxes, and (crops, joints, 3) x, y and confidence."""

    def _crops(self, image: Array, found: Found | None) -> list[Crop]:
        return [self.crop(image, *one) for one in zip(*(found or self.find(image)), strict=True)]

    def _rows(self, images: list[list[Crop]]) -> Iterator[Array]:
        crops, rows = chain(*images), [np.empty((0, 5 + 3 * len(self.skeleton.joints)))]
        while batch := list(islice(crops, 2 * self.batch)):
            boxes, values = self.pose(batch)
            kept = self.card.is_subject(values[..., 2], np.array([crop.doubt for crop in batch]))
            rows.append(np.column_stack([kept, boxes, values.reshape(len(batch), -1)]))
        for own in np.split(np.concatenate(rows), np.cumsum([*map(len, images)], dtype=int))[:-1]:
            yield own[own[:, 0] > 0, 1:]


def as_pixels(image: ImageLike) -> Array:
    if isinstance(image, str | PathLike):
        return read_image(Path(image))
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise UserError(
            f"An image array must be (height, width, 3) uint8 RGB, not {image.shape} {image.dtype}."
        )
    return image
