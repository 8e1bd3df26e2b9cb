"""From the rows of a CSV file or a sheet to named columns: finding the header."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oodit.data.cells import as_text, fold, read_numbers, shown_decimal_mark
from oodit.data.dates import looks_like_date
from oodit.data.readers.frames import column_names
from oodit.data.source import Records, rows_per_chunk
from oodit.errors import InputError, warn

_HEAD_ROWS = 200
_TOTALS = ("total", "totals", "grand total", "sum")


def records_under_header(
    rows: Iterable[Sequence[Any]], title: str, expected: Sequence[str], decimal: str | None = None
) -> Iterator[Records]:
    """Empty rows and any title above the header are passed over. `decimal` is the mark to assume
    if the cells show none."""
    # A lone "" is an empty text in a table of one column, not an empty row.
    filled = (row for row in rows if any(map(_filled, row)) or list(row) == [""])
    head = list(itertools.islice(filled, _HEAD_ROWS))
    if not head:
        return
    start = _header_row(head, title, expected)
    header, body = head[start], head[start + 1 :]
    if len(body) > 3 and _gives_units(body[0], body[1:]):
        warn(f"{title}: passing over the row under the header, which gives units, not numbers.")
        del body[0]
    width = _used_width(header)
    # A column with neither a name nor cells is a margin.
    kept = [i for i in range(width) if any(_filled(r[i]) for r in [header, *body] if i < len(r))]
    names = column_names([as_text(header[i]) for i in kept], title)
    decimal = shown_decimal_mark(cell for row in body for cell in row[:100]) or decimal
    remaining = (
        row
        for row in _without_totals(itertools.chain(body, filled), title)
        if row != header and (width == 1 or list(row) != [""])
    )
    while block := list(itertools.islice(remaining, rows_per_chunk(8 * width))):
        problems = {}
        for place, row in enumerate(block):
            if len(row) != width:
                if _used_width(row) > width:
                    problems[place] = f"the row has {_used_width(row)} cells, the header {width}"
                block[place] = [*row, *[""] * width][:width]
        cells = np.array(block, object)
        columns = {name: cells[:, i] for name, i in zip(names, kept, strict=True)}
        yield Records(columns, problems=problems, decimal=decimal)


def _gives_units(row: Sequence[Any], below: list[Sequence[Any]]) -> bool:
    """No number at all, and words above at least two columns of numbers."""
    own, *others = (read_numbers(np.array(cells, object), None) for cells in [row, *below[:3]])
    if np.isfinite(own).any() or any(len(numbers) != len(own) for numbers in others):
        return False
    return bool(np.sum(np.isinf(own) & np.isfinite(others).all(axis=0)) >= 2)


def _without_totals(rows: Iterator[Sequence[Any]], title: str) -> Iterator[Sequence[Any]]:
    last = next(rows, None)
    for row in rows:
        assert last is not None
        yield last
        last = row
    if last is None:
        return
    first, *rest = [as_text(cell) for cell in last if _filled(cell)] or [""]
    if (
        fold(first).rstrip(":") in _TOTALS
        and np.isfinite(read_numbers(np.array(rest, object), None)).any()
    ):
        warn(f"{title}: passing over the last row, which holds totals.")
    else:
        yield last


def _filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _used_width(row: Sequence[Any]) -> int:
    return next((i + 1 for i in reversed(range(len(row))) if _filled(row[i])), 0)


def _header_row(head: list[Sequence[Any]], title: str, expected: Sequence[str]) -> int:
    if wanted := {fold(name) for name in expected}:
        hits = [len(wanted & {fold(as_text(cell)) for cell in row}) for row in head[:30]]
        if 2 * max(hits) > len(wanted):
            return hits.index(max(hits))
    counts = [sum(map(_filled, row)) for row in head]
    usual = max(Counter(counts).items(), key=lambda pair: pair[::-1])[0]
    # The header may leave an index column unnamed. A title fills one or two cells.
    wide = (i for i, row in enumerate(head) if _used_width(row) >= usual and 2 * counts[i] >= usual)
    start = next(wide)
    if _is_data(head[start], head[start + 1 :]):
        shown = ", ".join(as_text(cell)[:20] for cell in head[start][:4])
        raise InputError(
            f"{title} seems to have no header: its first row ({shown}, ...) looks like data. "
            "Add a first line that names the columns."
        )
    return start


def _is_data(row: Sequence[Any], below: list[Sequence[Any]]) -> bool:
    numbers = read_numbers(np.array(row, object), None)
    numbers = numbers[np.isfinite(numbers)]
    steps = np.diff(numbers)
    # Columns may be numbered: 0, 1, 2, or years, or wavelengths.
    counted = len(steps) > 0 and steps.min() > 0 and (np.ptp(steps) == 0 or len(steps) > 8)
    if len(numbers) and not counted and list(numbers) != [0]:
        return True
    recurring = sum(
        any(i < len(other) and other[i] == cell for other in below if other != row)
        for i, cell in enumerate(row[:50])
        if isinstance(cell, str) and cell.strip() and not cell.strip().isdigit()
    )
    return sum(map(looks_like_date, row)) == 1 or recurring > max(1, len(row[:50]) / 3)
