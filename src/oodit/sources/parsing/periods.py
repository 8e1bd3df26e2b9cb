"""Weeks, months and quarters, each of which stands for its first day."""

import datetime
import re

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR, _MONTH = r"(?P<year>(?:1[6-9]|2[01])\d\d)", r"(?P<month>0?[1-9]|1[0-2])"
_NAME = rf"(?P<name>{'|'.join(MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\.?"
_FORMS = [
    re.compile(form, re.I | re.ASCII)
    for form in (
        rf"{_YEAR}[ -]?M{_MONTH}",
        rf"{_YEAR}[/-](?=\d\d){_MONTH}",
        rf"{_MONTH}[/-]{_YEAR}",
        rf"{_YEAR}[ -]{_NAME}",
        rf"{_NAME}[ /-]{_YEAR}",
        rf"{_NAME}-(?P<year>\d\d)",
        rf"{_YEAR}[ /-]?Q(?P<quarter>[1-4])",
        rf"Q(?P<quarter>[1-4])[ /-]?{_YEAR}",
        rf"{_YEAR}[ -]?W(?P<week>[0-5]?\d)(?:-(?P<day>[1-7]))?",
    )
]
#: Every form starts in one of these ways. Most cells can be told at once not to.
_START = re.compile(r"[a-z]|\d{4}[ /-]?[a-z]|[\d/-]{6,7}$", re.I)


def period_in(text: str) -> dict[str, str] | None:
    """Its parts by name, if the text is such a period."""
    matches = (form.fullmatch(text) for form in _FORMS) if _START.match(text) else ()
    return next((match.groupdict() for match in matches if match), None)


def first_day(parts: dict[str, str], year: int) -> str | None:
    """As 2025-04-01. None for a week that the year does not have."""
    if "week" in parts:
        try:
            return str(
                datetime.date.fromisocalendar(year, int(parts["week"]), int(parts["day"] or 1))
            )
        except ValueError:
            return None
    if "name" in parts:
        return f"{year}-{MONTHS.index(parts['name'].lower()) + 1:02}-01"
    return f"{year}-{int(parts.get('month') or 3 * int(parts['quarter']) - 2):02}-01"
