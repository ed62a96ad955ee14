"""Image files, as the pixels that a viewer would display."""

import io
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from posewright.data.poses import Array
from posewright.errors import UserError

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"})
MAX_PIXELS = 150_000_000
MAX_BYTES = 1_000_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")


class ImageStore:
    """Folders of images that are named by their hash. `store / image` is the file."""

    def __init__(self, *folders: Path) -> None:
        self.folders = folders

    def __truediv__(self, image: str) -> Path:
        files = [folder / image for folder in self.folders]
        return next(filter(Path.exists, files), files[0])


def read_content(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise UserError(f"{path}: larger than the limit of {limit // 10**6} MB.")
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from error


def read_image(path: Path) -> Array:
    """(height, width, 3) RGB bytes, turned as EXIF says, with transparency on white."""
    return decode_image(read_content(path), path)


def decode_image(content: bytes, where: object) -> Array:
    with _opened(io.BytesIO(content), where) as image:
        return _to_rgb(ImageOps.exif_transpose(image), content)


def read_header(path: Path) -> tuple[tuple[int, int], int]:
    """The width and height as displayed, and the EXIF orientation, from 1 to 8."""
    with _opened(path, path) as image:
        # For a PNG without the tag, `getexif` would decode all pixels to look behind them.
        tagged = image.format != "PNG" or "exif" in image.info
        orientation = image.getexif().get(ExifTags.Base.Orientation) if tagged else 1
        # Pillow gives a TIFF's size as displayed already.
        turned = orientation in (5, 6, 7, 8) and image.format != "TIFF"
        size = (image.height, image.width) if turned else image.size
        return size, int(orientation or 1) if orientation in range(1, 9) else 1


def encode_png(pixels: Array) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def encode_jpeg(pixels: Array, quality: int = 95) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return file.getvalue()


def portable(path: Path) -> tuple[bytes, str]:
    """The image as a file that every program shows alike, and that file's suffix."""
    with _opened(path, path) as image:
        suffix = {"JPEG": ".jpg", "PNG": ".png"}.get(image.format or "")
        if suffix and image.mode in ("RGB", "L") and read_header(path)[1] == 1:
            return read_content(path), suffix
    return encode_png(read_image(path)), ".png"


@contextmanager
def _opened(file: Path | io.BytesIO, where: object) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(file, formats=_FORMATS)
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except UnidentifiedImageError:
        raise UserError(f"{where}: not a JPEG, PNG, WebP, BMP or TIFF image.") from None
    except Image.DecompressionBombError:
        raise UserError(f"{where}: has more than {MAX_PIXELS:,} pixels.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise UserError(f"{where}: cannot be read as an image ({error}).") from error


def _to_rgb(image: Image.Image, content: bytes) -> Array:
    if image.mode.startswith(("I", "F")):
        # Pillow clips deep grey images at 255, and cameras often fill only 10 or 12 of 16 bits.
        return np.repeat(_stretched(np.asarray(image))[..., None], 3, axis=-1)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    pixels = np.asarray(image.convert("RGB"))
    if pixels.max() < 64 and not content.startswith(b"\xff\xd8"):
        import cv2

        # Of deep colour Pillow keeps the high bytes, in which such a camera leaves next to nothing.
        deep = cv2.imdecode(
            np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
        )
        if deep is not None and deep.dtype == np.uint16 and deep.shape == pixels.shape:
            return _stretched(deep[..., ::-1])
    return pixels


def _stretched(deep: Array) -> Array:
    values = np.nan_to_num(deep.astype(np.float32), posinf=0).clip(min=0)
    return np.asarray((values * (255 / max(float(values.max()), 1e-6))).round(), np.uint8)


def find_files(folder: Path, suffixes: Collection[str] = SUFFIXES, depth: int = 99) -> list[Path]:
    """The files up to `depth` folders below `folder`, in order, leaving out hidden ones."""
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        real = here.resolve()
        # A link to a folder above would bring in all that lies beside the data.
        if real in seen or real in folder.resolve().parents:
            folders.clear()
            continue
        seen.add(real)
        deeper = len(here.parts) - len(folder.parts) < depth
        folders[:] = sorted(name for name in folders if deeper and not name.startswith("."))
        paths = (here / name for name in files if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in suffixes and path.is_file()]
    return sorted(found)
