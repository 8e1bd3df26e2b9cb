"""CSV, TSV, Excel, Parquet and JSON Lines files."""

import csv
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from oodit.data import limits
from oodit.data.readers.frames import cell_array, column_names, typed_chunk, typed_columns
from oodit.data.readers.header import records_under_header
from oodit.data.readers.text_decoding import open_text
from oodit.data.source import Records, Source, rows_per_chunk
from oodit.errors import InputError, warn

_DELIMITERS = [",", ";", "\t", "|"]
_SNIFFED_LINES, _SNIFFED_CHARACTERS = 60, 60_000


def _csv_chunks(path: Path, expected: Sequence[str]) -> Iterator[Records]:
    import clevercsv

    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_CHARACTERS))
    with open_text(path, newline="") as text:
        lines = (line.replace("\0", "") for line in text)  # padding, from fixed-width exports
        head = list(itertools.islice(lines, _SNIFFED_LINES))
        sample = "".join(line for line in head if line.strip())[:_SNIFFED_CHARACTERS]
        dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS) if sample else None
        delimiter = dialect.delimiter if dialect else ","
        # One column has no delimiter, yet its cells may be quoted: split on what cannot occur.
        reader = csv.reader(
            itertools.chain(head, lines),
            delimiter=delimiter or "\x1f",
            skipinitialspace=True,
            strict=bool(delimiter),
        )
        try:
            yield from records_under_header(
                reader, str(path), expected, "." if delimiter == "," else None
            )
        except csv.Error as error:
            raise InputError(
                f"{path}, line {reader.line_num}: {error}. Look there and above for a quote that "
                f"is not closed, or a cell of over {limits.TEXT_CHARACTERS:,} characters."
            ) from error


def _sheet_chunks(path: Path, expected: Sequence[str]) -> Iterator[Records]:
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_path(path)
        sheets = (book.get_sheet_by_name(name) for name in book.sheet_names)
        filled = [sheet for sheet in sheets if sheet.height]
    except python_calamine.CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again."
        ) from error
    if filled:
        largest = max(filled, key=lambda sheet: sheet.height * sheet.width)
        if len(filled) > 1:
            warn(f"{path} has {len(filled)} sheets. Reading the largest, {largest.name!r}.")
        yield from records_under_header(largest.iter_rows(), str(path), expected)


def _parquet_chunks(path: Path, expected: Sequence[str]) -> Iterator[Records]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            names = [
                name for name in file.schema_arrow.names if not name.startswith("__index_level")
            ]
            for batch in file.iter_batches(rows_per_chunk(len(names)), columns=names):
                yield typed_chunk(typed_columns(batch, str(path)))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Copy it again.") from error


def _json_chunks(path: Path, expected: Sequence[str]) -> Iterator[Records]:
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


_READERS: dict[str, Callable[[Path, Sequence[str]], Iterator[Records]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _csv_chunks),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _sheet_chunks),
    **dict.fromkeys((".parquet", ".pq"), _parquet_chunks),
    **dict.fromkeys((".jsonl", ".ndjson"), _json_chunks),
}
TABLE_SUFFIXES = frozenset(_READERS)


def table_source(name: str, path: Path, suffix: str, expected: Sequence[str]) -> Source:
    return Source(name, "table", partial(_READERS[suffix], path, expected))
