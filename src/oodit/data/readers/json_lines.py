"""JSON Lines files: one object on each line."""

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from oodit.data.readers.frames import cell_array, column_names, typed_chunk
from oodit.data.readers.text_decoding import open_text
from oodit.data.source import Records, rows_per_chunk
from oodit.errors import InputError


def json_chunks(path: Path, expected: Sequence[str]) -> Iterator[Records]:
    def parse(line: str) -> dict[str, Any] | None:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            return None
        return record if isinstance(record, dict) else None

    def records() -> Iterator[dict[str, Any] | None]:
        with open_text(path) as lines:
            yield from (parse(line) for line in lines if line.strip())

    # A record may leave out a key, so the columns are known only after one whole pass.
    keys = list({key: None for record in records() for key in record or ()})
    names = column_names(keys, str(path))
    stream = records()
    while block := list(itertools.islice(stream, rows_per_chunk(8 * len(keys)))):
        if not keys:
            raise InputError(f"{path} is not JSON Lines: it needs one {{...}} object on each line.")
        cells = (cell_array([(record or {}).get(key) for record in block]) for key in keys)
        chunk = typed_chunk(dict(zip(names, cells, strict=True)))
        broken = (row for row, record in enumerate(block) if record is None)
        chunk.problems = dict.fromkeys(broken, "the line is not a JSON object")
        yield chunk
