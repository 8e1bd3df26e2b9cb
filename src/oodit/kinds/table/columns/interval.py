"""The time between two of a row's timestamps. It is a measurement, even where they are not."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oodit.core import Array, DateOrder, TableForm, fitted
from oodit.core.cells import WORD
from oodit.kinds.table import counters
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.time import DateColumn, DurationColumn
from oodit.sources.parsing.dates import needs_order, read_dates
from oodit.sources.parsing.times import DAY

_MOST_TIMESTAMPS = 8
_NEARLY_ALL = 0.98
#: A number of seconds since 1970 stays under this. One of milliseconds does not.
_LATEST_SECOND = 1e11


@dataclass(eq=False)
class IntervalColumn(DurationColumn):
    """No file has it. Its cells are seconds, which `cells_from` works out."""

    type = "interval"

    #: The start and the end: dates, or numbers that count from 1970.
    ends: list[Column] = fitted()

    @classmethod
    def between(cls, start: Column, end: Column) -> "IntervalColumn":
        column = cls(f"{end.name} - {start.name}")
        column.ends = [start, end]
        return column

    def cells_from(self, cells: Mapping[str, Array], form: TableForm) -> Array:
        """From the cells of both ends."""
        ends = [(end, cells[end.name]) for end in self.ends]
        seconds = _seconds_between(ends, form, "day")
        if any(_is_open(*end) for end in ends):  # the shorter reading is the likelier
            other = _seconds_between(ends, form, "month")
            seconds = np.where(np.abs(other) < np.abs(seconds), other, seconds)
        return seconds


def _is_open(column: Column, cells: Array) -> bool:
    return isinstance(column, DateColumn) and column.order is None and needs_order(cells)


def _seconds(column: Column, cells: Array, form: TableForm, order: DateOrder) -> Array:
    if isinstance(column, DateColumn):
        order = form.date_orders.get(column.name) or column.order or order
        return read_dates(cells, order, column.first_year) * DAY
    values = column.read(cells, form)
    return np.where(values > _LATEST_SECOND, values / 1000, values)


def _seconds_between(ends: list[tuple[Column, Array]], form: TableForm, order: DateOrder) -> Array:
    start, end = (_seconds(column, cells, form, order) for column, cells in ends)
    is_word = np.isinf(start) | np.isinf(end)
    return np.where(is_word, WORD, np.round(np.where(is_word, 0, end) - start, 3))


def find_intervals(
    timestamps: Sequence[Column], table: Mapping[str, Array], form: TableForm
) -> list[IntervalColumn]:
    """The fewest that link the timestamps that belong together, the steadiest first."""
    timestamps = timestamps[:_MOST_TIMESTAMPS]
    cells = {column.name: table[column.name] for column in timestamps}
    found = []
    for pair in itertools.combinations(timestamps, 2):
        seconds = IntervalColumn.between(*pair).cells_from(cells, form)
        seconds = DurationColumn("").read(seconds, form)
        seconds = seconds[np.isfinite(seconds)]
        if len(seconds) < counters.ENOUGH_VALUES or counters.keeps_growing(seconds):
            continue
        own = min(_spread(_seconds(end, cells[end.name], form, "day")) for end in pair)
        is_in_order = max(np.mean(seconds >= 0), np.mean(seconds <= 0)) >= _NEARLY_ALL
        # The time between unrelated dates varies more than either, and would drift with them.
        if _spread(seconds) < (own if is_in_order else own / 2):
            ordered = pair if np.mean(np.sign(seconds)) >= 0 else pair[::-1]
            found.append((_spread(seconds), IntervalColumn.between(*ordered)))
    linked = {column.name: {column.name} for column in timestamps}
    intervals = []
    for _, interval in sorted(found, key=lambda each: each[0]):
        first, second = (linked[end.name] for end in interval.ends)
        if first is not second and interval.name not in table:
            linked |= dict.fromkeys(first | second, first | second)
            intervals.append(interval)
    return intervals


def _spread(values: Array) -> float:
    return float(np.ptp(np.quantile(values[np.isfinite(values)], [0.1, 0.9])))
