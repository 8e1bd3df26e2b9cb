"""A file of lines that grows, and that may be rotated: renamed, or copied and emptied."""

import hashlib
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from oodit.core import limits
from oodit.errors import warn
from oodit.model.model import Model
from oodit.sources.file import File
from oodit.watching.tails import lines
from oodit.watching.tails.base import Arrival
from oodit.watching.tails.whole import is_young, stamp_of

#: The `offset` that is read up to, and the `form` of the lines. By its `head`, the `mark` of what
#: lies before the offset, and its `inode`, the file is known again under any name.
Place = dict[str, Any]
_START: Place = {"offset": 0, "head": "", "mark": None, "inode": None, "form": {}}
_MARK_BYTES, _READ_BYTES = 256, 4 * 2**20


def restarted(place: Place) -> Place:
    """At the start of the file that follows that one."""
    return _START | {"form": lines.carried_on(place["form"])}


def read_growing(
    file: File, key: str, place: Place | None, model: Model, most: int, is_done: bool = False
) -> Arrival | None:
    """If it `is_done`, no more will be written, so a last line needs no end."""
    place = {name: (place or _START).get(name, _START[name]) for name in _START}
    for path, start in _unread_files(file, place):
        is_old = path != file.path and file.path.exists() and file.path.stat().st_size > 0
        found = _read(File(path, file.name), file, key, start, model, most, is_done or is_old)
        if found is not None:
            return found
        if not is_old:  # its writer may not have moved on yet
            break
    if place["inode"] is None:  # so that it is found again if it is rotated before the next look
        return Arrival(None, 0, {key: place | {"inode": file.path.stat().st_ino}})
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
            if data.strip():
                warn(f"{file.name}: its last record is not whole, and waits for its end of line.")
            return None
        offset = place["offset"] + taken.bytes_used
        stream.seek(place["offset"])
        if stream.read(taken.bytes_used) != data[: taken.bytes_used]:  # it was emptied meanwhile
            return None
        moved = {"offset": offset, "head": _head(stream, offset).hex(), "inode": inode}
        moved |= {"mark": _mark(stream, offset), "form": taken.form}
    return Arrival(taken.source, taken.size, {key: moved}, taken.form.get("format") == "csv")


def _head(stream: IO[bytes], offset: int) -> bytes:
    stream.seek(0)
    return stream.read(min(offset, _MARK_BYTES))


def _mark(stream: IO[bytes], offset: int) -> str | None:
    if not offset:
        return None
    head = _head(stream, offset)
    stream.seek(max(offset - _MARK_BYTES, 0))
    return hashlib.sha256(head + stream.read(min(offset, _MARK_BYTES))).hexdigest()[:32]


def holds(path: Path, place: Place) -> bool:
    with suppress(OSError, EOFError, zlib.error, ValueError), File(path, "").unpacked() as stream:
        return bool(_mark(stream, place["offset"]) == place["mark"])
    return False


def _unread_files(file: File, place: Place) -> Iterator[tuple[Path, Place]]:
    """The one that the place is in, any that were rotated away since, and the one at the path."""
    path, is_same = file.path, holds(file.path, place)
    if is_same and place["inode"] in (None, path.stat().st_ino):
        yield path, place
        return
    rotated = _rotated(path)
    # Files that so far hold only a header look alike, so one that was renamed comes first.
    renamed = (each for each in path.parent.iterdir() if each.lstat().st_ino == place["inode"])
    copied = rotated if place["offset"] and not is_same else []
    old = next((each for each in [*renamed, *copied] if holds(each, place)), None)
    if old is not None:
        yield old, place
        later = rotated[rotated.index(old) + 1 :] if old in rotated else []
        for each in later:
            if _style(each) == _style(old) and not (place["offset"] and holds(each, place)):
                yield each, restarted(place)
    elif is_same:
        yield path, place  # it was written anew, with the same start
        return
    elif _is_being_rewritten(file, place):
        return
    else:
        warn(f"{file.name} was replaced, and is read from its start. No old copy lies beside it.")
    yield path, restarted(place)


def _is_being_rewritten(file: File, place: Place) -> bool:
    """In place, with the same rows and perhaps more."""
    with file.unpacked() as stream:
        head, stamp = _head(stream, place["offset"]), stamp_of(file.path.stat())
    is_alike = bytes.fromhex(place["head"]).startswith(head)
    return is_alike and stamp[0] < place["offset"] and is_young(stamp)


def _rotated(path: Path) -> list[Path]:
    """Such as a.csv.1, a.csv-20250403.gz or a-2025-04-03.csv. The oldest first."""
    stem, suffix, stamp = re.escape(path.stem), re.escape(path.suffix), r"[-._](\d[\dT._-]*|old)"
    pattern = re.compile(rf"{stem}({suffix}{stamp}|{stamp}{suffix})(\.gz)?")
    found = [each for each in path.parent.iterdir() if pattern.fullmatch(each.name)]
    return sorted(found, key=lambda each: each.stat().st_mtime_ns)


def _style(path: Path) -> str:
    """One program names all its old files alike. A neighbour such as a-2.csv is not one of them."""
    return re.sub(r"\d+", "0", path.name.removesuffix(".gz"))
