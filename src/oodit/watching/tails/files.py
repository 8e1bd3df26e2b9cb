"""One file, or a folder that receives files."""

import itertools
import re
import time
import zlib
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from oodit.core.cells import valid_text
from oodit.core.records import IMAGES_PER_CHUNK
from oodit.errors import InputError, listed, warn
from oodit.jobs.watch.feed import Refused
from oodit.jobs.watch.state import State
from oodit.model.model import Model
from oodit.sources.file import File
from oodit.sources.files import TABLE_FORMATS
from oodit.sources.folders import CLUTTER, files_under, image_files_source, is_image
from oodit.watching.tails.base import Arrival, Tail
from oodit.watching.tails.growing import holds, read_growing, restarted
from oodit.watching.tails.whole import WholeFile, breaks_off, is_young, stamp_of

_OF_LINES = (".csv", ".tsv", ".txt", ".dat", ".log", ".jsonl", ".ndjson")
_OTHERS = (".npy", ".npz", ".gz", ".zip", *TABLE_FORMATS)
_UNFINISHED = re.compile(
    r".*(\.(tmp|temp|part|partial|crdownload|filepart|swp)|~)|(.*/)?[_~].*", re.I
)
#: A file must lie still for so many seconds before it is read whole.
_SETTLING = 1.0


class FileTail(Tail):
    def __init__(self, state: State, key: str, file: File) -> None:
        super().__init__(state, key)
        self.root = file
        #: The files that have changed, by their relative paths, with their stamps.
        self._queue = deque[tuple[str, list[int]]]()
        self._whole: WholeFile | None = None

    def read(self, model: Model, most: int) -> Arrival | None:
        for looks in (False, True):
            if looks:
                self._queue.extend(self._changed(model))
            while self._queue:
                if (found := self._unless_broken(model, most)) is not None:
                    return found
                self._queue.popleft()
        return None

    def _unless_broken(self, model: Model, most: int) -> Arrival | None:
        name, stamp = self._queue[0]
        try:
            return self._from_first(model, most)
        except FileNotFoundError:  # it has been moved or rotated just now
            return None
        except (OSError, EOFError, zlib.error, InputError) as error:
            if not self.places and self._file(name) == self.root:
                raise
            if not isinstance(error, InputError):
                warn(f"{self._file(name).name} cannot be read, and will be tried again: {error}.")
                return None
            place = self.places.get(name, {}) | {"stamp": stamp, "is_read": True}
            return Arrival(Refused(self._file(name).name, str(error)), 1, {name: place})

    def _file(self, name: str) -> File:
        return self.root

    def _stamp(self, name: str) -> list[int]:
        try:
            return stamp_of(self._file(name).path.stat())
        except FileNotFoundError:
            return [0, 0]

    def _names(self, model: Model) -> list[str]:
        return [self.root.path.name]

    def _is_read(self, name: str, stamp: list[int]) -> bool:
        place = self.places.get(name, {})
        return bool(place.get("is_read")) and place["stamp"] == stamp

    def _changed(self, model: Model) -> list[tuple[str, list[int]]]:
        stamps = ((name, self._stamp(name)) for name in self._names(model))
        found = [each for each in stamps if not self._is_read(*each)]
        unsettled = {
            name
            for name, stamp in found
            if time.time() - stamp[1] / 1e9 < _SETTLING and not self._has_lines(name)
        }
        time.sleep(_SETTLING * bool(unsettled))
        return [(n, stamp) for n, stamp in found if n not in unsettled or self._stamp(n) == stamp]

    def _has_lines(self, name: str) -> bool:
        suffix = Path(name).suffix.lower()
        if suffix == ".json" and name not in self.places:  # as some loggers name JSON Lines
            with suppress(OSError), self._file(name).path.open("rb") as file:
                return bool(re.match(rb'\s*\{"[^\n]*\}\r?\n\{', file.read(2**20)))
        is_other = suffix in _OTHERS or is_image(name)
        return suffix in _OF_LINES or not is_other or "offset" in self.places.get(name, {})

    def _from_first(self, model: Model, most: int) -> Arrival | None:
        name, stamp = self._queue[0]
        if self._is_read(name, stamp):
            return None
        if is_image(name):
            return self._photos(most)
        if self._has_lines(name):
            return self._lines(name, stamp, model, most)
        whole = self._whole
        if whole is None or (whole.key, whole.stamp) != (name, stamp) or whole.model is not model:
            whole = self._whole = WholeFile(self._file(name), name, stamp, model)
        return whole.read(self.places.get(name), most)

    def _lines(self, name: str, stamp: list[int], model: Model, most: int) -> Arrival | None:
        return read_growing(self._file(name), name, self.places.get(name), model, most)

    def _photos(self, most: int) -> Arrival | None:
        places: dict[str, Any] = {}
        for name, stamp in itertools.islice(self._queue, min(most, IMAGES_PER_CHUNK)):
            if (
                not is_image(name)
                or not stamp[1]
                or (is_young(stamp) and breaks_off(self._file(name)))
            ):
                break
            places[name] = {"stamp": stamp, "is_read": True}
        folder = self.root.path if self.root.path.is_dir() else self.root.path.parent
        source = image_files_source(File(folder, self.root.name), iter(places))
        return Arrival(source, len(places), places) if places else None


class FolderTail(FileTail):
    """It remembers a file for as long as that is in the folder."""

    def __init__(self, state: State, key: str, folder: File, ours: Collection[Path]) -> None:
        super().__init__(state, key, folder)
        root = folder.path.resolve()
        inside = (path.resolve() for path in ours if path.resolve().is_relative_to(root))
        self._ours = tuple(f"{path.relative_to(root).as_posix()}/" for path in inside)

    def _file(self, name: str) -> File:
        return File(self.root.path / name, valid_text(self.root.inside(name).name))

    def _present(self) -> list[str]:
        return list(files_under(self.root.path))

    def _names(self, model: Model) -> list[str]:
        try:
            present = self._present()
        except FileNotFoundError:  # a subfolder went as it was listed
            return []
        names = [
            name
            for name in present
            if not (_UNFINISHED.fullmatch(name) and not is_image(name))
            if not CLUTTER.fullmatch(Path(name).name) and not f"{name}/".startswith(self._ours)
        ]
        takes_photos = model.read_plan().kind == "images"
        wanted = {
            name
            for name in names
            if (is_image(name) if takes_photos else name.lower().endswith(_OF_LINES + _OTHERS))
        }
        if others := sorted({Path(name).suffix or "no ending" for name in set(names) - wanted}):
            warn(f"{self.root.name}: passing over files with {listed(others, 'ending')}.")
        # A folder that looks empty may be a share that is not mounted.
        if present and (changes := self._renamed(wanted, self.places.keys() - set(present))):
            self.state.write(self.entries(changes))
            self.moved(changes)
        # part-2 comes before part-10.
        return sorted(wanted, key=lambda n: (re.sub(r"\d+", lambda d: d[0].zfill(20), n), n))

    def _renamed(self, wanted: set[str], gone: set[str]) -> dict[str, Any]:
        """The changes to the places. A file that was moved or compressed keeps its own."""
        changes: dict[str, Any] = dict.fromkeys(gone)
        if not (new := wanted - self.places.keys()):
            return changes
        whole = {(*p["stamp"],): p for n in gone if "stamp" in (p := self.places[n])}
        left = {
            name: place
            for name, place in self.places.items()
            if place.get("offset") and not self._is_read(name, self._stamp(name))
            if not holds(self._file(name).path, place)
        }
        for name in sorted(new) if whole or left else ():
            old = next((n for n in left if holds(self._file(name).path, left[n])), None)
            if old is not None:
                changes[name] = left.pop(old) | {"inode": None}
                changes[old] = None if old in gone else restarted(changes[name])
            elif (place := whole.pop((*self._stamp(name),), None)) is not None:
                changes[name] = place
        return changes

    def _lines(self, name: str, stamp: list[int], model: Model, most: int) -> Arrival | None:
        place, is_done = self.places.get(name), not is_young(stamp)
        found = read_growing(self._file(name), name, place, model, most, is_done)
        if found is None and is_done and place is not None:  # so that it is not opened again
            return Arrival(None, 0, {name: place | {"stamp": stamp, "is_read": True}})
        return found
