"""What to make of a column, judged from the training data."""

import re

import numpy as np
import pandas as pd

from oodit.arrays import Array
from oodit.data.cells import (
    as_text,
    category,
    is_missing,
    map_distinct,
    read_numbers,
    shared_unit,
    without_unit,
)
from oodit.data.dates import looks_like_date, shown_order
from oodit.data.table.columns import Column
from oodit.numerics.geometry.scaling import LARGEST

FREE_TEXT = "free text"
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|uuid|serial|unnamed)($|[\W_]))|[a-z]I[dD]$")
_TIME_NAME = re.compile(r"time|date|epoch|(^|[\W_])(ts|at)$", re.I)
#: Fewer rows than this rise or differ by chance too easily.
_ENOUGH_ROWS = 10


def infer_column(name: str, cells: Array, decimal: str | None, keep: bool) -> Column | str:
    """The column, or the reason to leave it out. With `keep`, only an empty one is left out."""
    present = cells[~pd.isna(cells)]
    sample = [c for c in present[:: max(1, len(present) // 2000)] if not is_missing(c)]
    if not sample and cells.dtype == object:
        sample = list(present[~map_distinct(present, is_missing, bool)])
    if not sample:
        return "empty"
    if any(map(_has_no_text, sample)):
        return "Python objects, which have no value to read"
    # Most, not all: a stray word does not change what a column is.
    most = 0.8 * len(sample)
    if sum(map(looks_like_date, sample)) >= most:
        order = shown_order(cells)[0] if cells.dtype == object else None
        column = Column(name, "date", order=order)
    elif _are_numbers(
        without_unit(np.array(sample, object), unit := shared_unit(sample)), decimal, most
    ):
        written = cells.dtype == object and any(re.search("[.,]", str(c)) for c in sample)
        column = Column(name, "number", decimal=decimal if written else None, unit=unit)
    else:
        return _categories(name, cells, keep)
    values = column.read(cells, decimal)
    values = values[np.isfinite(values)].clip(-LARGEST, LARGEST)
    return (None if keep else _why_not_a_measure(column, values)) or column


def _has_no_text(cell: object) -> bool:
    """Such an object prints as its address in memory, which no two runs share."""
    return not isinstance(cell, str) and re.search(r" at 0x[0-9a-fA-F]+>", str(cell)) is not None


def _are_numbers(sample: Array, decimal: str | None, most: float) -> bool:
    if any(isinstance(cell, bool | np.bool_) for cell in sample):
        return False
    if any(isinstance(cell, str) and re.fullmatch(r"0\d+", cell.strip()) for cell in sample):
        return False  # codes such as 007
    return bool(np.isfinite(read_numbers(sample, decimal)).sum() >= most)


def _categories(name: str, cells: Array, keep: bool) -> Column | str:
    counts = pd.Series(map_distinct(cells, category, object)).value_counts()
    named = counts.drop("", errors="ignore")
    once = int((named == 1).sum())
    wordy = np.mean([len(text.split()) for text in named.index[:500]]) >= 4
    rows = named.sum()
    varied = rows >= _ENOUGH_ROWS and (once > 0.7 * rows or (wordy and once > 0.1 * rows + 1))
    numbered = _ID_NAME.search(name) and len(named) > max(_ENOUGH_ROWS, rows / 5)
    if not keep and (varied or numbered):
        return FREE_TEXT if wordy else "an id"
    boolean = set(named.index) <= {"true", "false"}
    spellings = {as_text(cell).lower() for cell in pd.unique(cells)} - set(counts.index)
    return Column(
        name,
        "boolean" if boolean else "category",
        sorted(counts.index),
        spellings=sorted(spellings),
    )


def _why_not_a_measure(column: Column, values: Array) -> str | None:
    distinct = len(np.unique(values))
    steps = np.diff(values)
    if len(values) > 2 and np.all(steps == 1) and column.type == "number" and values[0] in (0, 1):
        return "a row number"
    if distinct < _ENOUGH_ROWS:
        return None
    # Logs arrive a little out of order, and some are written newest first.
    sorted_ = max(np.mean(steps >= 0), np.mean(steps <= 0)) >= 0.98
    sorted_ &= abs(np.corrcoef(np.arange(len(values)), values.argsort().argsort())[0, 1]) > 0.95
    unique, whole = distinct >= 0.95 * len(values), bool(np.all(values == np.round(values)))
    epoch = values.min() >= 1e9 and values.max() < 4e12
    if column.type == "date" or (_TIME_NAME.search(column.name) and (sorted_ or epoch)):
        if sorted_:
            return "a timestamp that only grows"
        return "a timestamp" if unique and (column.type == "number" or not whole) else None
    if (
        whole
        and _ID_NAME.search(column.name)
        and distinct > len(values) / 5
        and "index" not in column.name.lower()
    ):
        return "an id"
    consecutive = distinct >= 20 and np.ptp(values) < 1.5 * distinct
    if unique and ((whole and (sorted_ or consecutive)) or (sorted_ and epoch)):
        return "a serial number"
    return None
