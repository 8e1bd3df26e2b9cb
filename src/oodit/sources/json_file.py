"""JSON Lines files, and JSON files that hold a list of objects."""

import json
from collections.abc import Iterator
from typing import Any

from oodit.core import ReadPlan, Records, TableForm
from oodit.errors import InputError
from oodit.sources.file import File, open_lines
from oodit.sources.frames import check_width
from oodit.sources.keyed_records import Record, keyed_chunks


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _record(value: Any) -> Record:
    return value if isinstance(value, dict) else None


def json_lines_chunks(file: File, plan: ReadPlan) -> Iterator[Records]:
    def records() -> Iterator[tuple[Record, int]]:
        with open_lines(file) as lines:
            yield from ((_record(_parsed(line)), len(line)) for line in lines if line.strip())

    return _checked(keyed_chunks(records, plan, TableForm(folder=file.path.parent)), file)


def json_chunks(file: File, plan: ReadPlan) -> Iterator[Records]:
    with open_lines(file) as lines:
        first = next((line for line in lines if line.strip()), "")
        is_lines = not first or isinstance(_parsed(first), dict)
        whole = None if is_lines else _parsed(first + "".join(lines))
        is_alone = not any(line.strip() for line in lines)
    by_column = _rows_of_columns(_parsed(first) if is_lines and is_alone else whole)
    if is_lines and by_column is None:
        return json_lines_chunks(file, plan)
    whole = by_column or whole
    records = [(_record(item), 0) for item in (whole if isinstance(whole, list) else [whole])]
    return _checked(keyed_chunks(lambda: records, plan, TableForm(folder=file.path.parent)), file)


def _rows_of_columns(value: Any) -> list[dict[str, Any]] | None:
    """pandas writes a frame as one object for each column, with the rows' numbers as its keys."""
    columns = list(value.values()) if isinstance(value, dict) else []
    if not columns or not all(
        isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns
    ):
        return None
    if not columns[0] or not all(key.isdigit() for key in columns[0]):
        return None
    return [{name: cells[row] for name, cells in value.items()} for row in columns[0]]


def _checked(chunks: Iterator[Records], file: File) -> Iterator[Records]:
    for chunk in chunks:
        if not chunk.items:
            raise InputError(
                f"{file.name} holds no JSON records. It needs one {{...}} object on each line, or "
                "in a .json file a list of them."
            )
        check_width(len(chunk.items), file.name)
        yield chunk
