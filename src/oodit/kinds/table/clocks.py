"""Which of a training table's columns tell the time, and so will have new values in later rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from oodit.core import Array, TableForm
from oodit.core.cells import MOST, sample_of_filled
from oodit.errors import InputError, without_warnings
from oodit.kinds.table import counters
from oodit.kinds.table.cache import CachedTable
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.number import NumberColumn
from oodit.kinds.table.columns.ongoing import OngoingDateColumn
from oodit.kinds.table.columns.time import DateColumn
from oodit.kinds.table.counters import finite
from oodit.kinds.table.left_out import LeftOut
from oodit.kinds.table.periods import is_period
from oodit.sources.parsing.dates import order_evidence, read_dates


def clock_in(name: str, table: CachedTable) -> Column | None:
    """A column that the user set aside may still tell when each row was recorded."""
    sample = sample_of_filled(table[name])
    if not len(sample) or not DateColumn.recognises(sample, table.form):
        return None
    with without_warnings():
        column = DateColumn.fit(name, table[name], table.form)
        reason = why_dates_are_left_out(column, table[name])
    return column if reason is not None and reason.tells_time else None


def why_dates_are_left_out(column: DateColumn, cells: Array) -> LeftOut | None:
    # A week's dates seldom show which number is the day, and a timestamp need not show it.
    is_open = column.order is None and order_evidence(cells).doubtful is not None
    readings = [read_dates(cells, o) for o in (("day", "month") if is_open else (column.order,))]
    if np.isfinite(readings[0]).sum() < MOST * np.sum(~np.isnan(readings[0])):
        return LeftOut.UNREAD_DATES
    return next(filter(None, (counters.why_dates_count(finite(days)) for days in readings)), None)


def is_instant(column: Column, sample: Array, form: TableForm) -> bool:
    if isinstance(column, NumberColumn):
        return counters.is_epoch(finite(column.read(sample, form)))
    return isinstance(column, DateColumn)


def as_ongoing(column: DateColumn, table: CachedTable) -> Column:
    """The column itself, unless later rows will have later dates in it."""
    days = None if counters.is_named_as_birth(column.name) else _read_if_sure(column, table)
    return (days is not None and OngoingDateColumn.of(column, finite(days))) or column


def periods_among(
    candidates: Sequence[Column],
    clock: Column | None,
    others: Sequence[Column],
    table: CachedTable,
) -> Iterator[tuple[Column, bool]]:
    """Those that name a period, by the clock or the dates among the others, and if they rise."""
    times = None if clock is None else _read_if_sure(clock, table)
    dates = (column for column in others if isinstance(column, DateColumn))
    days = [found for column in dates if (found := _read_if_sure(column, table)) is not None]
    for column in candidates:
        values = _read_if_sure(column, table)
        if values is not None and is_period(column, values, times, days):
            steps = np.diff(finite(values))
            yield column, bool(column.is_measure and steps.any() and steps.min() >= 0)


def _read_if_sure(column: Column, table: CachedTable) -> Array | None:
    """None if the day and the month are in doubt."""
    with suppress(InputError), without_warnings():  # the reading that fits gives them
        return column.read(table[column.name], table.form)
    return None
