"""A table's cells as text, however they were typed or stored."""

import itertools
import json
import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from oodit.core.arrays import Array

#: Stands for a cell that does not hold what its column does. NaN stands for an empty one.
WORD = np.inf
MISSING_WORDS = frozenset(["", "na", "n/a", "nan", "nat", "null", "none", "?", "-", "#n/a", "<na>"])
TRUTH_WORDS = {"true": "true", "yes": "true", "false": "false", "no": "false"}
NESTED = (list, dict, np.ndarray)
#: Most, not all: a few stray cells do not change what a column is.
MOST = 0.8


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in MISSING_WORDS
    if isinstance(cell, NESTED):
        return False
    return cell is None or pd.isna(cell) is True or (isinstance(cell, np.generic) and cell != cell)


def most_are(cells: Array, test: Callable[[Any], Any]) -> bool:
    allowed = len(cells) - math.ceil(MOST * len(cells))
    failures = (True for cell in cells if not test(cell))
    return len(cells) > 0 and not any(itertools.islice(failures, allowed, None))


def object_array(cells: Any) -> Array:
    """With one axis, even if the cells are lists."""
    return np.fromiter(cells, object, len(cells))


def as_json(record: dict[str, Any]) -> str:
    """One line, whatever its cells are."""
    return json.dumps(record, default=lambda c: as_objects(c) if hasattr(c, "tolist") else str(c))


def as_objects(values: Any) -> Any:
    """Of an array or a scalar. NumPy alone would turn a time in nanoseconds into a number."""
    kind = values.dtype.kind if isinstance(values, np.ndarray | np.generic) else ""
    return (values.astype(f"{kind}8[us]") if kind in ("M", "m") else values).tolist()


def joined_cells(pieces: list[Array]) -> Array:
    """Of one column, whose pieces may have been read with different types."""
    is_mixed = len({piece.dtype.kind for piece in pieces}) > 1
    return np.concatenate(pieces, dtype=object if is_mixed else None)


def sample_of_filled(cells: Array, most: int = 2000) -> Array:
    """Cells that are not missing, from all along the column."""
    present = cells[~pd.isna(cells)]
    spread = present[:: max(1, len(present) // most)]
    if cells.dtype.kind in "biuf":
        return np.asarray(spread)
    sample: Array = spread[~map_distinct(spread, is_missing, bool)]
    if len(sample):
        return sample
    rare: Array = present[~map_distinct(present, is_missing, bool)]
    return rare[:most]


def map_distinct(cells: Array, convert: Callable[[Any], Any], dtype: Any) -> Array:
    """`convert` applied to every cell, but run only once for a text or number that recurs."""
    if cells.dtype != object and len(cells) > 16:
        distinct, places = np.unique(cells, return_inverse=True)
        converted: Array = np.array([convert(cell) for cell in distinct], dtype)[places]
        return converted
    # Only texts are remembered: True, 1 and 1.0 are one key of a dict, and a list is none.
    texts = {cell: None for cell in cells if type(cell) is str}
    known = {text: convert(text) for text in texts}
    return np.array([known[cell] if type(cell) is str else convert(cell) for cell in cells], dtype)


def valid_text(text: str) -> str:
    """Half an emoji, which JSON can hold, can be neither written to a file nor tokenised."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def as_text(cell: Any) -> str:
    """A cell as a person would write it: 3 rather than 3.0, and nothing for a missing value."""
    if isinstance(cell, str):
        return valid_text(cell.strip())
    if isinstance(cell, NESTED):
        return json.dumps(cell, default=_plain, sort_keys=True)
    if is_missing(cell):
        return ""
    whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return str(int(cell)) if whole else str(cell)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def fold(text: str) -> str:
    """Without the differences that people do not mean: case, spacing, Unicode form."""
    # Each word takes 50 bytes, so the rest of a huge cell stays in one piece.
    return " ".join(unicodedata.normalize("NFKC", text).lower().split(maxsplit=100_000))


def plain_form(cell: Any) -> str:
    """Folded. A spreadsheet turns the code 007 into 7, and a column with a gap 7 into 7.0."""
    text = fold(as_text(cell))
    digits = re.fullmatch(r"(\d+)(?:\.0)?", text)
    return digits[1].lstrip("0") or "0" if digits else text


def category(cell: Any) -> str:
    """The form under which two labels or groups are the same; "" for a missing one."""
    text = plain_form(cell)
    return "" if text in MISSING_WORDS else TRUTH_WORDS.get(text, text)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "..."
