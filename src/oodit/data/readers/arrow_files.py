"""Parquet and Arrow files, and folders of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from oodit.data.readers.frames import arrow_records, check_width
from oodit.data.readers.hints import File, Hints
from oodit.data.source import Records, rows_per_chunk
from oodit.data.table_form import TableForm
from oodit.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".pq")
ARROW_SUFFIXES = (".arrow", ".feather")
_BYTES_PER_VALUE = 8


@contextmanager
def _naming_damage(file: File, form: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(
            f"{file.name} cannot be read as {form} ({error}). Copy it again."
        ) from error


def parquet_chunks(file: File, hints: Hints) -> Iterator[Records]:
    import pyarrow.parquet

    form = TableForm(folder=file.path.parent)
    with (
        _naming_damage(file, "Parquet"),
        pyarrow.parquet.ParquetFile(file.path, buffer_size=2**20, pre_buffer=False) as opened,
    ):
        names = [name for name in opened.schema_arrow.names if not name.startswith("__index_level")]
        check_width(len(names), file.name)
        form = replace(form, categorical=_pandas_categoricals(opened.schema_arrow))
        size = rows_per_chunk(max(len(names), _row_bytes(opened.metadata) // _BYTES_PER_VALUE))
        for batch in opened.iter_batches(size, columns=names):
            yield arrow_records(batch, file.name, hints, form)


def _pandas_categoricals(schema: Any) -> frozenset[str]:
    """Parquet keeps a dictionary type only for text. pandas notes the others beside it."""
    columns = (schema.pandas_metadata or {}).get("columns", [])
    return frozenset(str(c["name"]) for c in columns if c.get("pandas_type") == "categorical")


def _row_bytes(metadata: Any) -> int:
    """A row that holds a photo or an embedding is far larger than its number of columns says."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)


def arrow_chunks(file: File, hints: Hints) -> Iterator[Records]:
    import pyarrow as pa

    with _naming_damage(file, "Arrow"), pa.memory_map(str(file.path)) as stream:
        is_stream = stream.read(6) != b"ARROW1"  # as Hugging Face saves a dataset
        stream.seek(0)
        reader = pa.ipc.open_stream(stream) if is_stream else pa.ipc.open_file(stream)
        batches = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
        for batch in batches:
            yield from table_chunks(batch, file.name, hints, TableForm(folder=file.path.parent))


def table_chunks(table: Any, title: str, hints: Hints, form: TableForm) -> Iterator[Records]:
    size = rows_per_chunk(table.nbytes // max(table.num_rows, 1) // _BYTES_PER_VALUE)
    for start in range(0, table.num_rows, size):
        yield arrow_records(table.slice(start, size), title, hints, form)


def in_natural_order(parts: list[str]) -> list[str]:
    """part-2 comes before part-10."""
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), part))


def folder_chunks(folder: File, parts: list[str], hints: Hints) -> Iterator[Records]:
    """`parts` are relative paths. A subfolder such as `city=Oslo` gives its rows that column."""
    first: tuple[str, set[str]] | None = None
    for part in parts:
        file = File(folder.path / part, str(Path(folder.name, part)))
        read = arrow_chunks if file.path.suffix.lower() in ARROW_SUFFIXES else parquet_chunks
        partitions = [name.split("=", 1) for name in Path(part).parent.parts if "=" in name]
        for chunk in read(file, hints):
            for name, value in partitions:
                cell = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                chunk.items.setdefault(unquote(name), np.full(len(chunk), cell, object))
            first = first or (part, set(chunk.items))
            if differing := sorted(first[1] ^ set(chunk.items)):
                raise InputError(
                    f"{folder.name}: only one of its parts {first[0]} and {part} has the column "
                    f"{differing[0]!r}. Pass the files that belong to one table."
                )
            yield chunk
