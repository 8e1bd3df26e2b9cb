"""The day or the group of each record, from a column of its table."""

from collections.abc import Iterator

import numpy as np

from oodit.core import Array, Source, TableForm, naming
from oodit.core.cells import as_text, map_distinct, sample_of_filled
from oodit.errors import InputError, without_warnings
from oodit.kinds.series.clock import Clock
from oodit.kinds.table.columns.time import DateColumn
from oodit.kinds.table.counters import is_epoch
from oodit.sources.parsing import zones
from oodit.sources.parsing.times import DAY
from oodit.sources.roles import find_column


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
    clock = _clock(source.whole, column)
    for chunk in source.chunks():
        cells = chunk.items[find_column(chunk.items, column, source.title)]
        with naming(source):
            if clock is None:
                yield map_distinct(cells, as_text, object)
            else:
                local = _on_the_wall(clock, cells, chunk.form)
                yield map_distinct(np.floor(local / DAY), _day, object)


def _on_the_wall(clock: Clock, cells: Array, form: TableForm) -> Array:
    """A day is the data's own, whatever it is in UTC."""
    times = clock.read(cells, form)
    rows = np.flatnonzero(np.isfinite(times))
    if clock.zone is not None:
        times[rows] += zones.offsets_in(clock.zone, times[rows])
    elif cells.dtype == object:
        times[rows] += np.nan_to_num(map_distinct(cells[rows], zones.offset_of, float))
    return times


def _clock(source: Source, column: str) -> Clock | None:
    """None unless the column holds dates."""
    if (first := source.first()) is None:
        return None
    cells = first.items[find_column(first.items, column, source.title)]
    if not len(sample := sample_of_filled(cells)):
        return None
    is_number = sample.dtype.kind in "iuf"
    is_date = is_epoch(sample) if is_number else DateColumn.recognises(sample, first.form)
    with naming(source):
        return Clock.fit(column, cells, first.form) if is_date else None


def _day(days: float) -> str:
    return str(np.datetime64(int(days), "D")) if np.isfinite(days) else ""
