"""Which of a table's first rows has its names. Titles, metadata and units may stand around it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from oodit.core import Array
from oodit.core.cells import as_text, fold, is_missing, object_array
from oodit.errors import InputError
from oodit.sources.margins import Row, has_cells, is_filled, is_unit, used_width
from oodit.sources.parsing.dates import looks_like_date
from oodit.sources.parsing.numbers import is_number, read_numbers
from oodit.sources.parsing.times import time_of_day

_DEEPEST = 50
#: The types of cells are judged in this many columns, and on this many rows.
_COLUMNS, _ROWS = 50, 10


def names_found(row: Row, wanted: Sequence[str]) -> int:
    return len({fold(name) for name in wanted} & {fold(as_text(cell)) for cell in row})


def header_place(head: list[Row], title: str, expected: Sequence[str]) -> int:
    if expected:
        hits = [names_found(row, expected) for row in head[:_DEEPEST]]
        if 2 * max(hits) > len(set(expected)):
            return hits.index(max(hits))
    counts = {place: sum(map(is_filled, row)) for place, row in enumerate(head) if has_cells(row)}
    usual = max(Counter(counts.values()).items(), key=lambda pair: pair[::-1])[0]
    # The header may leave an index column unnamed. A title fills one or two cells.
    wide = [i for i, count in counts.items() if used_width(head[i]) >= usual and 2 * count >= usual]
    start = _among_metadata(head, wide)
    if _is_data(head[start], head[start + 1 :]):
        shown = ", ".join(as_text(cell)[:20] for cell in head[start][:4])
        raise InputError(
            f"{title} seems to have no header: its first row ({shown}, ...) looks like data. "
            "Add a first line that names the columns."
        )
    return start


def _type_of(cell: Any) -> str:
    if is_missing(cell):
        return "empty"
    if is_number(cell):
        return "number"
    return "time" if looks_like_date(cell) or np.isfinite(time_of_day(cell)) else "word"


def _among_metadata(head: list[Row], wide: list[int]) -> int:
    """Of the `wide` rows before the first record, the one that is most like names."""
    rows = {place: object_array([*head[place], *[""] * _COLUMNS][:_COLUMNS]) for place in wide}
    body = np.array([rows[place] for place in wide[len(wide) // 2 :][-_ROWS:]])
    usual = np.array([list(map(_type_of, row)) for row in body])
    numbers, times, words = (np.mean(usual == each, 0) > 0.5 for each in ("number", "time", "word"))
    is_dense = has_cells(head[wide[-1] - 1])  # some files have an empty line after every row
    worded: list[int] = []
    is_new_block = False
    for place in wide[:_DEEPEST] if numbers.any() else ():
        row = rows[place]
        types = np.array(list(map(_type_of, row)))
        is_record = np.all(types[times] == "time") and "word" not in types[numbers]
        if is_record or np.any((body == row)[:, words & (types == "word")]):
            # Of equals the first, since descriptions come under the names.
            return max(worded, key=lambda each: len(set(rows[each][numbers])), default=wide[0])
        # An empty line, or one with values, ends a block of metadata.
        is_new_block |= is_dense and not has_cells(head[place - 1])
        if not np.isin(types[numbers | times], ("word", "empty")).all():
            is_new_block = True
        elif not worded or _are_names(row[numbers]):
            worded, is_new_block = [place] if is_new_block else [*worded, place], False
    return wide[0]


def _are_names(cells: Array) -> bool:
    """Rather than units, or a record of errors."""
    is_varied = 2 * len(set(cells)) > len(cells)
    return is_varied and not any(map(is_missing, cells)) and not all(map(is_unit, cells))


def _is_data(row: Row, below: list[Row]) -> bool:
    numbers = read_numbers(object_array(row))
    numbers = numbers[np.isfinite(numbers)]
    steps = np.diff(numbers)
    # Columns may be numbered: 0, 1, 2, or years, or wavelengths.
    numbered = len(steps) > 0 and steps.min() > 0 and (np.ptp(steps) == 0 or len(steps) > 8)
    if len(numbers) and not numbered and list(numbers) != [0]:
        return True
    recurring = sum(
        any(i < len(other) and other[i] == cell for other in below if other != row)
        for i, cell in enumerate(row[:50])
        if isinstance(cell, str) and cell.strip() and not cell.strip().isdigit()
    )
    return sum(map(looks_like_date, row)) == 1 or recurring > max(1, len(row[:50]) / 3)
