"""Columns that name the period in which a row was recorded, such as its year.

Once a period is over it never comes back, so every later row would have a new value. A month in
three years of data does come back, and is a fair feature.
"""

import numpy as np

from oodit.core import Array
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.counters import ENOUGH_VALUES, words_of

_CALENDAR_WORDS = {"year", "yr", "season", "quarter", "month", "week", "day", "period"}
_IDLE_WORDS = {"name", "number", "of", "fiscal", "calendar", "iso"}
#: With no name to go by, each of three periods must hold this share of the rows.
_LEAST_SHARE = 0.02
#: Years are those of the recording if the last holds this share. A film's or a car's holds less.
_RECENT_SHARE = 0.15


def is_period(column: Column, values: Array, times: Array | None, dates: list[Array]) -> bool:
    """Each array has a value for each row. `times` order the rows, and `dates` are in days."""
    is_filled = np.isfinite(values)
    if is_filled.sum() < ENOUGH_VALUES:
        return False
    words = [word for word in words_of(column.name) if word not in _IDLE_WORDS]
    # With another word, as in year_built or grace_period, it is a trait of the row.
    is_named = bool(words) and _CALENDAR_WORDS.issuperset(words)
    filled = values[is_filled]
    if column.type == "number" and np.all((filled % 1 == 0) & (filled > 1900) & (filled < 2100)):
        years = (1970 + np.floor((days + 0.5) / 365.2425) for days in dates)
        is_of_date = any(np.mean(values == each) > 0.9 for each in years)
        is_recent = np.mean(filled >= np.quantile(filled, 0.99)) > _RECENT_SHARE
        if is_of_date or (is_recent and is_named):
            return True
    if times is not None:
        filled = filled[np.lexsort([filled, times[is_filled]])]
    counts = np.sort(np.unique(filled, return_counts=True)[1])
    never_returns = np.count_nonzero(np.diff(filled)) < len(counts)
    if not never_returns or len(counts) > len(filled) / ENOUGH_VALUES:
        return False
    if times is None:  # the rows may merely be sorted by a category
        return is_named and (column.is_measure or len(counts) == 1)
    least = max(ENOUGH_VALUES, _LEAST_SHARE * len(filled))
    return is_named or bool(len(counts) > 2 and counts[-3] >= least)
