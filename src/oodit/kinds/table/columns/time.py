"""Columns of dates, of times of day, and of durations."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from oodit.core import Array, DateOrder, TableForm
from oodit.core.cells import map_distinct, most_are, sample_of_filled
from oodit.errors import InputError, warn, without_warnings
from oodit.kinds.table.columns.base import Column
from oodit.sources.parsing import conventions, dates, numbers, times
from oodit.sources.parsing.times import DAY

#: This many distinct dates in the other order, and none in the fit's, are no stray cells.
_ANOTHER_CONVENTION = 5


@dataclass(eq=False)
class DateColumn(Column):
    """Its values are days since 1970."""

    type = "date"

    #: Which came first in the fit's dates. It settles those that can be read both ways.
    order: DateOrder | None = None
    #: A year of two digits is among the hundred from this one on.
    first_year: int = dates.USUAL_FIRST_YEAR

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        # A spreadsheet stores a duration of over a day as a date in 1900.
        is_duration = most_are(sample, lambda cell: getattr(cell, "year", None) in (1899, 1900))
        return not is_duration and most_are(sample, dates.looks_like_date)

    @classmethod
    def fit(cls, name: str, cells: Array, form: TableForm) -> Self:
        if conventions.has_year_first(cells):
            return cls(name, "year")
        evidence = dates.order_evidence(cells)
        order = evidence.order or dates.order_by_custom(evidence.doubtful)
        return cls(name, order, conventions.first_year(cells))

    def read(self, cells: Array, form: TableForm) -> Array:
        order = form.date_orders.get(self.name) or self.order
        doubtful = (
            None if order in ("day", "month") else dates.order_evidence(cells, order).doubtful
        )
        if doubtful is not None:
            raise InputError(
                f"in the column {self.name!r}, {doubtful!r} may have its day or its month "
                "first. Write the dates as 2025-04-03, or leave the column out with --ignore."
            )
        return dates.read_dates(cells, order, self.first_year)

    def file_order(self, pieces: Iterable[Array], title: str) -> DateOrder | None:
        """The order of day and month in a file's cells, where that overrules the fit's."""
        found = dates.OrderEvidence(Counter(), None)
        with without_warnings():  # the reading that scores gives them
            for cells in pieces:
                if self.order is None and conventions.has_year_first(cells):
                    return "year"
                votes, doubtful = dates.order_evidence(cells, self.order)
                found = dates.OrderEvidence(found.votes + votes, found.doubtful or doubtful)
                if found.votes.total() >= _ANOTHER_CONVENTION:
                    break
        ours = None if self.order == "year" else self.order
        if ours is None and not found.votes:
            return dates.order_by_custom(found.doubtful)
        other = next((order for order in found.votes if order != ours), None)
        if other is None:
            return None
        is_whole_file = len(found.votes) == 1 and (
            ours is None or found.votes[other] >= _ANOTHER_CONVENTION
        )
        order = other if is_whole_file else ours
        if order is not None and found.doubtful is not None:
            warn(
                f"{title}: the column {self.name!r} has dates with the {other} first, unlike the "
                f"fit's. A date such as {found.doubtful} is read with the {order} first. Write "
                "2025-04-03 to be sure."
            )
        return other if is_whole_file else None

    def show(self, value: float) -> str:
        return dates.format_date(value)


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
