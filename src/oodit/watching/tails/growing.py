"""A file of lines that grows, and that may be rotated: renamed, or copied and emptied."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from oodit.core import limits
from oodit.model.model import Model
from oodit.sources.file import File
from oodit.watching.tails import lines
from oodit.watching.tails.base import Arrival

#: The `offset` that is read up to, the `mark` of what lies before it, the `inode`, the `form`.
Place = dict[str, Any]
_START: Place = {"offset": 0, "mark": None, "inode": None, "form": {}}
_MARK_BYTES, _READ_BYTES = 256, 4 * 2**20


def read_growing(
    file: File, key: str, place: Place | None, model: Model, most: int, is_done: bool = False
) -> Arrival | None:
    """If it `is_done`, no more will be written, so a last line needs no end."""
    place = place or _START
    with suppress(FileNotFoundError):  # it is being rotated just now
        for path, start in _unread_files(file.path, place):
            is_old = path != file.path and file.path.exists() and file.path.stat().st_size > 0
            found = _read(File(path, file.name), file, key, start, model, most, is_done or is_old)
            if found is not None or not is_old:  # its writer may not have moved on yet
                return found
    return None


def _read(
    actual: File, file: File, key: str, place: Place, model: Model, most: int, is_done: bool
) -> Arrival | None:
    size, inode = min(_READ_BYTES, 4096 * most), actual.path.stat().st_ino
    with actual.unpacked() as stream:
        if _mark(stream, place["offset"]) != place["mark"]:
            return None
        while True:
            stream.seek(place["offset"])
            data = stream.read(size)
            is_all = len(data) < size
            taken = lines.take(data, is_done and is_all, place["form"], file, model, most)
            if taken.bytes_used or is_all:
                break
            size = min(4 * size, 8 * limits.LINE_CHARACTERS)
        if not taken.bytes_used:
            return None
        offset = place["offset"] + taken.bytes_used
        stream.seek(place["offset"])
        if stream.read(taken.bytes_used) != data[: taken.bytes_used]:  # it was emptied meanwhile
            return None
        moved = {"offset": offset, "mark": _mark(stream, offset), "inode": inode}
    return Arrival(taken.source, taken.size, {key: moved | {"form": taken.form}})


def _mark(stream: Any, offset: int) -> str | None:
    """By what it holds, a file is known again under any name."""
    if not offset:
        return None
    stream.seek(0)
    start = stream.read(min(offset, _MARK_BYTES))
    stream.seek(max(offset - _MARK_BYTES, 0))
    return hashlib.sha256(start + stream.read(min(offset, _MARK_BYTES))).hexdigest()[:32]


def _holds(path: Path, place: Place) -> bool:
    with suppress(OSError, EOFError), File(path, "").unpacked() as stream:
        return bool(_mark(stream, place["offset"]) == place["mark"])
    return False


def _unread_files(path: Path, place: Place) -> Iterator[tuple[Path, Place]]:
    """The one that the place is in, any that were rotated away since, and the one at the path."""
    is_same = not place["offset"] or _holds(path, place)
    if is_same and place["inode"] in (None, path.stat().st_ino):
        yield path, place
        return
    rotated = _rotated(path)
    ours = [each for each in rotated if _holds(each, place)]
    # Files that so far hold only a header look alike.
    ours.sort(key=lambda each: each.stat().st_ino != place["inode"])
    if is_same and not (ours and ours[0].stat().st_ino == place["inode"]):
        yield path, place  # it was written anew, with the same start
        return
    if ours:
        yield ours[0], place
        later = rotated[rotated.index(ours[0]) + 1 :]
        yield from ((each, _START) for each in later if each not in ours)
    yield path, _START


def _rotated(path: Path) -> list[Path]:
    """Such as a.csv.1, a.csv-20250403.gz or a-2025-04-03.csv. The oldest first."""
    stem, suffix, stamp = re.escape(path.stem), re.escape(path.suffix), r"[-._](\d[\dT._-]*|old)"
    pattern = re.compile(rf"{stem}({suffix}{stamp}|{stamp}{suffix})(\.gz)?")
    found = [each for each in path.parent.iterdir() if pattern.fullmatch(each.name)]
    return sorted(found, key=lambda each: each.stat().st_mtime_ns)
