"""The leak guard: which copies it finds, which distinct images it takes out, and how it scales.

    python benchmarks/guard.py DATA

Each altered copy is cropped by up to 10% a side, scaled by 0.5 to 1.5, mirrored half the time, and
saved as a JPEG of quality 30 to 95. Parameters were not chosen on the backgrounds.
"""

import sys
import time
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
from running import HERE, save

from posewright.data.copies import find_copies, thumbnail
from posewright.data.images import find_files, read_image

# The folder, and how many of its first images are held out.
SETS = {
    "lsp/images": 1000,
    "lspet/images": 1000,
    "yoga10": 108,
    "formats/deeplabcut": 45,
    "backgrounds": 150,
}
COPIES = 500


def altered(image, rng):
    height, width = image.shape[:2]
    top, bottom, left, right = (rng.uniform(0, 0.1, 4) * [height, height, width, width]).astype(int)
    image = image[top : height - bottom, left : width - right][:, :: rng.choice([1, -1])]
    scale, quality = rng.uniform(0.5, 1.5), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 96))]
    image = cv2.resize(image, None, fx=scale, fy=scale)
    return cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR)


def accuracy(files, held, rng):
    small = np.stack([thumbnail(read_image(file)) for file in files])
    pairs = find_copies(small[:held], small[held:])
    named = [[f"{files[n].parent.name}/{files[n].name}" for n in (a, held + b)] for a, b in pairs]
    chosen = rng.integers(held, size=COPIES)
    found = find_copies(
        small[:held], (thumbnail(altered(read_image(files[n]), rng)) for n in chosen)
    )
    share = 100 * sum(int(chosen[b] == a) for a, b in found) / COPIES
    return {"others": len(files) - held, "called copies": named, "altered copies found (%)": share}


def cost(photos, count, rng):
    """On random parts of photos, a tenth of them held out."""
    small = np.empty((count, 64, 64), np.uint8)
    for number in range(count):
        photo = photos[rng.integers(len(photos))]
        top, left = rng.integers(0, 96, 2)
        small[number] = thumbnail(
            np.rot90(photo[top : top + 64, left : left + 64], rng.integers(4)).copy()
        )
    tracemalloc.start()
    next(find_copies(small[: count // 10], small[:1]), None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    started = time.monotonic()
    list(find_copies(small[: count // 10], small[count // 10 :]))
    return {"seconds": round(time.monotonic() - started, 1), "index (MB)": round(peak / 1e6)}


def main():
    data, rng = Path(sys.argv[1]), np.random.default_rng(1)
    results = {name: accuracy(find_files(data / name), held, rng) for name, held in SETS.items()}
    photos = [
        cv2.resize(read_image(file), (160, 160)) for file in find_files(data / "lspet/images")
    ]
    results["images"] = {count: cost(photos, count, rng) for count in (8000, 32000, 128000)}
    save(results, HERE / "results" / "guard.json")


if __name__ == "__main__":
    main()
