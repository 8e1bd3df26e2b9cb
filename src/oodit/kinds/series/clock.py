"""The column that tells each row's time."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from oodit.core import Array, Stateful, TableForm
from oodit.core.cells import map_distinct, sample_of_filled
from oodit.errors import InputError
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.time import DateColumn, TimeColumn
from oodit.kinds.table.inference import recognised_type
from oodit.sources.parsing import conventions, dates, numbers, times, zones

_HOUR, _DAY = 3600, times.DAY
#: A wait of this many usual steps is a gap, unless longer ones are common.
_GAP_STEPS = 10


@dataclass(eq=False)
class Clock(Stateful):
    """It reads seconds since 1970 if it has a calendar, and otherwise its column's own numbers."""

    column: Column
    #: The usual time between two rows, and the longest that is no gap.
    step: float = 1.0
    longest_wait: float = np.inf
    #: The name of the times' zone, if they came with one. Or else their last offset from UTC, in
    #: seconds, if they had any.
    zone: str | None = None
    offset: float | None = None

    @classmethod
    def fit(cls, name: str, cells: Array, form: TableForm) -> "Clock":
        sample = sample_of_filled(cells)
        type_ = recognised_type(sample, form) if len(sample) else None
        if type_ is None or not type_.is_measure:
            example = f"such as {str(sample[0])[:40]!r}" if len(sample) else "which are all empty"
            raise InputError(
                f"the cells of the column {name!r}, {example}, are neither dates nor numbers, so "
                "it cannot be the time."
            )
        if type_.type == "number" and _are_instants(numbers.read_numbers(sample)):
            return cls(DateColumn(name))
        column = type_.fit(name, cells, form)
        if isinstance(column, DateColumn) and column.order is None:
            column.order = conventions.order_by_steps(cells)
        if conventions.lacks_years(cells):
            raise InputError(
                f"the cells of the column {name!r}, such as {sample[0]!r}, seem to be days without "
                "a year. Write them as 2025-04-03."
            )
        if not isinstance(column, DateColumn):
            return cls(column)
        zone = form.zones.get(name) or zones.name_of(sample[-1])
        offset = zones.offset_of(sample[-1]) if cells.dtype == object else np.nan
        return cls(column, zone=zone, offset=None if np.isnan(offset) else offset)

    @property
    def has_calendar(self) -> bool:
        return isinstance(self.column, DateColumn)

    def read(self, cells: Array, form: TableForm) -> Array:
        """Not finite for a cell that is no time."""
        found = self.column.read(cells, form)
        if not self.has_calendar:
            return found
        if (unread := np.isinf(found)).any() and cells.dtype.kind != "M":
            found[unread] = _from_fine_epoch(numbers.read_numbers(cells[unread]))
        return np.round(found * _DAY, 5)  # so that every spelling of an instant is one number

    def local(self, cells: Array, times: Array, zone: str | None = None) -> Array:
        """Those times on the wall's clock. An offset that is over an hour from the fit's is only
        another way to write them. `zone` is that of their column, if it has one."""
        if self.zone is not None:
            return times + zones.offsets_in(self.zone, times)
        if self.offset is None:
            return times
        own: Array | float = np.nan
        if cells.dtype == object:
            own = map_distinct(cells, _wall_offset, float)
        elif zone not in (None, "UTC"):
            own = zones.offsets_in(zone, times)
        return times + np.where(np.abs(own - self.offset) <= _HOUR, own, self.offset)

    def show(self, time: float, local: float = np.nan) -> str:
        """A time that came with a zone is shown on the wall's clock, with its offset. Without the
        row's own `local` time, that offset is the zone's, or else the last one of the fit."""
        if self.zone is None and self.offset is None:
            return self.column.show(time / _DAY if self.has_calendar else time)
        local = self.local(np.zeros(1), np.array([time]))[0] if np.isnan(local) else local
        hours, minutes = divmod(round(abs(local - time) / 60), 60)
        wall = str(np.datetime64(round(local), "s")).replace("T", " ")
        return f"{wall}{'-' if local < time else '+'}{hours:02}:{minutes:02}"

    def show_wait(self, wait: float) -> str:
        return f"{wait:,.6g}" if self.column.type == "number" else times.format_duration(wait)

    def with_waits(self, waits: Array) -> "Clock":
        """From those between the training rows of each series."""
        waits = waits[waits > 0]
        step = float(np.median(waits))
        longest = max(_GAP_STEPS * step, 2 * float(np.quantile(waits, 0.99, method="lower")))
        return replace(self, step=step, longest_wait=longest)

    def goes_on(self, before: Array, after: Array) -> Array:
        """Whether a row at `after` may follow one at `before`. A clock without a zone goes back an
        hour on an autumn night, and a time of day goes back at midnight."""
        back = before - after
        if isinstance(self.column, TimeColumn):
            return np.asarray((back <= 0) | (back > _DAY / 2))
        is_autumn = (back >= _HOUR / 2) & (back < _HOUR) & (after % _DAY <= 3.5 * _HOUR)
        return np.asarray((back <= 0) | (is_autumn & self.has_calendar))


def _wall_offset(cell: object) -> float:
    """A database gives every time in UTC, wherever its wall is."""
    is_utc = isinstance(cell, datetime) and cell.tzname() == "UTC"
    return np.nan if is_utc else zones.offset_of(cell)


def _are_instants(values: Array) -> bool:
    """Counted from 1970 in any unit, or written as 20250403."""
    values = values[np.isfinite(values)]
    days = np.fmin(dates.read_dates(values, None), _from_fine_epoch(values))
    is_large = (values >= 6e8) | ((values >= 19e6) & (values < 21e6))
    return bool(np.mean(np.isfinite(days) & is_large) >= 0.9)


def _from_fine_epoch(values: Array) -> Array:
    """Days, from microseconds or nanoseconds since 1970."""
    units = [(values >= 1e14) & (values < 5e15), (values >= 1e17) & (values < 5e18)]
    return np.select(units, [values / 864e8, values / 864e11], np.inf)
