"""The day or the group of each record, from a column of its table."""

from collections.abc import Iterator

import numpy as np

from oodit.arrays import Array
from oodit.data.cells import as_text, map_distinct, sample_of_filled
from oodit.data.roles import find_column
from oodit.data.series.clock import Clock
from oodit.data.source import Source, naming
from oodit.data.table.columns.date import DateColumn
from oodit.data.table.counters import is_epoch
from oodit.errors import InputError, without_warnings

_DAY = 86_400


class GroupReader:
    """Reads the column beside another reader of the source, whose chunks may be cut otherwise."""

    def __init__(self, source: Source, column: str) -> None:
        if source.holds != "table" and source.length != 0:
            raise InputError(
                f"{source.title} holds {source.holds}, so it has no column {column!r}."
            )
        self._chunks = _names(source, column)
        self._waiting = np.zeros(0, object)

    def take(self, count: int) -> Array:
        """The names for the next records: a day as 2025-04-03, and "" for an empty cell."""
        with without_warnings():  # the other reader gives them
            while len(self._waiting) < count:
                self._waiting = np.concatenate([self._waiting, next(self._chunks)])
        names, self._waiting = np.split(self._waiting, [count])
        return names


def _names(source: Source, column: str) -> Iterator[Array]:
    clock = None
    for place, chunk in enumerate(source.chunks()):
        cells = chunk.items[find_column(chunk.items, column, source.title)]
        with naming(source):
            if not place and len(sample := sample_of_filled(cells)):
                is_number = sample.dtype.kind in "iuf"
                if is_epoch(sample) if is_number else DateColumn.recognises(sample, chunk.form):
                    clock = Clock.fit(column, cells, chunk.form)
            if clock is None:
                yield map_distinct(cells, as_text, object)
            else:
                yield map_distinct(np.floor(clock.read(cells, chunk.form) / _DAY), _day, object)


def _day(days: float) -> str:
    return str(np.datetime64(int(days), "D")) if np.isfinite(days) else ""
