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
    if is_lines:
        return json_lines_chunks(file, hints)
    records = [(_record(item), 0) for item in (whole if isinstance(whole, list) else [whole])]
    return _checked(keyed_chunks(lambda: records, hints, TableForm(folder=file.path.parent)), file)


def _checked(chunks: Iterator[Records], file: File) -> Iterator[Records]:
    for chunk in chunks:
        if not chunk.items:
            raise InputError(
                f"{file.name} holds no JSON records. It needs one {{...}} object on each line, or "
                "in a .json file a list of them."
            )
        check_width(len(chunk.items), file.name)
        yield chunk
