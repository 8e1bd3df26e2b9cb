"""What a column of dates shows as a whole, though none of its cells does."""

from typing import NamedTuple

import numpy as np

from oodit.core import Array, DateOrder
from oodit.core.cells import object_array
from oodit.sources.parsing import dates, periods

_FEWEST_CELLS, _MOST_CELLS = 10, 2000
#: A reading is clearly the right one if it is this many times as even as another.
_CLEARLY = 3


class _Reading(NamedTuple):
    readable: int
    span: float
    #: How far the times move from row to row, in usual steps. It is 1 for a steady clock.
    unevenness: float

    @classmethod
    def of(cls, cells: Array, order: DateOrder) -> "_Reading":
        texts = dates.distinct_texts(cells)
        days = dates.read_dates(object_array(texts[:: 1 + len(texts) // _MOST_CELLS]), order)
        days = days[np.isfinite(days)]
        if not len(steps := np.diff(np.unique(days))):
            return cls(len(days), 0, 1)
        return cls(len(days), np.ptp(days), np.abs(np.diff(days)).mean() / np.median(steps))

    def is_evener_than(self, other: "_Reading") -> bool:
        return _CLEARLY * self.unevenness < other.unevenness


def has_year_first(cells: Array) -> bool:
    """As 24/07/20 has if midnight brings 24/07/21. Any other order would make that a year later."""
    if not dates.needs_order(cells) or not dates.short_years(cells):
        return False
    year, *others = (_Reading.of(cells, order) for order in ("year", "day", "month"))
    return year.readable >= _FEWEST_CELLS and all(
        year.readable >= other.readable and year.span < other.span and year.is_evener_than(other)
        for other in others
    )


def order_by_steps(cells: Array) -> DateOrder | None:
    """For the times of a series, all of which could have their day or their month first. Read
    rightly, they are more even or else lie closer."""
    if dates.order_evidence(cells).doubtful is None:
        return None
    day, month = _Reading.of(cells, "day"), _Reading.of(cells, "month")
    if day.is_evener_than(month) or month.is_evener_than(day):
        return "day" if day.is_evener_than(month) else "month"
    if abs(day.span - month.span) < 1:
        return None
    return "day" if day.span < month.span else "month"


def first_year(cells: Array) -> int:
    """Where the century of its two-digit years starts, so that 59 to 99 and on are one stretch."""
    if not len(years := np.unique(dates.short_years(cells))):
        return dates.USUAL_FIRST_YEAR
    earliest = int(years[np.diff(years, prepend=years[-1] - 100).argmax()])
    return (
        min(1890 + earliest, dates.USUAL_FIRST_YEAR) if earliest >= 35 else dates.USUAL_FIRST_YEAR
    )


def lacks_years(cells: Array) -> bool:
    """Whether Jan-06 is a day: it is followed by Jan-07, and in the end by another month."""
    found = (periods.period_in(text) or {} for text in dates.distinct_texts(cells))
    months = np.array([each["name"] for each in found if len(each.get("year", "")) == 2])
    return len(set(months)) > 1 and bool(np.mean(months[1:] == months[:-1]) > 0.5)
