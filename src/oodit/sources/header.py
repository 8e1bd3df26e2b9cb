"""From the rows of a CSV file or a sheet to named columns."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oodit.core import ReadPlan, Records, TableForm
from oodit.core.cells import as_text, fold, object_array
from oodit.core.records import in_blocks, rows_per_chunk
from oodit.errors import InputError, counted, listed, warn
from oodit.sources import margins
from oodit.sources.frames import check_width, column_names
from oodit.sources.margins import Row
from oodit.sources.parsing.dates import looks_like_date
from oodit.sources.parsing.numbers import read_numbers

_HEAD_ROWS = 200


def records_under_header(
    rows: Iterable[Row], title: str, plan: ReadPlan, form: TableForm
) -> Iterator[Records]:
    """Whatever is passed over under the header is counted in a warning."""
    remaining = iter(rows)
    head = _head(remaining, title)
    filled = [row for row in head if _has_cells(row)]
    if not filled:
        return
    header = filled[_header_place(filled, title, plan.columns)]
    below = head[next(place for place, row in enumerate(head) if row is header) + 1 :]
    width = _used_width(header)
    # A column with neither a name nor cells is a margin.
    kept = [i for i in range(width) if any(_filled(r[i]) for r in [header, *below] if i < len(r))]
    names = column_names([as_text(header[i]) for i in kept], title)
    passed_over: Counter[str] = Counter()
    records = _records(itertools.chain(below, remaining), header, passed_over)
    records = _without_margins(records, [as_text(name) for name in header], plan, passed_over)
    is_empty = True
    for block in in_blocks(records, rows_per_chunk(8 * width), _characters):
        is_empty = False
        cells, problems = _rectangle(block, width)
        columns = {name: cells[:, i] for name, i in zip(names, kept, strict=True)}
        yield Records(columns, problems=problems, form=form)
    if is_empty and plan.has_model_columns and not names_found(header, plan.columns):
        raise InputError(f"{title} has no header that names {listed(plan.columns)}.")
    if passed_over := +passed_over:
        things = ", ".join(counted(count, what) for what, count in passed_over.items())
        warn(f"{title}: passing over {things}. Row numbers count only the other rows.")


def _head(rows: Iterator[Row], title: str) -> list[Row]:
    head: list[Row] = []
    filled = 0
    for row in itertools.dropwhile(lambda row: not _has_cells(row), rows):
        check_width(_used_width(row), title)
        head.append(row)
        filled += _has_cells(row)
        if filled == _HEAD_ROWS or len(head) == 100 * _HEAD_ROWS:
            break
    return head


def _records(rows: Iterable[Row], header: Row, passed_over: Counter[str]) -> Iterator[Row]:
    """Empty rows at the end shift nothing, so they are not counted."""
    # A lone "" is an empty text in a table of one column, not an empty row.
    empty_text = [""] if _used_width(header) == 1 else None
    empty = 0
    for row in rows:
        if row == header:
            passed_over["repeated header"] += 1
        elif _has_cells(row) or row == empty_text:
            if empty:
                passed_over["empty row"] += empty
                empty = 0
            yield row
        else:
            empty += 1


def _without_margins(
    rows: Iterator[Row], names: Sequence[str], plan: ReadPlan, passed_over: Counter[str]
) -> Iterator[Row]:
    first = list(itertools.islice(rows, 4))
    if first and margins.gives_units(first[0], first[1:], names, plan):
        passed_over["line of units"] += 1
        del first[0]
    last = None
    totals_above = False
    for row in itertools.chain(first, rows):
        if last is not None:
            # Only a fit does not know the categories, among which "sum" may be.
            if plan.for_fit and not totals_above:
                totals_above = margins.totals_place(last) is not None
            yield last
        last = row
    if last is not None and not totals_above and margins.gives_totals(last, names, plan):
        passed_over["line of totals"] += 1
    elif last is not None:
        yield last


def _rectangle(block: list[Row], width: int) -> tuple[Any, dict[int, str]]:
    problems = {}
    for place, row in enumerate(block):
        if len(row) != width:
            if _used_width(row) > width:
                problems[place] = (
                    f"the row has {_used_width(row)} cells, the header {width}: a delimiter "
                    "inside a cell needs double quotes around that cell"
                )
            block[place] = [*row[:width], *[""] * (width - len(row))]
    return np.array(block, object), problems


def _characters(row: Row) -> int:
    try:
        return len("".join(row)) + 8 * len(row)
    except TypeError:  # a sheet, which is in memory already
        return 0


def _filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _has_cells(row: Row) -> bool:
    return any(map(_filled, row))


def _used_width(row: Row) -> int:
    return next((i + 1 for i in reversed(range(len(row))) if _filled(row[i])), 0)


def names_found(row: Row, wanted: Sequence[str]) -> int:
    return len({fold(name) for name in wanted} & {fold(as_text(cell)) for cell in row})


def _header_place(head: list[Row], title: str, expected: Sequence[str]) -> int:
    if expected:
        hits = [names_found(row, expected) for row in head[:30]]
        if 2 * max(hits) > len(set(expected)):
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
