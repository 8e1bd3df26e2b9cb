"""Files that can be read only once they are whole, such as photos and Parquet files."""

import hashlib
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from oodit.core import Partition, Records, Source
from oodit.errors import InputError, warn
from oodit.jobs.watch.feed import Refused
from oodit.model.model import Model
from oodit.sources.arrow_files import ARROW_SUFFIXES, PARQUET_SUFFIXES
from oodit.sources.file import File
from oodit.sources.files import file_source
from oodit.sources.table_folder import hive_cells, with_cells
from oodit.watching.tails.base import Arrival

#: For so many seconds after its last change, a file that breaks off may still be being written.
GRACE = 600


def stamp_of(found: os.stat_result) -> list[int]:
    return [found.st_size, found.st_mtime_ns]


def is_young(stamp: list[int]) -> bool:
    return abs(time.time() - stamp[1] / 1e9) < GRACE


def breaks_off(photo: File) -> bool:
    try:
        with Image.open(photo.path) as image:
            image.draft(None, (64, 64))
            image.load()
    except UnidentifiedImageError:
        return not photo.path.stat().st_size
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        return not isinstance(error, Image.DecompressionBombError)
    return False


class WholeFile:
    """Gives its records a few at a time. If it is written anew with more, only those are new."""

    def __init__(self, file: File, key: str, stamp: list[int], model: Model) -> None:
        self.file, self.key, self.stamp, self.model = file, key, stamp, model
        self._source: Source | None = None
        self._chunks: Iterator[Records] = iter(())
        #: The chunk in hand, and how many records come before it.
        self._chunk, self._start = Records([]), 0

    def read(self, place: dict[str, Any] | None, most: int) -> Arrival | None:
        try:
            return self._read(place or {}, most)
        except InputError as error:
            self._source = None
            if is_young(self.stamp):
                warn(f"{str(error).rstrip('.')}. It may be half written, and will be tried again.")
                return None
            ended = (place or {}) | {"stamp": self.stamp, "is_read": True}
            return Arrival(Refused(self.file.name, str(error)), 1, {self.key: ended})

    def _read(self, place: dict[str, Any], most: int) -> Arrival:
        done = place.get("done", 0)
        if self._source is None or place.get("stamp") != self.stamp:
            self._open()
            if done and not (self._reach(done - 1) and self._mark(done - 1) == place["mark"]):
                self._open()
                done, place = 0, {}
        if not self._reach(done):
            return Arrival(None, 0, {self.key: place | {"stamp": self.stamp, "is_read": True}})
        assert self._source is not None
        rows = np.arange(done - self._start, min(done - self._start + most, len(self._chunk)))
        records, done = self._chunk.take(rows), done + len(rows)
        source = replace(self._source, partitions=[Partition(lambda: iter([records]), len(rows))])
        moved = {"stamp": self.stamp, "done": done, "mark": self._mark(done - 1)}
        return Arrival(source, len(rows), {self.key: moved}, shares_columns=True)

    def _open(self) -> None:
        source = file_source(self.file, self.model.read_plan())
        if self.file.suffix in (*PARQUET_SUFFIXES, *ARROW_SUFFIXES):
            parts = [with_cells(each, hive_cells(self.key)) for each in source.partitions]
            source = replace(source, partitions=parts)
        self._source = source
        self._chunks, self._chunk, self._start = self._source.chunks(), Records([]), 0

    def _reach(self, row: int) -> bool:
        while row >= self._start + len(self._chunk):
            if (chunk := next(self._chunks, None)) is None:
                return False
            self._chunk, self._start = chunk, self._start + len(self._chunk)
        return True

    def _mark(self, row: int) -> str:
        items = self._chunk.take(np.array([row - self._start])).items
        cells = items.values() if isinstance(items, dict) else [items]
        listed = [each.tolist() if isinstance(each, np.ndarray) else each for each in cells]
        return hashlib.sha256(ascii(listed).encode()).hexdigest()[:32]
