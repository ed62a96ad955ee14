"""What it costs to find the subject: LSP extended with no boxes, against true boxes.

    python benchmarks/scenes.py DATA MODEL

DATA holds `lspet` and `backgrounds`, and MODEL is the one that `default` promotes on LSP. A
true box is the bounds of the visible joints, plus 15% a side. Parameters were chosen on
`--range 1-600`.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from running import HERE, paired_difference, posewright, save

from posewright.data.boxes import bounds, padded
from posewright.data.formats import read_dataset


def write_true_boxes(lspet, span, folder):
    """A COCO file of boxes alone, with a link to the images."""
    (folder / "images").symlink_to((lspet / "images").resolve())
    pictures = read_dataset(lspet, span=span).pictures
    boxes = padded(bounds(np.stack([picture.instances[0].pose for picture in pictures])), 0.15)
    content = {
        "images": [{"id": n, "file_name": picture.name} for n, picture in enumerate(pictures)],
        "annotations": [
            {"image_id": n, "bbox": [*box[:2], *(box[2:] - box[:2])]} for n, box in enumerate(boxes)
        ],
    }
    (folder / "boxes.json").write_text(json.dumps(content))
    return folder / "boxes.json"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--range", default="2001-3000")
    parser.add_argument("--results", type=Path, default=HERE / "results" / "scenes.json")
    args = parser.parse_args()
    lspet, results = args.data / "lspet", {}
    with tempfile.TemporaryDirectory() as scratch:
        inputs = {
            "true boxes": [write_true_boxes(lspet, args.range, Path(scratch))],
            "no boxes": [lspet, "--range", args.range],
            "backgrounds": [args.data / "backgrounds"],
        }
        files = {name: Path(scratch, f"{name}.csv") for name in inputs}
        for name, source in inputs.items():
            report, _ = posewright("predict", *source, "--model", args.model, "--out", files[name])
            results[name] = {key: report[key] for key in ("images", "poses", "without_pose")}
            if name != "backgrounds":
                score = posewright("evaluate", "--truth", lspet, "--predictions", files[name])[0]
                results[name] |= {"pck": round(score["pck"], 2), "left_out": score["left_out"]}
        results["loss"] = paired_difference(lspet, files["true boxes"], files["no boxes"])
    save(results, args.results)


if __name__ == "__main__":
    main()
