"""JSON Lines files, and JSON files that hold a table."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from oodit.core import ReadPlan, Records, TableForm
from oodit.errors import InputError, refusing
from oodit.sources.file import File, open_lines
from oodit.sources.frames import check_width
from oodit.sources.json_layouts import is_columns, rows_inside
from oodit.sources.keyed_records import Record, keyed_chunks


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _record(value: Any) -> Record:
    return value if isinstance(value, dict) else None


def _first_line(file: File) -> tuple[str, bool]:
    """The first that is not blank, and whether it is the only one."""
    with open_lines(file) as lines:
        filled = (line for line in lines if line.strip())
        return next(filled, ""), next(filled, None) is None


def json_lines_chunks(file: File, plan: ReadPlan) -> Iterator[Records]:
    #: For each blank line, how many records come before it.
    blanks: list[int] = []

    def records() -> Iterator[tuple[Record, int]]:
        blanks.clear()
        with open_lines(file) as lines:
            for place, line in enumerate(lines):
                if line.strip():
                    yield _record(_parsed(line)), len(line)
                else:
                    blanks.append(place - len(blanks))

    def with_lines() -> Iterator[Records]:
        start = 0
        for chunk in _checked(
            keyed_chunks(records, plan, TableForm(folder=file.path.parent)), file
        ):
            rows = np.arange(start, start := start + len(chunk))
            yield replace(chunk, lines=rows + 1 + np.searchsorted(blanks, rows, "right"))

    first, is_alone = _first_line(file)
    if first.lstrip().startswith("[") and (is_alone or _parsed(first) is None):
        return json_chunks(file, plan)
    return with_lines()


def json_chunks(file: File, plan: ReadPlan) -> Iterator[Records]:
    first, is_alone = _first_line(file)
    if not first or (not is_alone and isinstance(_parsed(first), dict)):
        return json_lines_chunks(file, plan)
    invalid = refusing((ValueError, RecursionError), f"{file.name} is not valid JSON", "Mend it.")
    with invalid, open_lines(file) as lines:
        whole = json.loads("".join(lines))
    records = [(_record(item), 0) for item in _items(whole, plan, file.name)]
    return _checked(keyed_chunks(lambda: records, plan, TableForm(folder=file.path.parent)), file)


def _items(whole: Any, plan: ReadPlan, title: str) -> list[Any]:
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) else [whole]
    if (rows := rows_inside(whole, plan, title)) is not None:
        return rows
    if is_columns(whole, plan):
        return [dict(zip(whole, row, strict=True)) for row in zip(*whole.values(), strict=True)]
    return [whole]


def _checked(chunks: Iterator[Records], file: File) -> Iterator[Records]:
    for chunk in chunks:
        if not chunk.items:
            raise InputError(
                f"{file.name} holds no JSON records. It needs one {{...}} object on each line, or "
                "in a .json file a list of them."
            )
        check_width(len(chunk.items), file.name)
        yield chunk
