"""Writing a video that any player shows."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from posewright.data.poses import Array

_TICKS = 90_000  # in a second


def write_video(file: Path, size: tuple[int, int], frames: Iterable[tuple[float, Array]]) -> None:
    """H.264 in MP4, from each frame's second and RGB bytes. An odd side grows by one pixel."""
    with av.open(f"file:{file.absolute()}", "w", "mp4", {"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", options={"preset": "veryfast", "crf": "20"})
        encoder, last = stream.codec_context, -1
        encoder.width, encoder.height = (side + side % 2 for side in size)
        encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, _TICKS)
        for second, pixels in frames:
            even = np.pad(pixels, [(0, size[1] % 2), (0, size[0] % 2), (0, 0)], "edge")
            frame = av.VideoFrame.from_ndarray(even, "rgb24")
            last = max(last + 1, round(second * _TICKS))
            frame.pts, frame.time_base = last, encoder.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
