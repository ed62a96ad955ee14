"""Image files, as the pixels that a viewer would display."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from posewright.data.poses import Array
from posewright.errors import UserError

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"})
MAX_PIXELS = 150_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")


def read_image(path: Path) -> Array:
    """(height, width, 3) RGB bytes, turned as EXIF says, with transparency on white."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=_FORMATS)
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            return _to_rgb(ImageOps.exif_transpose(image))
    except UnidentifiedImageError:
        raise UserError(f"{path}: not a JPEG, PNG, WebP, BMP or TIFF image.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{path}: cannot be read as an image ({error}).") from error


def _to_rgb(image: Image.Image) -> Array:
    if image.mode.startswith(("I", "F")):
        # Pillow clips deep grey images at 255, and cameras often fill only 10 or 12 of 16 bits.
        grey = np.asarray(image, dtype=np.float32).clip(min=0)
        image = Image.fromarray((grey * (255 / max(grey.max(), 1e-6))).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def find_images(folder: Path) -> list[Path]:
    """The image files at any depth under `folder`, in order, leaving out hidden ones."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
