"""Videos: their frames by number, their motion, and the holds that are marked in them."""

from pathlib import Path

VIDEO_SUFFIXES = frozenset(
    f".{name}"
    for name in (
        *("mp4", "m4v", "mov", "3gp", "mkv", "webm", "avi", "wmv", "flv", "ogv"),
        *("ts", "mts", "m2ts", "mpg", "mpeg"),
    )
)


def is_video(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in VIDEO_SUFFIXES


def video_name(name: str, content: str) -> str:
    """What frames name their video by. With its hash, since cameras use the same names again."""
    return f"{Path(name).stem}#{content[:8]}"
