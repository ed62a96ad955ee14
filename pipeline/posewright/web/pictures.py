"""Images as a browser gets them: turned as they are displayed, and no larger than it needs."""

import io

from PIL import Image

from posewright.data.poses import Array

_BEYOND = (24, 27, 33)  # the pages' colour behind an image


def cut_out(pixels: Array, left: int, top: int, side: int, size: int) -> bytes:
    """A square, which may reach beyond the image, as a JPEG of at most `size` pixels a side."""
    image, size = Image.fromarray(pixels), min(size, side)
    near = max(left, 0), max(top, 0)
    far = min(left + side, image.width), min(top + side, image.height)
    (x, y), (right, bottom) = (
        (round((across - left) * size / side), round((down - top) * size / side))
        for across, down in (near, far)
    )
    square, file = Image.new("RGB", (size, size), _BEYOND), io.BytesIO()
    if right > x and bottom > y:
        square.paste(
            image.resize((right - x, bottom - y), box=(*near, *far), reducing_gap=2), (x, y)
        )
    square.save(file, "JPEG", quality=90)
    return file.getvalue()
