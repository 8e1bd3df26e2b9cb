"""Reading one column's cells as numbers or as categories, however they were typed or stored."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from oodit.arrays import Array

#: Stands for a cell that should hold a number or a date and does not. NaN stands for an empty one.
WORD = np.inf
MISSING_WORDS = frozenset(["", "na", "n/a", "nan", "nat", "null", "none", "?", "-", "#n/a", "<na>"])
_TRUTH = {"true": "true", "yes": "true", "false": "false", "no": "false"}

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


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in MISSING_WORDS
    return cell is None or pd.isna(cell) is True or (isinstance(cell, np.generic) and cell != cell)


def map_distinct(cells: Array, convert: Callable[[Any], Any], dtype: Any) -> Array:
    """`convert` applied to every cell, but run once for each distinct one."""
    if len(cells) < 16:
        return np.array([convert(cell) for cell in cells], dtype)
    codes, distinct = pd.factorize(cells)
    converted: Array = np.array([*map(convert, distinct), convert(None)], dtype)[codes]
    return converted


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


def shown_decimal_mark(cells: Iterable[Any]) -> str | None:
    """The mark used by most of the cells that can be read in only one way."""
    readings = (_readings(cell) for cell in cells if isinstance(cell, str) and len(cell) < 40)
    votes = Counter(next(iter(found)) for found in readings if len(found) == 1)
    return votes.most_common(1)[0][0] if votes else None


def first_ambiguous(cells: Array) -> str | None:
    """A cell such as 1,234, whose comma may group thousands or begin the decimals."""
    texts = (cell for cell in cells if isinstance(cell, str) and "," in cell)
    return next((text for text in texts if len(set(_readings(text).values())) > 1), None)


def read_numbers(cells: Array, decimal: str | None) -> Array:
    """float64, with NaN for an empty cell and `WORD` for one that is no finite number."""

    def convert(cell: Any) -> float:
        if is_missing(cell):
            return np.nan
        if isinstance(cell, Real | Decimal | np.bool_):
            return float(cell)
        found = _readings(str(cell))
        return found.get(decimal or ".", next(iter(found.values()), WORD))

    numbers = None
    if cells.dtype.kind in "biuf" or (cells.dtype == object and decimal != ","):
        with suppress(ValueError, TypeError):
            numbers = cells.astype(np.float64)
    # Python reads 1_2 as twelve, but in a table that is a code.
    if numbers is None or (cells.dtype == object and len(cells) and "_" in str(cells[0])):
        numbers = map_distinct(cells, convert, np.float64)
    numbers[np.isinf(numbers)] = WORD
    return numbers


def shared_unit(cells: Sequence[Any]) -> str | None:
    """The word that most cells have after their number."""
    matches = (
        re.fullmatch(r".*\d\s+([^\d\s]{1,8})\s*", c)
        for c in cells
        if isinstance(c, str) and len(c) < 40
    )
    votes = Counter(match[1] for match in matches if match).most_common(1)
    return votes[0][0] if votes and 2 * votes[0][1] > len(cells) else None


def without_unit(cells: Array, unit: str | None) -> Array:
    if unit is None or cells.dtype != object:
        return cells
    return map_distinct(
        cells, lambda c: c.strip().removesuffix(unit) if isinstance(c, str) else c, object
    )


def as_text(cell: Any) -> str:
    """A cell as a person would write it: 3 rather than 3.0, and nothing for a missing value."""
    if isinstance(cell, str):
        return cell.strip()
    if is_missing(cell):
        return ""
    whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return str(int(cell)) if whole else str(cell)


def fold(text: str) -> str:
    """Without the differences that people do not mean: case, spacing, Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def category(cell: Any) -> str:
    """The form under which a category is known; "" for a missing one."""
    text = fold(as_text(cell))
    if text in MISSING_WORDS:
        return ""
    # A spreadsheet turns the code 007 into 7, and a column with a gap turns 7 into 7.0.
    digits = re.fullmatch(r"0*(\d+)(?:\.0)?", text)
    return digits[1] if digits else _TRUTH.get(text, text)
