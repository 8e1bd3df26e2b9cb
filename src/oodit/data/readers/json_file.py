"""JSON Lines files, and JSON files that hold a list of objects."""

import json
from collections.abc import Iterator
from typing import Any

from oodit.data.readers.frames import check_width
from oodit.data.readers.hints import File, Hints
from oodit.data.readers.keyed_records import Record, keyed_chunks
from oodit.data.readers.text_decoding import open_lines
from oodit.data.source import Records
from oodit.data.table_form import TableForm
from oodit.errors import InputError


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _record(value: Any) -> Record:
    return value if isinstance(value, dict) else None


def json_lines_chunks(file: File, hints: Hints) -> Iterator[Records]:
    def records() -> Iterator[tuple[Record, int]]:
        with open_lines(file) as lines:
            yield from ((_record(_parsed(line)), len(line)) for line in lines if line.strip())

    return _checked(keyed_chunks(records, hints, TableForm(folder=file.path.parent)), file)


def json_chunks(file: File, hints: Hints) -> Iterator[Records]:
    with open_lines(file) as lines:
        first = next((line for line in lines if line.strip()), "")
        is_lines = not first or isinstance(_parsed(first), dict)
        whole = None if is_lines else _parsed(first + "".join(lines))
        is_alone = not any(line.strip() for line in lines)
    by_column = _rows_of_columns(_parsed(first) if is_lines and is_alone else whole)
    if is_lines and by_column is None:
        return json_lines_chunks(file, hints)
    whole = by_column or whole
    records = [(_record(item), 0) for item in (whole if isinstance(whole, list) else [whole])]
    return _checked(keyed_chunks(lambda: records, hints, TableForm(folder=file.path.parent)), file)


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
