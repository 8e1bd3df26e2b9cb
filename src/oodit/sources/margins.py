"""Rows that stand among a table's records and are none: units, and totals.

A faulty record can look like either. A row is passed over only on evidence, because scoring a row
of units costs one false alarm, while passing over a fault hides it.
"""

import re
from collections.abc import Sequence
from typing import Any

from oodit.core import ReadPlan
from oodit.core.cells import as_text, fold, is_missing
from oodit.sources.parsing.numbers import is_number

Row = Sequence[Any]

TOTALS = ("total", "totals", "grand total", "sum")
_SYMBOL = r"[kmcdhnpµμugt]?(?:m|g|s|l|a|v|w|j|n|k|f|c|t|b|hz|pa|wh|ah|va|var|bar|mol|cal|bit|ω)"
_WORD = (
    r"h|hr|min|sec|d|y|yr|in|ft|yd|mi|lb|oz|gal|psi|atm|mmhg|rpm|bpm|mph|kph|kn|ppm|ppb|db|ph|rad|"
    r"deg|degc|degf|lux|lx|ohm|hp|btu|pc|pcs|ha|rh|usd|eur|gbp|chf|jpy|unit|count|percent|pct|"
    r"(?:kilo|centi|milli|micro)?(?:met(?:er|re)|gram|lit(?:er|re)|second|watt|volt|amp)|"
    r"minute|hour|day|week|month|year|inch|inches|feet|mile|pound|ton|tonne|degree|celsius|"
    r"fahrenheit|kelvin|dollar|euro|cent|knot|piece|point|per|sq|of|utc|text|date|yyyy|dd|"
    r"avg|smp|tot|max|std|counter|analog"
)
_UNIT = re.compile(rf"(?:{_SYMBOL}|(?:{_WORD})s?)[23]?|[123]")
_TIME_FORMAT = re.compile(r"(?=.*(?:yy|hh:))(?:[dmyhst]{1,4}[ /.:-]){1,7}[dmyhst]{1,4}", re.I)
_MOST_LINES = 3


def is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def has_cells(row: Row) -> bool:
    return any(map(is_filled, row))


def used_width(row: Row) -> int:
    return next((i + 1 for i in reversed(range(len(row))) if is_filled(row[i])), 0)


def is_time_format(cell: Any) -> bool:
    """Such as dd.MM.yyyy HH:mm."""
    return isinstance(cell, str) and _TIME_FORMAT.fullmatch(cell.strip(" []()")) is not None


def is_unit(cell: Any) -> bool:
    text = fold(as_text(cell))
    if re.fullmatch(r"[(\[]?[-%‰°$€£¥][)\]]?", text):
        return True
    words = re.findall(r"\w+", text) if len(text) < 30 else []
    return bool(words) and all(map(_UNIT.fullmatch, words))


def _holds_known_category(row: Row, names: Sequence[str], plan: ReadPlan) -> bool:
    return any(map(plan.is_known_category, names, row))


def lines_of_units(rows: Sequence[Row], names: Sequence[str], plan: ReadPlan) -> int:
    """How many of the rows under the header describe its columns. Any words above units do."""
    count = 0
    for place, row in enumerate(rows[:_MOST_LINES]):
        if any(map(is_number, row)) or _holds_known_category(row, names, plan):
            break
        if _gives_units(row, rows[place + 1 :], plan):
            count = place + 1
    return count


def _gives_units(row: Row, below: Sequence[Row], plan: ReadPlan) -> bool:
    if any(map(is_time_format, row)):
        return True
    if {as_text(cell) for cell in row} == {"", "-"}:  # a record would mark all its gaps alike
        return True
    filled = [place for place, cell in enumerate(row) if not is_missing(cell)]
    above_numbers = [
        place
        for place in filled
        if any(place < len(other) and is_number(other[place]) for other in below[:3])
    ]
    if above_numbers and all(is_unit(row[place]) for place in above_numbers):
        return True
    # A fit loses nothing by it, and would otherwise learn that words are normal in these columns.
    return plan.for_fit and len(above_numbers) >= 2 and len(below) >= 3


def totals_place(row: Row) -> int | None:
    """Where the row has a word such as Total, before its other cells."""
    for place, cell in enumerate(row):
        if not isinstance(cell, str):
            return None
        if cell.strip():
            return place if len(cell) < 20 and fold(cell).rstrip(":") in TOTALS else None
    return None


def gives_totals(row: Row, names: Sequence[str], plan: ReadPlan) -> bool:
    """Whether a last row sums the others, given that no row above it starts in the same way."""
    place = totals_place(row)
    if place is None or _holds_known_category(row, names, plan):
        return False
    return any(map(is_number, row[place + 1 :]))
