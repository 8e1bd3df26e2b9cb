"""Reading one column's cells as dates, in days since 1970."""

import datetime
import re
from typing import Any, Literal

import numpy as np
import pandas as pd

from oodit.arrays import Array
from oodit.data.cells import WORD, is_missing, map_distinct

Order = Literal["day", "month"]

_NUMERIC = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(?:\d{4}|\d\d)(?![\d.])")
_YEAR_FIRST = re.compile(r"\d{4}([/.-])\d\d?\1\d\d?(?![\d.])")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED = re.compile(
    rf"(?:[a-z]+,? )?(?:\d\d?[a-z]{{0,2}}[ /-]{_MONTH}|{_MONTH} \d\d?[a-z]{{0,2}}),?[ /-]\d\d", re.I
)


def looks_like_date(cell: Any) -> bool:
    if isinstance(cell, str):
        return any(form.match(cell.strip()) for form in (_YEAR_FIRST, _NUMERIC, _NAMED))
    return isinstance(cell, datetime.date | np.datetime64)


def shown_order(cells: Array) -> tuple[Order | None, str | None]:
    """Which comes first in dates such as 25/04/2025, and a cell that could be read both ways."""
    order: Order | None = None
    doubtful = None
    for cell in cells:
        if isinstance(cell, str) and (match := _NUMERIC.match(cell.strip())):
            first, second = int(match[1]), int(match[3])
            if max(first, second) > 12:
                order = order or ("day" if first > 12 else "month")
            elif first != second:
                doubtful = doubtful or cell
    return order, doubtful


def read_dates(cells: Array, order: Order | None) -> Array:
    """float64, with NaN for an empty cell and `WORD` for one that is no date. Times are in UTC."""
    if cells.dtype.kind == "M":
        days: Array = (cells - np.datetime64(0, "s")) / np.timedelta64(1, "D")
        return days
    days = map_distinct(cells, lambda cell: np.nan if is_missing(cell) else WORD, np.float64)
    # pandas would put the day first in 2025-04-03 too, so each form is read apart.
    forms = map_distinct(cells, _form, np.int8)
    for form in (1, 2):
        if (rows := forms == form).any():
            stamps = pd.to_datetime(
                [cell.strip() if isinstance(cell, str) else cell for cell in cells[rows]],
                format="mixed",
                dayfirst=form == 2 and order == "day",
                errors="coerce",
                utc=True,
            )
            parsed = read_dates(stamps.tz_localize(None).to_numpy(), None)
            days[rows] = np.where(np.isnan(parsed), WORD, parsed)
    return days


def _form(cell: Any) -> int:
    """0: no date. 1: the order is plain. 2: day and month are both numbers, before the year."""
    numeric = isinstance(cell, str) and _NUMERIC.match(cell.strip())
    return 2 if numeric else int(not is_missing(cell) and looks_like_date(cell))


def format_date(days: float) -> str:
    return str(np.datetime64(round(days * 86400), "s")).removesuffix("T00:00:00").replace("T", " ")
