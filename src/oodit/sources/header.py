"""From the rows of a CSV file or a sheet to named columns."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oodit.core import Array, ReadPlan, Records, TableForm
from oodit.core.cells import as_text
from oodit.core.records import in_blocks, rows_per_chunk
from oodit.errors import InputError, counted, listed, warn
from oodit.sources import margins
from oodit.sources.csv_blocks import Line, Parsed
from oodit.sources.frames import check_width, column_names
from oodit.sources.header_place import header_place, names_found
from oodit.sources.margins import Row, has_cells, is_filled, used_width

_HEAD_ROWS = 200
#: So many short rows among the first, and such a share of them, are a habit of the file.
_MANY_SHORT, _SHARE_SHORT = 3, 0.1

#: Its cells by column, its `Records.problems` and its `Records.lines`.
_Chunk = tuple[Any, dict[int, str], Array | None]


def records_under_header(
    rows: Iterable[Any],
    title: str,
    plan: ReadPlan,
    form: TableForm,
    on_header: Callable[[Row], None] | None = None,
) -> Iterator[Records]:
    """Whatever is passed over under the header is counted in a warning.

    Once `on_header` has been called, later `rows` may be `Parsed`.
    """
    remaining = iter(rows)
    head = _head(remaining, title)
    if not head:
        return
    # Campbell's loggers write a title, the names, the units, and how each value was sampled.
    filled = [place for place, row in enumerate(head) if has_cells(row)]
    if head[0][0] == "TOA5" and len(filled) >= 3:
        head = [head[filled[1]], *head[filled[2] + 2 :]]
    header, *below = head[header_place(head, title, plan.columns) :]
    width = used_width(header)
    # A column with neither a name nor cells is a margin.
    kept = [i for i in range(width) if any(is_filled(r[i]) for r in [header, *below] if i < len(r))]
    names = column_names([as_text(header[i]) or _name_below(below, i) for i in kept], title)
    passed_over: Counter[str] = Counter()
    records = _records(itertools.chain(below, remaining), header, passed_over)
    records = _without_margins(records, [as_text(name) for name in header], plan, passed_over)
    is_empty = True
    if on_header is not None:
        on_header(header)
    if is_trimmed := _is_trimmed([row for row in below if has_cells(row)], width):
        warn(f"{title}: many rows end before the header does. The cells they lack count as empty.")
    for cells, problems, lines in _as_columns(records, width, is_trimmed):
        is_empty = False
        columns = {name: cells[i] for name, i in zip(names, kept, strict=True)}
        yield Records(columns, problems=problems, form=form, lines=lines)
    if is_empty and plan.has_model_columns and not names_found(header, plan.columns):
        raise InputError(f"{title} has no header that names {listed(plan.columns)}.")
    if passed_over := +passed_over:
        things = ", ".join(counted(count, what) for what, count in passed_over.items())
        warn(f"{title}: passing over {things}. Row numbers count only the other rows.")


def _is_trimmed(rows: list[Row], width: int) -> bool:
    """Some exporters leave out the empty cells at the end of each row. In any other file, a row
    that is short has been cut."""
    short = sum(len(row) < width for row in rows)
    keeps_empty_ends = any(len(row) >= width and row[width - 1] == "" for row in rows)
    return short >= max(_MANY_SHORT, _SHARE_SHORT * len(rows)) and not keeps_empty_ends


def _name_below(below: list[Row], place: int) -> str:
    """An inverter heads its times with nothing but their format."""
    cells = (row[place] for row in below[:3] if place < len(row))
    return "time" if any(map(margins.is_time_format, cells)) else ""


def _head(rows: Iterator[Row], title: str) -> list[Row]:
    head: list[Row] = []
    filled = 0
    for row in itertools.dropwhile(lambda row: not has_cells(row), rows):
        check_width(used_width(row), title)
        head.append(row)
        filled += has_cells(row)
        if filled == _HEAD_ROWS or len(head) == 100 * _HEAD_ROWS:
            break
    return head


def _records(rows: Iterable[Row], header: Row, passed_over: Counter[str]) -> Iterator[Row]:
    """Empty rows at the end shift nothing, so they are not counted."""
    # A lone "" is an empty text in a table of one column, not an empty row.
    empty_text = [""] if used_width(header) == 1 else None
    empty = 0
    for row in rows:
        if not isinstance(row, Parsed) and row == header:
            passed_over["repeated header"] += 1
        elif isinstance(row, Parsed) or has_cells(row) or row == empty_text:
            if empty:
                passed_over["empty row"] += empty
                empty = 0
            yield row
        else:
            empty += 1


def _without_margins(
    rows: Iterator[Row], names: Sequence[str], plan: ReadPlan, passed_over: Counter[str]
) -> Iterator[Row]:
    first = list(itertools.islice(rows, 8))
    count = margins.lines_of_units(first, names, plan)
    passed_over["line of units" if count == 1 else "header line"] = count
    del first[:count]
    last = None
    totals_above = False
    for row in itertools.chain(first, rows):
        if last is not None:
            # Only a fit does not know the categories, among which "sum" may be.
            if plan.for_fit and not totals_above:
                totals_above = margins.totals_place(last) is not None
            yield last
        last = row
    if isinstance(last, Parsed):
        yield last
    elif last is not None and not totals_above and margins.gives_totals(last, names, plan):
        passed_over["line of totals"] += 1
    elif last is not None:
        yield last


def _as_columns(records: Iterable[Any], width: int, is_trimmed: bool) -> Iterator[_Chunk]:
    for are_parsed, run in itertools.groupby(records, lambda row: isinstance(row, Parsed)):
        if are_parsed:
            yield from ((cells, {}, first + np.arange(len(cells[0]))) for cells, first in run)
        else:
            blocks = in_blocks(run, rows_per_chunk(8 * width), _characters)
            yield from (_rectangle(block, width, is_trimmed) for block in blocks)


def _rectangle(block: list[Any], width: int, is_trimmed: bool) -> _Chunk:
    problems, lines = {}, None
    if isinstance(block[0], Line):
        problems = {place: row.problem for place, row in enumerate(block) if row.problem}
        lines = np.array([row.number for row in block])
    for place, row in enumerate(block):
        if len(row) == width:
            continue
        if used_width(row) > width:
            cure = "a delimiter inside a cell needs double quotes around that cell"
            counts = f"the row has {used_width(row)} cells, the header {width}"
            problems.setdefault(place, f"{counts}: {cure}")
        elif len(row) < width and not is_trimmed:
            counts = f"the row has {counted(len(row), 'cell')}, the header {width}"
            problems.setdefault(place, f"{counts}: it seems to have been cut short")
        block[place] = [*row[:width], *[""] * (width - len(row))]
    return np.array(block, object).T, problems, lines


def _characters(row: Row) -> int:
    try:
        return len("".join(row)) + 8 * len(row)
    except TypeError:  # a sheet, which is in memory already
        return 0
