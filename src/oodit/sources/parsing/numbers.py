"""Numbers, with either decimal mark, and with grouping, currency signs or a unit."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from oodit.core import Array, TableForm
from oodit.core.cells import WORD, fold, is_missing, map_distinct

_DECORATION = re.compile(
    r"[$€£¥%\s]|(?<=\d)['\u2019](?=\d{3})|^'|^(?:usd|eur|gbp|chf)|(?:usd|eur|gbp|chf)$"
)
_EXPONENT = r"(?:e[+-]?\d+)?"
_FORMS = {
    ".": re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:,\d\d)*(?:,\d{{3}})+|\d+|(?=\.\d))(?:\.\d*)?{_EXPONENT}"
    ),
    ",": re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:\.\d{{3}})+|\d+|(?=,\d))(?:,\d*)?{_EXPONENT}"),
}
_PLAIN_TYPES = {float, int, bool, Decimal, type(None)}
_LONGEST_EVIDENCE = 40


def _readings(text: str) -> dict[str, float]:
    """The number that the text spells under each decimal mark that fits it."""
    bare = _DECORATION.sub("", fold(text).replace("\u2212", "-"))
    if bare.startswith("(") and bare.endswith(")"):  # an accountant's minus
        bare = "-" + bare[1:-1]
    elif bare.endswith("-"):
        bare = "-" + bare[:-1]
    return {
        mark: float(bare.replace("," if mark == "." else ".", "").replace(mark, "."))
        for mark, form in _FORMS.items()
        if form.fullmatch(bare)
    }


def _with_each_mark(cell: Any) -> tuple[float, float]:
    if is_missing(cell):
        return np.nan, np.nan
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        cell = pd.Timedelta(cell).total_seconds()
    if isinstance(cell, Real | Decimal | np.bool_):
        try:
            return float(cell), float(cell)
        except OverflowError:
            return WORD, WORD
    found = _readings(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell))
    only = next(iter(found.values()), WORD)
    return found.get(".", only), found.get(",", only)


def both_readings(cells: Array) -> tuple[Array, Array]:
    """With a decimal point, and with a decimal comma. They differ for a cell such as 1,234."""
    pairs = map_distinct(cells, _with_each_mark, np.float64).reshape(-1, 2)
    pairs[np.isinf(pairs)] = WORD
    return pairs[:, 0], pairs[:, 1]


def _joined(cells: Array) -> str | None:
    """None unless every cell is a text."""
    try:
        return "".join(cells.tolist())
    except TypeError:
        return None


def plain_numbers(cells: Array) -> Array | None:
    """The quick way to `both_readings(cells)[0]`, if no cell needs a closer look."""
    if cells.dtype.kind == "m":
        seconds: Array = cells / np.timedelta64(1, "s")
        return seconds
    if cells.dtype == object:
        text = _joined(cells)
        # Python reads 1_2 as twelve, but in a table that is a code.
        plain = set(map(type, cells)) <= _PLAIN_TYPES if text is None else "_" not in text
    else:
        plain = cells.dtype.kind in "biuf"
    with suppress(ValueError, OverflowError):
        if plain:
            numbers = cells.astype(np.float64)
            numbers[np.isinf(numbers)] = WORD
            if cells.dtype == object and (gaps := np.isnan(numbers)).any():
                numbers[gaps] = both_readings(cells[gaps])[0]
            return numbers
    return None


def read_numbers(cells: Array) -> Array:
    """float64, with NaN for an empty cell and `WORD` for one that is no finite number."""
    numbers = plain_numbers(cells)
    return both_readings(cells)[0] if numbers is None else numbers


def is_number(cell: Any) -> bool:
    return bool(np.isfinite(_with_each_mark(cell)[0]))


def _shown_mark(cell: Any) -> str:
    """The only decimal mark that fits the cell, "?" if that matters and both do, or else ""."""
    if not isinstance(cell, str) or len(cell) > _LONGEST_EVIDENCE:
        return ""
    found = _readings(cell) if "." in cell or "," in cell else {}
    if len(found) == 1:
        return next(iter(found))
    return "?" if len(set(found.values())) > 1 else ""


def shown_mark(cells: Iterable[Any]) -> str | None:
    """The decimal mark that the cells show. One stray cell does not settle many doubtful ones."""
    votes = Counter(map(_shown_mark, cells))
    mark = "," if votes[","] > votes["."] else "."
    return mark if votes[mark] >= min(3, max(1, votes["?"] / 10)) else None


def first_doubtful_comma(cells: Array) -> str | None:
    """A cell such as 1,234, whose comma may group thousands or begin the decimals."""
    texts = (cell for cell in cells if isinstance(cell, str) and "," in cell)
    return next((text for text in texts if _shown_mark(text) == "?"), None)


@dataclass(eq=False)
class RowMarks:
    """The decimal mark that each row's own numbers show. No row is evidence for another."""

    columns: Sequence[Array]

    @cached_property
    def any_comma(self) -> bool:
        texts = (cells for cells in self.columns if cells.dtype == object)
        return any("," in (_joined(cells) or "".join(map(str, cells))) for cells in texts)

    @cached_property
    def shown(self) -> Array:
        """ "." or "," for a row that shows only that, and "" for the others."""
        marks = np.array([map_distinct(cells, _shown_mark, "U1") for cells in self.columns])
        point, comma = (marks == ".").any(axis=0), (marks == ",").any(axis=0)
        return np.select([point & ~comma, comma & ~point], [".", ","], "")


def shared_unit(cells: Array) -> str | None:
    """The word that most cells have after their number."""
    texts = (cell for cell in cells if isinstance(cell, str) and len(cell) < _LONGEST_EVIDENCE)
    matches = (re.fullmatch(r".*\d\s+([^\d\s]{1,8})\s*", text) for text in texts)
    votes = Counter(match[1] for match in matches if match).most_common(1)
    return votes[0][0] if votes and 2 * votes[0][1] > len(cells) else None


def without_unit(cells: Array, unit: str | None) -> Array:
    def bare(cell: Any) -> Any:
        return cell.strip().removesuffix(unit or "") if isinstance(cell, str) else cell

    if unit is None or cells.dtype != object:
        return cells
    return np.fromiter(map(bare, cells), object, len(cells))


@dataclass(eq=False)
class NumberFormat:
    """A cell such as 1,234 is read by the other numbers in its row, or else by the kind of file
    and by these fields. Other rows never have a say."""

    #: The decimal mark and the delimiter of the fit's file, if it had them.
    decimal: str | None = None
    delimiter: str | None = None
    #: What the fit's file wrote after each number, as in "3.5 kg".
    unit: str | None = None
    #: The least and the greatest training value.
    known_range: list[float] | None = None

    def read(self, cells: Array, form: TableForm) -> Array:
        cells = without_unit(cells, self.unit)
        mark = self._usual_mark(form.delimiter)
        # In a frame or a comma-separated file, nothing makes 1.234 a thousand.
        plain_points = mark == "." and form.delimiter in (None, ",")
        plain = plain_numbers(cells)
        if plain is not None:
            no_commas = mark == "." and not (form.row_marks and form.row_marks.any_comma)
            if cells.dtype != object or plain_points or no_commas:
                return plain
        by_point, by_comma = both_readings(cells)
        values = (by_point if mark == "." else by_comma).copy()
        doubtful = np.flatnonzero(np.isfinite(by_point) & (by_point != by_comma))
        if len(doubtful):
            marks = self._marks(by_point[doubtful], by_comma[doubtful], doubtful, form)
            values[doubtful] = np.where(marks == ".", by_point[doubtful], by_comma[doubtful])
        return values

    def _usual_mark(self, delimiter: str | None) -> str:
        if self.decimal is not None and delimiter in (None, self.delimiter):
            return self.decimal
        return "," if delimiter == ";" else "."

    def _marks(self, by_point: Array, by_comma: Array, rows: Array, form: TableForm) -> Array:
        """The decimal mark of each doubtful cell. It depends on no other row."""
        usual = self._usual_mark(form.delimiter)
        written = np.where(np.abs(by_point) < np.abs(by_comma), ".", ",")
        marks = np.full(len(rows), usual)
        is_plain_file = form.delimiter in (None, ",")
        if not is_plain_file:
            # Such files come with either mark. The two readings lie a thousandfold apart.
            point_fits, comma_fits = self._is_plausible(by_point), self._is_plausible(by_comma)
            by_size = np.where(point_fits, ".", ",")
            other = np.where(point_fits != comma_fits, by_size, self.decimal or usual)
            marks = np.where(written == usual, usual, other)
        if form.row_marks is None:
            return marks
        shown = form.row_marks.shown[rows]
        is_settled = is_plain_file & (written == usual)
        return np.where((shown != "") & ~is_settled, shown, marks)

    def _is_plausible(self, values: Array) -> Array:
        low, high = self.known_range or (np.inf, -np.inf)
        least = 0 if low <= 0 <= high else min(abs(low), abs(high))
        return (np.abs(values) >= least / 10) & (np.abs(values) <= 10 * max(abs(low), abs(high)))
