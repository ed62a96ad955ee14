"""Finding copies of an image: resized, recompressed, mirrored or cropped a little.

A k-d tree over coarse descriptors names a few suspects for each image, so no image is compared
with all others. A suspect is a copy if the two agree *everywhere* once they are aligned:
frames from a fixed camera agree on average too, but not where the subject has moved.
"""

from collections.abc import Iterable, Iterator
from itertools import product

import cv2
import numpy as np
from scipy.spatial import KDTree

from posewright.data.poses import Array

THUMBNAIL = 64
_MIDDLE = (0.15, 0.85)
"""An image is described by this part of each side, which a small crop leaves."""
_SPANS = list(product((0.08, 0.15, 0.22), (0.78, 0.85, 0.92)))
"""Where that part of a copy may lie along each side of the original."""
_FREQUENCIES, _WHOLE_FREQUENCIES = 5, 8
_NEAR = 0.45  # between descriptors of length 1
_NEIGHBOURS, _SUSPECTS = 24, 3
_SAME_PLACE, _PROMISING, _SAME_SCENE = 0.5, 0.87, 0.9  # correlations
_HALVED = np.array([1, 1, 0.5], np.float32)
_NOISE = 4.0  # grey levels
_SLIP = 0.5  # thumbnail pixels by which an edge may be off
_MAX_DIFFERENCE = 1.5  # in units of the two above
_MAX_IN_BURST, _AGREED, _FIXED, _STILL = 4.0, 0.75, 0.25, 0.14  # the same
_MIN_SHARED, _SAME_DETAIL = 0.4, 0.5  # shares of the image


def thumbnail(image: Array) -> Array:
    """(THUMBNAIL, THUMBNAIL) grey bytes, whatever the image's proportions."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)


def find_copies(originals: Array, others: Iterable[Array]) -> Iterator[tuple[int, int]]:
    """(position in `originals`, position in `others`) of each copy. Both hold thumbnails."""
    index = _Index(originals)
    for position, image in enumerate(others):
        found = index.matches(image) | index.matches(np.ascontiguousarray(image[:, ::-1]))
        yield from ((number, position) for number in sorted(found))


class _Index:
    def __init__(self, originals: Array) -> None:
        self._originals = originals
        self._middle = _cosines([_MIDDLE], _FREQUENCIES, taper=True)
        self._whole = _cosines([(0, 1)], _WHOLE_FREQUENCIES, taper=False)
        self._windows, self._wholes = (
            KDTree(np.concatenate([_describe(original, cosines) for original in originals]))
            for cosines in (_cosines(_SPANS, _FREQUENCIES, taper=True), self._whole)
        )

    def matches(self, image: Array) -> set[int]:
        windows: dict[int, int] = {}
        for row in _nearest(self._windows, _describe(image, self._middle), _NEIGHBOURS):
            windows.setdefault(*divmod(row, len(_SPANS) ** 2))
        waiting = [(number, _first_guess(window)) for number, window in windows.items()][:_SUSPECTS]
        tried: dict[int, bool] = {}
        while waiting:
            number, guess = waiting.pop(0)
            if number in tried:
                continue
            original = self._originals[number]
            correlation, warp = _align(image, original, guess)
            tried[number] = correlation > _SAME_SCENE and _is_copy(image, original, warp)
            if len(tried) == 1 and correlation > _SAME_PLACE:
                # A fixed camera's frames differ less than a crop does, and maybe only at the edge.
                for seen in (image, _laid_over(image, original, warp)):
                    alike = _nearest(self._wholes, _describe(seen, self._whole), _SUSPECTS)
                    waiting += [(other, warp) for other in alike]
        return {number for number, copied in tried.items() if copied}


def _nearest(tree: KDTree, descriptor: Array, count: int) -> list[int]:
    distances, rows = tree.query(descriptor[0], count, eps=2, distance_upper_bound=1.5 * _NEAR)
    return [int(row) for row in rows[distances < _NEAR]]


def _cosines(spans: list[tuple[float, float]], frequencies: int, *, taper: bool) -> Array:
    """(spans, frequencies, THUMBNAIL): a cosine transform of each span of a side."""
    start, end = np.array(spans).T[:, :, None, None]
    along = ((np.arange(8 * THUMBNAIL) + 0.5) / (8 * THUMBNAIL) - start) / (end - start)
    waves = np.cos(np.pi * np.arange(frequencies)[:, None] * along)
    if taper:
        waves *= np.sqrt(np.sin(np.pi * along.clip(0, 1)))
    return np.asarray(waves.reshape(*waves.shape[:2], THUMBNAIL, 8).mean(axis=-1))


def _describe(image: Array, cosines: Array) -> Array:
    """(spans², frequencies² - 1), free of brightness and contrast, for each window of `image`."""
    spectra = (cosines @ (image - image.mean()))[:, None] @ cosines.transpose(0, 2, 1)
    spectra *= np.sqrt(np.add.outer(*2 * [np.arange(cosines.shape[1])]))  # or the lowest would rule
    vectors = spectra.reshape(len(cosines) ** 2, -1)[:, 1:]
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6))


def _first_guess(window: int) -> Array:
    """(2, 3), from a copy's pixels to the original's, if its middle is this window."""
    down, across = divmod(window, len(_SPANS))
    spans = np.array([_SPANS[across], _SPANS[down]])
    scale = np.diff(spans)[:, 0] / (_MIDDLE[1] - _MIDDLE[0])
    shift = (spans[:, 0] - scale * _MIDDLE[0]) * THUMBNAIL + (scale - 1) / 2
    return np.column_stack([np.diag(scale), shift]).astype(np.float32)


def _align(image: Array, original: Array, guess: Array) -> tuple[float, Array]:
    """The best correlation of the two under an affine map, and that map."""
    # Most suspects are innocent, which a few steps at half the size show.
    small = [
        cv2.resize(x, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for x in (image, original)
    ]
    correlation, warp = _refine(small[0], small[1], guess * _HALVED, 5)
    warp = warp / _HALVED
    return _refine(image, original, warp, 15) if correlation > _PROMISING else (correlation, warp)


def _refine(image: Array, original: Array, warp: Array, steps: int) -> tuple[float, Array]:
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, steps, 2e-4)
    blur, no_mask = 1 + len(image) // 16, np.empty((0, 0), np.uint8)
    try:
        return cv2.findTransformECC(
            image, original, warp.copy(), cv2.MOTION_AFFINE, stop, no_mask, blur
        )
    except cv2.error:  # OpenCV's way to say that it does not converge
        return 0, warp


def _laid_over(image: Array, original: Array, warp: Array) -> Array:
    return cv2.warpAffine(
        image, warp, original.shape, original.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )


def _is_copy(image: Array, original: Array, warp: Array) -> bool:
    """Whether, in the part that both show, no place differs by more than resampling explains."""
    excess, slope = _excess(image, original, warp)
    shared = np.isfinite(excess)
    if shared.mean() < _MIN_SHARED:
        return False
    difference = cv2.blur(np.nan_to_num(excess), (3, 3)).max()
    if difference < _MAX_DIFFERENCE:
        return True
    # The next shot of a burst is framed anew, and differs a little all over and more at a hand.
    reframed = np.nanmedian(_excess(image, original, np.eye(2, 3))[0]) > _FIXED
    shaken = reframed and np.median(excess[shared]) > _STILL
    # On a plain ground, any two thin figures would pass without this.
    agreed = ((excess < _AGREED) & (slope > _NOISE)).sum() / shared.sum()
    return bool(shaken and difference < _MAX_IN_BURST and agreed > _SAME_DETAIL)


def _excess(image: Array, original: Array, warp: Array) -> tuple[Array, Array]:
    """Each pixel's difference over what noise and slip explain, or NaN; and the slope there."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    seen = cv2.warpAffine(
        original.astype(np.float32), warp, image.shape, flags=flags, borderValue=np.nan
    )
    first, second = (cv2.GaussianBlur(x.astype(np.float32), (3, 3), 0) for x in (image, seen))
    slope = cv2.dilate(np.hypot(*np.gradient(first)), np.ones((3, 3), np.uint8))
    if (shared := np.isfinite(second)).any():
        gain = first[shared].std() / max(second[shared].std(), 1e-6)
        second = first[shared].mean() + gain * (second - second[shared].mean())
    return np.abs(first - second) / (_NOISE + _SLIP * slope), slope
