"""Columns of times of day, and of durations."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oodit.arrays import Array
from oodit.data.cells import map_distinct, most_are, sample_of_filled
from oodit.data.parsing import numbers, times
from oodit.data.parsing.times import DAY
from oodit.data.table.columns.base import Column
from oodit.data.table_form import TableForm
from oodit.numerics.graphs.builder import Graph, Value


@dataclass(eq=False)
class TimeColumn(Column):
    """Its values are seconds since `start`, so that a night shift is one stretch, not two."""

    type = "time"

    #: In seconds since midnight: the middle of the longest stretch with no training row.
    start: float = 0.0

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        if sample.dtype != object or most_are(sample, lambda c: hasattr(c, "total_seconds")):
            return False
        seconds = map_distinct(sample, times.time_of_day, np.float64)
        # 0:32:10 could be just after midnight, but a whole column like it is not.
        return most_are(seconds, np.isfinite) and not most_are(seconds < 3 * 3600, bool)

    @classmethod
    def fit(cls, name: str, cells: Array, form: TableForm) -> Self:
        seconds = cls(name).read(cells, form)
        seen = np.unique(seconds[np.isfinite(seconds)])
        if not len(seen):
            return cls(name)
        gaps = np.diff(seen, append=seen[0] + DAY)
        if gaps.max() < 3600:  # round the clock
            return cls(name)
        return cls(name, float((seen[gaps.argmax()] + gaps.max() / 2) % DAY))

    def read(self, cells: Array, form: TableForm) -> Array:
        seconds = map_distinct(cells, times.time_of_day, np.float64)
        return np.where(seconds < self.start, seconds + DAY, seconds) - self.start

    def show(self, value: float) -> str:
        return times.format_time(value + self.start)

    def graph_input(self, graph: Graph, name: str, needs_float64: bool) -> Value:
        seconds = super().graph_input(graph, name, needs_float64)
        return (seconds < self.start).where(seconds + float(DAY), seconds) - self.start

    def probe_cells(self, given: Array) -> Array:
        return np.asarray(given * 1e6).astype("timedelta64[us]")

    def probe_input(self, values: Array) -> Array:
        return np.asarray((values + self.start) % DAY)


@dataclass(eq=False)
class DurationColumn(Column):
    """Its values are seconds, and so is a cell that holds a plain number."""

    type = "duration"

    #: Whether 32:10 is minutes and seconds, rather than hours and minutes.
    minutes_first: bool = False

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        return most_are(sample, times.looks_like_duration)

    @classmethod
    def fit(cls, name: str, cells: Array, form: TableForm) -> Self:
        parts = [times.leading_parts(cell) for cell in sample_of_filled(cells)]
        leading = [int(cell[0][:9]) for cell in parts if len(cell) == 2]
        beside_hours = any(len(cell) == 3 for cell in parts)
        return cls(name, beside_hours or 24 <= max(leading, default=0) < 60)

    def read(self, cells: Array, form: TableForm) -> Array:
        if cells.dtype != object:
            return numbers.read_numbers(cells)
        seconds = map_distinct(cells, lambda c: times.duration(c, self.minutes_first), np.float64)
        words = np.isinf(seconds)
        seconds[words] = numbers.read_numbers(cells[words])
        return seconds

    def show(self, value: float) -> str:
        return times.format_duration(value)
