"""The best frame of each hold in a video, and the files that show them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from posewright.data.formats.export import safe_name
from posewright.data.images import encode_jpeg
from posewright.data.poses import Array
from posewright.data.video.holds import Hold
from posewright.data.video.reading import Video
from posewright.errors import UserError
from posewright.evaluation.sheets import captioned, timeline
from posewright.models.classifier import Classifier
from posewright.params import HighlightParams
from posewright.selection.highlights import find_holds
from posewright.steps.watching import Watch, watch_video
from posewright.store.files import read_json, replacing
from posewright.streams import ahead

LIST, SHEET, TIMELINE = "highlights.json", "sheet.jpg", "timeline.png"
_ON_SHEET, _TILE = 200, 320


@dataclass(frozen=True)
class Highlight:
    hold: Hold
    second: float
    confidence: float

    @property
    def pose(self) -> str:
        return self.hold.pose

    @property
    def frame(self) -> int:
        return self.hold.best

    @property
    def file(self) -> str:
        return f"{self.frame:06}-{safe_name(self.pose)}.jpg"

    def as_json(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("pose", "frame", "second", "confidence")}
        return facts | self.hold.model_dump(exclude={"pose", "best"}) | {"file": self.file}


@dataclass(frozen=True)
class Highlights:
    out: str
    highlights: list[Highlight]
    problems: list[str]


def find_highlights(
    video: Video, classifier: Classifier, params: HighlightParams, watch: Watch | None = None
) -> list[Highlight]:
    card = classifier.card
    found = find_holds(
        *watch_video(video, classifier, watch),
        card.actions,
        card.familiar(params.strictness),
        params.min_seconds,
    )
    return [
        Highlight(hold, round(float(video.times[hold.best]), 2), round(confidence, 2))
        for hold, confidence in found
    ]


def highlight_files(video: Video, name: str, found: list[Highlight]) -> Iterator[tuple[str, bytes]]:
    """The list first, so that whatever a kill leaves behind is in it."""
    listed = {"version": 1, "video": name, "highlights": [each.as_json() for each in found]}
    yield LIST, json.dumps(listed, indent=1).encode() + b"\n"
    tiles: list[Array] = []
    frames = ahead((video.frame(each.frame) for each in found), 2)
    for each, frame in zip(found, frames, strict=True):
        tiles += [video.pixels(frame, _TILE)] if len(tiles) < _ON_SHEET else []
        yield each.file, encode_jpeg(video.pixels(frame))
    if found:
        captions = [f"{each.pose}\nframe {each.frame}, {each.second:.1f} s" for each in found]
        yield SHEET, captioned(tiles, captions[:_ON_SHEET], _TILE, 4)
    yield TIMELINE, timeline([each.hold for each in found], video.times)


def replaceable(folder: Path) -> list[Path]:
    """What an earlier search wrote there. A file of anyone else's is never replaced."""
    files = {file.name: file for file in folder.iterdir()} if folder.exists() else {}
    try:
        own = {
            LIST,
            SHEET,
            TIMELINE,
            *(row["file"] for row in read_json(folder / LIST)["highlights"]),
        }
    except OSError, ValueError, KeyError, TypeError:
        own = set()
    if taken := sorted(files.keys() & {LIST, SHEET, TIMELINE} - own):
        raise UserError(f"{folder / taken[0]}: is not from `highlights`. Name another folder.")
    return [files[name] for name in sorted(own & files.keys())]


def write_highlights(
    folder: Path, earlier: list[Path], video: Video, name: str, found: list[Highlight]
) -> Highlights:
    for file in earlier:
        file.unlink(missing_ok=True)
    for entry, content in highlight_files(video, name, found):
        with replacing(folder / entry) as partial:
            partial.write_bytes(content)
    return Highlights(str(folder), found, video.problems)
