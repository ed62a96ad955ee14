"""One variable from a MATLAB file, within a limit on its unpacked size."""

import struct
import zlib
from pathlib import Path
from typing import Any

from posewright.data.images import read_content
from posewright.errors import UserError

MAX_BYTES = 500_000_000
_HEADER, _COMPRESSED = 128, 15


def variables(path: Path) -> list[str]:
    from scipy.io import whosmat

    try:
        return [name for name, *_ in whosmat(path)]
    except Exception as error:  # SciPy raises many kinds, depending on where the file ends
        raise _damaged(path, error) from error


def read_variable(path: Path, name: str, **options: bool) -> Any:
    from scipy.io import loadmat

    content = read_content(path, MAX_BYTES)
    try:
        if _unpacked_size(content) <= MAX_BYTES:
            return loadmat(path, variable_names=[name], **options)[name]
    except Exception as error:
        raise _damaged(path, error) from error
    raise UserError(f"{path}: unpacks to more than the limit of {MAX_BYTES // 10**6} MB.")


def _unpacked_size(content: bytes) -> int:
    """Each compressed element starts by saying how long it is."""
    tag = "<II" if content[_HEADER - 2 : _HEADER] == b"IM" else ">II"
    position, total = _HEADER, 0
    while position + 8 <= len(content):
        kind, length = struct.unpack_from(tag, content, position)
        position += 8
        start = content[position : position + min(length, 4096)]
        packed = kind == _COMPRESSED
        total += (
            struct.unpack(tag, zlib.decompressobj().decompress(start, 8))[1] if packed else length
        )
        position += length
    return total


def _damaged(path: Path, error: Exception) -> UserError:
    return UserError(f"{path}: cut off, damaged or not a MATLAB file up to version 7 ({error}).")
