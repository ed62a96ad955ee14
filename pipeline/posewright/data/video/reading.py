"""Decoding a video. A frame's number is the rank of its time, so no seek or damage can shift it."""

import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, dropwhile
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from posewright.data.images import MAX_PIXELS, encode_jpeg
from posewright.data.poses import Array
from posewright.errors import UserError

MAX_FRAMES = 10_000_000
# FFmpeg would also follow a playlist to other files, and to the network.
_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,asf,flv,ogg,mpegts,mpeg",
    "protocol_whitelist": "file",
}
_USUAL_RATE = 25
_SHOWN = 8


class Frame(NamedTuple):
    number: int
    raw: av.VideoFrame


class Video:
    def __init__(self, path: Path) -> None:
        """This reads through the file, but decodes only its first frame."""
        self.path, self._lock, self._converter = path, threading.Lock(), VideoReformatter()
        self.damaged: set[int] = set()
        """The frames that could not be decoded so far."""
        self._cursor: Generator[Frame] | None = None
        self._last: Frame | None = None
        with self._opened() as (container, stream):
            self._index(container, stream)
            aspect = float(stream.sample_aspect_ratio or 1)
        if not (self._keys.size and (first := next(self.decode(), None))):
            raise UserError(f"{path}: has no frame that can be decoded.")
        self._turns = round(first.raw.rotation / 90) % 4
        width, height = max(1, round(first.raw.width * aspect)), first.raw.height
        if width * height > MAX_PIXELS:
            raise UserError(f"{path}: its frames have more than {MAX_PIXELS:,} pixels.")
        self.size = (height, width) if self._turns % 2 else (width, height)
        """Width and height, as displayed."""

    def __len__(self) -> int:
        return len(self.times)

    @property
    def problems(self) -> list[str]:
        numbers = [*map(str, sorted(self.damaged)[:_SHOWN]), *["..."][: len(self.damaged) > _SHOWN]]
        said = (
            f"{self.path}: {len(self.damaged)} damaged frames were skipped: {', '.join(numbers)}."
        )
        return [said] * bool(self.damaged)

    def decode(self, first: int = 0, *, thin: bool = False) -> Generator[Frame]:
        """The frames from `first` on. With `thin`, only those that others are predicted from."""
        expected, thin = first, thin and not self._counted
        for number, raw in self._numbered(first, thin):
            if number >= expected:
                self.damaged.update([] if thin else range(expected, number))
                expected = number + 1
                if raw is None or raw.is_corrupt:
                    self.damaged.add(number)
                else:
                    yield Frame(number, raw)
        self.damaged.update([] if thin else range(expected, len(self)))

    def pixels(self, frame: Frame, longest: int | None = None, *, grey: bool = False) -> Array:
        """RGB bytes as displayed, shrunk if a side is over `longest`."""
        scale = min(1, (longest or np.inf) / max(self.size))
        width, height = (max(1, round(side * scale)) for side in self.size)
        size = (height, width) if self._turns % 2 else (width, height)
        with self._lock:
            image = self._converter.reformat(
                frame.raw, *size, "gray" if grey else "rgb24", interpolation="AREA", threads=1
            )
            return np.rot90(image.to_ndarray(), self._turns).copy()

    def frame(self, number: int) -> Frame:
        """Quick for the frames just after the last one asked for. One thread asks at a time."""
        if not 0 <= number < len(self):
            raise UserError(f"{self.path}: has the frames 0 to {len(self) - 1}, not {number}.")
        last = self._last
        if not (last and self._cursor and self._key_of(number) - 1 <= last.number <= number):
            self._cursor, last = self.decode(number), None
        while last is None or last.number < number:
            if (last := next(self._cursor, None)) is None:
                break
        self._last = last
        if last is None or last.number != number:
            raise UserError(f"{self.path}: its frame {number} is damaged.")
        return last

    def jpeg(self, number: int) -> bytes:
        return encode_jpeg(self.pixels(self.frame(number)))

    def _index(self, container: InputContainer, stream: VideoStream) -> None:
        rows = bytearray()
        for packet in _packets(container, stream):
            stamp = np.nan if packet.pts is None else packet.pts
            rows += np.array([stamp, packet.is_keyframe, packet.is_discard], float).tobytes()
            if len(rows) > 24 * MAX_FRAMES:
                raise UserError(f"{self.path}: has more than {MAX_FRAMES:,} frames.")
        table = np.frombuffer(rows).reshape(-1, 3)
        stamps, key, discard = table[np.append(table[:, 1], 1).argmax() :].T  # from a key frame on
        self._keys = stamps[key > 0]
        self._stamps = np.sort(
            stamps[~(stamps < self._keys[:1].max(initial=-np.inf)) & (discard == 0)]
        )
        # AVI gives H.264 the times of decoding, and files that were joined repeat theirs.
        reordered = container.format.name == "avi" and stream.codec_context.has_b_frames
        self._counted = bool(
            (reordered and (np.diff(stamps) > 0).all())
            or not (np.diff(self._stamps) > 0).all()
            or not (np.diff(self._keys) > 0).all()
        )
        self.times: Array = (self._stamps - self._stamps[:1]) * float(stream.time_base or 0)
        """Of each frame, in seconds from the first."""
        if self._counted:
            self.times = np.arange((discard == 0).sum()) / float(stream.guessed_rate or _USUAL_RATE)

    def _key_before(self, number: int) -> float:
        after = int(self._keys.searchsorted(self._stamps[number], "right"))
        return float(self._keys[max(0, after - 1)])

    def _key_of(self, number: int) -> int:
        """The frame that decoding has to start from."""
        return 0 if self._counted else int(self._stamps.searchsorted(self._key_before(number)))

    def _numbered(self, first: int, thin: bool) -> Iterator[tuple[int, av.VideoFrame | None]]:
        if self._counted:
            with self._opened() as (container, stream):
                usable = dropwhile(lambda p: not p.is_keyframe, _packets(container, stream))
                yield from zip(range(len(self)), _decoded(stream, usable, -np.inf), strict=False)
            return
        key = self._key_before(first) if len(self) else 0
        wanted = np.inf if thin else self._stamps[first : first + 1].max(initial=-np.inf)
        for seek in (key > self._keys[0], False):  # a seek in an MPEG stream can go too far
            with self._opened() as (container, stream):
                if seek:
                    container.seek(int(key), stream=stream)
                packets = _packets(container, stream)
                start = next((p for p in packets if p.is_keyframe and (p.pts or 0) >= key), None)
                if start is None or start.pts != key:
                    continue
                for raw in _decoded(stream, chain([start], packets), wanted):
                    number = int(self._stamps.searchsorted(raw.pts or 0)) if raw else len(self)
                    if raw and number < len(self) and self._stamps[number] == raw.pts:
                        yield number, raw
                return

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        if not self.path.is_file():
            raise UserError(f"{self.path}: no such file.")
        try:
            file = f"file:{self.path.absolute()}"
            with av.open(file, container_options=_OPTIONS) as container:
                if not isinstance(stream := container.streams.best("video"), VideoStream):
                    raise UserError(f"{self.path}: holds no pictures, so it is not a video.")
                if stream.codec_context is None:
                    raise UserError(f"{self.path}: has a codec that FFmpeg cannot decode.")
                yield container, stream
        except av.FFmpegError as error:
            raise UserError(
                f"{self.path}: not a video, or cut off before its index ({error.strerror})."
            ) from error


def open_video(path: Path) -> Video:
    """The same object for the last few files, so that frames in a row cost no seek."""
    return _video(path, path.stat().st_ctime_ns if path.is_file() else 0)


@lru_cache(maxsize=3)
def _video(path: Path, _changed: int) -> Video:
    return Video(path)


def _packets(container: InputContainer, stream: VideoStream) -> Iterator[av.Packet[VideoStream]]:
    return (packet for packet in container.demux(stream) if packet.size)


def _decoded(
    stream: VideoStream, packets: Iterator[av.Packet[VideoStream]], wanted: float
) -> Iterator[av.VideoFrame | None]:
    """None for each packet that is refused. Before the `wanted` time, only what others need."""
    decoder = stream.codec_context
    decoder.thread_type = "FRAME"  # with a thread for each slice, H.264 overlooks damage
    for packet in chain(packets, [None]):
        decoder.skip_frame = "NONREF" if packet and (packet.pts or 0) < wanted else "DEFAULT"
        try:
            yield from decoder.decode(packet)
        except av.FFmpegError:
            yield None
