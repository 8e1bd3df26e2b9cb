"""Times of day and durations, in seconds."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from oodit.core.cells import WORD, is_missing

DAY = 86_400

_CLOCK = re.compile(
    r"(\d\d?)(?:[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?|\.(\d\d)\.(\d\d))?\s*(?:([ap])\.?m\.?)?"
    r"(?:z| ?(?:utc|gmt)(?:[+-]\d\d?(?::?\d\d)?)?|[+-]\d\d:?\d\d)?",
    re.I,
)
_COLONS = re.compile(r"(-?)(?:(\d{1,6}) days?,? )?(\d{1,6}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?")
_UNIT = r"(?:d|days?|h|hr|hours?|m|min|minutes?|s|sec|seconds?|ms)"
_SPELT = re.compile(
    rf"(?:\d{{1,9}}(?:\.\d{{1,9}})? ?{_UNIT},? ?){{2,5}}|\d{{1,9}} days?"
    r"|-\d{1,6} days \+[\d:.]{8,18}|P(?=T?\d)(?:\d+[WD])?(?:T(?:[\d.]+[HMS]){1,3})?"
)
_ONE_UNIT = re.compile(rf"\d{{1,9}}(?:\.\d{{1,9}})? ?{_UNIT}")
#: A spreadsheet stores a duration of over a day as a date just after this one.
_SPREADSHEET_START = datetime.datetime(1899, 12, 31)


def time_of_day(cell: Any) -> float:
    """Since midnight, as the clock showed it. NaN if the cell is empty, `WORD` if it is no time."""
    if is_missing(cell):
        return np.nan
    if isinstance(cell, np.datetime64):
        cell = pd.Timestamp(cell)
    if isinstance(cell, datetime.time | datetime.datetime):
        return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return duration(cell) if 0 <= duration(cell) < DAY else WORD
    match = _CLOCK.fullmatch(cell.strip()) if isinstance(cell, str) else None
    if match is None or not any(match.groups()[1:]):
        return WORD
    hours, half = int(match[1]), (match[6] or "").lower()
    minutes = int(match[2] or match[4] or 0)
    seconds = float((match[3] or match[5] or "0").replace(",", "."))
    if half and hours <= 12:
        hours = hours % 12 + 12 * (half == "p")
    total = 3600 * hours + 60 * minutes + seconds
    return total % DAY if minutes < 60 and seconds <= 60 and total <= DAY else WORD


def leading_parts(cell: Any) -> list[str]:
    """The parts of a cell such as 1:02:10 or 32:10. Any other cell has none."""
    is_bare = isinstance(cell, str) and re.fullmatch(r"\d+(:\d\d){1,2}([.,]\d+)?", cell.strip())
    return cell.strip().split(":") if is_bare else []


def duration(cell: Any, minutes_first: bool = False) -> float:
    """NaN if the cell is empty, `WORD` if it is no duration. `minutes_first` is for 32:10."""
    if is_missing(cell):
        return np.nan
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return float(pd.Timedelta(cell) / pd.Timedelta(1, "s"))
    if isinstance(cell, datetime.time):
        return time_of_day(cell)
    if isinstance(cell, datetime.datetime) and cell.year <= 1900 and cell.tzinfo is None:
        return (cell - _SPREADSHEET_START).total_seconds()
    text = cell.strip() if isinstance(cell, str) and len(cell) < 60 else ""
    if match := _COLONS.fullmatch(text):
        return _from_colons(match, minutes_first)
    if _SPELT.fullmatch(text) or _ONE_UNIT.fullmatch(text):
        found = pd.to_timedelta(re.sub(r"(?<=\d)( ?)d\b", r"\1D", text), errors="coerce")
        return WORD if pd.isna(found) else duration(found)
    return WORD


def _from_colons(match: re.Match[str], minutes_first: bool) -> float:
    sign, days, first, second, third, fraction = match.groups()
    if third is None and (minutes_first or fraction):
        seconds = 60 * int(first) + int(second)
    else:
        seconds = 3600 * int(first) + 60 * int(second) + int(third or 0)
    clock = seconds + float((fraction or "0").replace(",", "."))
    if sign and days:  # Python writes minus one hour as "-1 day, 23:00:00"
        return clock - DAY * int(days)
    return (-1 if sign else 1) * (DAY * int(days or 0) + clock)


def looks_like_duration(cell: Any) -> bool:
    """A cell such as 5m is not enough: it may be metres or millions."""
    lone = isinstance(cell, str) and re.fullmatch(r"[\d.]+ ?[mdhs]", cell.strip())
    return not lone and bool(np.isfinite(duration(cell)))


def format_time(seconds: float) -> str:
    minutes, rest = divmod(round(seconds) % DAY, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{rest:02}" if rest else "")


def format_duration(seconds: float) -> str:
    if abs(seconds) < 60:
        return f"{seconds:.4g} s"
    minutes, rest = divmod(round(abs(seconds)), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60}:{minutes % 60:02}:{rest:02}"
