"""Highlights of the seven yoga clips, and their speed on ten minutes of 720p.

    python benchmarks/highlights.py DATA PROJECT    # a project with yoga10's classifier

The long video is the clips in a row, again and again, so that it has about as many holds a minute.
"""

import argparse
import tempfile
from fractions import Fraction
from pathlib import Path

import av
import pandas as pd
from PIL import Image, ImageOps
from running import HERE, posewright, save

from posewright import Project
from posewright.data.video.reading import Video

SIZE, RATE = (1280, 720), 30


def accuracy(clips, project, scratch):
    spans, known = pd.read_csv(clips / "holds.csv"), project.classifier_card()["actions"]
    found, right, wrong = {}, [], 0
    for clip, own in spans.groupby("video"):
        rows = project.highlights(clips / clip, scratch / clip).highlights
        found[clip] = [f"{row.pose} {row.frame}" for row in rows]
        for span in own.itertuples():
            inside = [row.pose for row in rows if span.start_frame <= row.frame <= span.end_frame]
            right += [inside.count(span.pose)] * (span.pose in known)
            wrong += len(inside) - inside.count(span.pose)
    return {
        "holds of known poses": len(right),
        "with a right highlight": sum(map(bool, right)),
        "with more than one": sum(count > 1 for count in right),
        "inside a span of another name": wrong,
        "highlights": found,
    }


def joined(clips, file):
    with av.open(file, "w") as container:
        stream = container.add_stream("libx264", RATE, options={"preset": "veryfast"})
        stream.width, stream.height = SIZE
        for video in map(Video, sorted(clips.glob("*.mp4"))):
            for frame in video.decode():
                image = ImageOps.pad(Image.fromarray(video.pixels(frame)), SIZE, Image.BILINEAR)
                container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())


def looped(source, file, seconds):
    with av.open(file, "w") as container:
        stream, start = None, Fraction(0)
        while True:
            with av.open(source) as part:
                own = part.streams.video[0]
                stream = stream or container.add_stream_from_template(own)
                for packet in (packet for packet in part.demux(own) if packet.size):
                    shift = int(start / own.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    if packet.dts * own.time_base >= seconds:
                        return file
                    packet.stream = stream
                    container.mux(packet)
                start += Fraction(own.frames, RATE)


def speed(clips, project, scratch, work):
    if not (source := work / "clips-720p.mp4").exists():
        joined(clips, scratch / source.name)
        work.mkdir(parents=True, exist_ok=True)
        source.write_bytes((scratch / source.name).read_bytes())
    costs = {}
    for minutes in (1, 10):
        video = looped(source, scratch / f"{minutes}.mp4", 60 * minutes)
        found, cost = posewright("-C", project.root, "highlights", video, "--out", scratch / "out")
        costs[f"{minutes} min"] = cost | {"highlights": len(found["highlights"])}
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("project", type=Project.open)
    parser.add_argument("--work", type=Path, default=HERE / "work")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        given = args.data / "videos" / "yoga", args.project, Path(scratch)
        results = accuracy(*given) | speed(*given, args.work)
    save(results, HERE / "results" / "highlights.json")


if __name__ == "__main__":
    main()
