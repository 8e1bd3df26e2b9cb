"""Dates, in days since 1970 (UTC)."""

import datetime
import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oodit.core import Array, DateOrder
from oodit.core.cells import WORD, is_missing, map_distinct
from oodit.sources.parsing import periods
from oodit.sources.parsing.numbers import read_numbers
from oodit.sources.parsing.zones import with_plain_offset

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?Z?)?", re.ASCII)
_NUMERIC = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?![\d.])")
_YEAR_FIRST = re.compile(r"\d{4}([/.-])\d\d?\1\d\d?(?![\d.])")
_MONTH = rf"(?:{'|'.join(periods.MONTHS)})[a-z]*\.?"
_NAMED = re.compile(
    rf"\[?(?:[a-z]+,? )?(?:\d\d?[a-z]{{0,2}}[ /-]{_MONTH}|{_MONTH} +\d\d?[a-z]{{0,2}}),?[ /-]\d\d",
    re.I,
)
#: The two digits that a date ends with, if those are its year.
_SHORT_YEAR = re.compile(
    rf"(?:\d\d?([/.-])\d\d?\1|\d\d?[ /-]{_MONTH}[ /-]|{_MONTH}-)(?P<year>\d\d)(?![\d.:/-])", re.I
)
#: What pandas would misread or refuse, and what to write in its place.
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"^\[(.*)\]$", r"\1"),
        (r"(/\d{4}):(?=\d\d:)", r"\1 "),  # Apache's 03/Mar/2025:10:00:00
        (r"(?<=-\d\d),(?=\d\d?:)", " "),
        (r"(?<=-\d\d)/\d{4}-\d\d-\d\d$", ""),  # a week, as pandas writes one
        (r"(?<=[ T])(\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3"),
        # One cell in nanoseconds would narrow the years that pandas accepts in all the others.
        (r"(:\d\d\.\d{6})\d+", r"\1"),
    ]
]
#: A year of two digits is among the hundred from this one on, unless a fit finds earlier ones.
USUAL_FIRST_YEAR = 1976
#: A spreadsheet counts days from the end of 1899.
_SERIAL_OF_1970 = 25_569
_LONGEST = 100


def looks_like_date(cell: Any) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, datetime.date | np.datetime64 | pd.Period)
    if len(text := cell.strip()) >= _LONGEST:
        return False
    if numeric := _NUMERIC.match(text):  # 18.00.00 is a time
        smaller, larger = sorted([int(numeric[1]), int(numeric[3])])
        return 1 <= smaller <= 12 and larger <= 31
    return bool(_YEAR_FIRST.match(text) or _NAMED.match(text) or periods.period_in(text))


def distinct_texts(cells: Array) -> list[str]:
    """Trimmed, in the order in which they first occur."""
    texts = cells if cells.dtype == object else ()
    return list(dict.fromkeys(cell.strip() for cell in texts if isinstance(cell, str)))


def short_years(cells: Array) -> list[int]:
    matches = map(_SHORT_YEAR.match, distinct_texts(cells))
    return [int(match["year"]) for match in matches if match]


class OrderEvidence(NamedTuple):
    """What dates such as 25/04/2025 show of which number is the day."""

    #: How many distinct cells show each order.
    votes: Counter[DateOrder]
    #: A cell that could be read both ways.
    doubtful: str | None

    @property
    def order(self) -> DateOrder | None:
        return self.votes.most_common(1)[0][0] if self.votes else None


def order_evidence(cells: Array, known: DateOrder | None = None) -> OrderEvidence:
    """If the year is `known` to come first, only a date that ends in four digits is open."""
    votes: Counter[DateOrder] = Counter()
    doubtful = None
    for text in distinct_texts(cells):
        if (match := _NUMERIC.match(text)) and (known != "year" or len(match[4]) == 4):
            first, second = int(match[1]), int(match[3])
            if min(first, second) <= 12 < max(first, second):
                votes["day" if first > 12 else "month"] += 1
            elif first != second and first <= 12:
                doubtful = doubtful or text
    return OrderEvidence(votes, doubtful)


def order_by_custom(cell: str | None) -> DateOrder | None:
    """No country writes 03.04.2025 with the month first."""
    match = None if cell is None else _NUMERIC.match(cell.strip())
    return "day" if match and match[2] == "." else None


def needs_order(cells: Array) -> bool:
    """Whether any cell has its day and its month as numbers, before the year."""
    return cells.dtype == object and any(
        isinstance(cell, str) and _NUMERIC.match(cell.strip()) for cell in cells
    )


def read_dates(cells: Array, order: DateOrder | None, first_year: int = USUAL_FIRST_YEAR) -> Array:
    """float64, with NaN for an empty cell and `WORD` for one that is no date.

    `order` settles only the cells that can be read both ways.
    """
    if cells.dtype.kind == "M":
        days: Array = (cells - np.datetime64(0, "s")) / np.timedelta64(1, "D")
        return days
    if cells.dtype == object and all(type(cell) is str and _ISO.fullmatch(cell) for cell in cells):
        stamps = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        if not stamps.hasnans:  # many times as fast, and how most logs are written
            return read_dates(stamps.tz_localize(None).to_numpy(), None)
    is_date = map_distinct(cells, lambda cell: not is_missing(cell) and looks_like_date(cell), bool)
    days = np.full(len(cells), WORD)
    days[~is_date] = _from_numbers(read_numbers(cells[~is_date]))
    if is_date.any():
        standard = map_distinct(cells[is_date], lambda c: _standard(c, order, first_year), object)
        stamps = pd.to_datetime(standard, format="mixed", errors="coerce", utc=True)
        parsed = read_dates(stamps.tz_localize(None).to_numpy(), None)
        days[is_date] = np.where(np.isnan(parsed), WORD, parsed)
    return days


def _standard(cell: Any, order: DateOrder | None, first_year: int) -> Any:
    """As pandas reads it in every release, in every year and in every local time zone."""

    def year(digits: str) -> int:
        return int(digits) if len(digits) == 4 else first_year + (int(digits) - first_year) % 100

    if not isinstance(cell, str):
        return cell.start_time if isinstance(cell, pd.Period) else cell
    text = cell.strip()
    if numeric := _NUMERIC.match(text):
        first, second, last = numeric.group(1, 3, 4)
        if order == "year" and len(last) == 2:
            last, first, second = first, second, last
        elif int(first) > 12 or (order == "day" and int(second) <= 12):
            first, second = second, first
        if int(first) > 12:
            return None
        text = f"{year(last):04}-{first:0>2}-{second:0>2}{text[numeric.end() :]}"
    elif period := periods.period_in(text):
        return periods.first_day(period, year(period["year"]))
    elif short := _SHORT_YEAR.match(text):
        text = f"{text[: short.start('year')]}{year(short['year'])}{text[short.end() :]}"
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    return with_plain_offset(text) if ":" in text else text


def _from_numbers(numbers: Array) -> Array:
    """Spreadsheet serials, 20250403, and seconds or milliseconds since 1970. Their sizes differ."""

    def within(low: float, high: float) -> Array:
        return (numbers >= low) & (numbers < high)

    days = np.select(
        [np.isnan(numbers), within(1e4, 8e4), within(1e8, 5e9), within(1e11, 5e12)],
        [np.nan, numbers - _SERIAL_OF_1970, numbers / 864e2, numbers / 864e5],
        WORD,
    )
    if (packed := within(19e6, 21e6)).any():
        digits = numbers[packed].astype(np.int64).astype(str)
        stamps = pd.to_datetime(digits, format="%Y%m%d", errors="coerce").to_numpy()
        days[packed] = np.nan_to_num(read_dates(stamps, None), nan=WORD)
    return days


def format_date(days: float) -> str:
    return str(np.datetime64(round(days * 86400), "s")).removesuffix("T00:00:00").replace("T", " ")
