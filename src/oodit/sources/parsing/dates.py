"""Dates, in days since 1970 (UTC)."""

import datetime
import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oodit.core import Array, DateOrder
from oodit.core.cells import WORD, is_missing, map_distinct
from oodit.sources.parsing.numbers import read_numbers

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?Z?)?", re.ASCII)
_NUMERIC = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(?:\d{4}|\d\d)(?![\d.])")
_YEAR_FIRST = re.compile(r"\d{4}([/.-])\d\d?\1\d\d?(?![\d.])|(?:19|20)\d\d-(?:0[1-9]|1[0-2])$")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED = re.compile(
    rf"(?:[a-z]+,? )?(?:\d\d?[a-z]{{0,2}}[ /-]{_MONTH}|{_MONTH} +\d\d?[a-z]{{0,2}}),?[ /-]\d\d"
    rf"|{_MONTH}[ -](?:19|20)\d\d$",
    re.I,
)
_DOTTED_TIME = re.compile(r"(?<=[ T])(\d\d?)\.(\d\d)\.(\d\d)$")
_ZONE = re.compile(r"(?<=[\dMm] )(?![AP]M\b)[A-Z]{2,5}\b(?![+-]\d)(?= \d{4}$|$)")
#: CST, BST and IST each name several zones. They are taken for North America, Britain and India.
_ZONES_BY_OFFSET = {
    "+0000": "UT UTC GMT WET",
    "+0100": "CET MEZ BST WEST WAT",
    "+0200": "CEST MESZ EET SAST",
    "+0300": "EEST MSK EAT",
    "+0530": "IST",
    "+0800": "HKT SGT AWST",
    "+0900": "JST KST",
    "+1000": "AEST",
    "+1100": "AEDT",
    "+1200": "NZST",
    "+1300": "NZDT",
    "-0300": "BRT ADT",
    "-0400": "EDT AST",
    "-0500": "EST CDT",
    "-0600": "CST MDT",
    "-0700": "MST PDT",
    "-0800": "PST AKDT",
    "-0900": "AKST",
    "-1000": "HST",
}
_OFFSETS = {zone: offset for offset, zones in _ZONES_BY_OFFSET.items() for zone in zones.split()}
#: A spreadsheet counts days from the end of 1899.
_SERIAL_OF_1970 = 25_569
_LONGEST = 80


def looks_like_date(cell: Any) -> bool:
    if isinstance(cell, str):
        text = cell.strip()
        if numeric := _NUMERIC.match(text):  # 18.00.00 is a time
            smaller, larger = sorted([int(numeric[1]), int(numeric[3])])
            return len(text) < _LONGEST and 1 <= smaller <= 12 and larger <= 31
        return len(text) < _LONGEST and any(form.match(text) for form in (_YEAR_FIRST, _NAMED))
    return isinstance(cell, datetime.date | np.datetime64)


class OrderEvidence(NamedTuple):
    """What dates such as 25/04/2025 show of which number is the day."""

    #: How many distinct cells show each order.
    votes: Counter[DateOrder]
    #: A cell that could be read both ways.
    doubtful: str | None

    @property
    def order(self) -> DateOrder | None:
        return self.votes.most_common(1)[0][0] if self.votes else None


def order_evidence(cells: Array) -> OrderEvidence:
    votes: Counter[DateOrder] = Counter()
    doubtful = None
    texts = cells if cells.dtype == object else ()
    for text in dict.fromkeys(cell for cell in texts if isinstance(cell, str)):
        if match := _NUMERIC.match(text.strip()):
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


def read_dates(cells: Array, order: DateOrder | None) -> Array:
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
    forms = map_distinct(cells, _form, "U7")
    days = np.full(len(cells), WORD)
    days[forms == "other"] = _from_numbers(read_numbers(cells[forms == "other"]))
    # pandas would put the day first in 2025-04-03 too, so each form is read apart.
    for form in ("plain", "numeric"):
        if (rows := forms == form).any():
            stamps = pd.to_datetime(
                map_distinct(cells[rows], _standard, object),
                format="mixed",
                dayfirst=form == "numeric" and order == "day",
                errors="coerce",
                utc=True,
            )
            parsed = read_dates(stamps.tz_localize(None).to_numpy(), None)
            days[rows] = np.where(np.isnan(parsed), WORD, parsed)
    return days


def _form(cell: Any) -> str:
    if is_missing(cell) or not looks_like_date(cell):
        return "other"
    return "numeric" if isinstance(cell, str) and _NUMERIC.match(cell.strip()) else "plain"


def _standard(cell: Any) -> Any:
    """As pandas reads it in every release and every local time zone."""
    if not isinstance(cell, str):
        return cell
    text = _DOTTED_TIME.sub(r"\1:\2:\3", cell.strip())
    # One cell in nanoseconds would narrow the years that pandas accepts in all the others.
    text = re.sub(r"(:\d\d\.\d{6})\d+", r"\1", text)
    if ":" in text and (zone := _ZONE.search(text)):
        return text.replace(zone[0], _OFFSETS[zone[0]]) if zone[0] in _OFFSETS else None
    return text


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
