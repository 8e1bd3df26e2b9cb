"""Parquet and Arrow files, and folders of them."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from oodit.core import Partition, ReadPlan, Records, TableForm
from oodit.core.records import rows_per_chunk
from oodit.errors import InputError, refusing
from oodit.sources.file import File
from oodit.sources.frames import arrow_records, check_width

PARQUET_SUFFIXES = (".parquet", ".pq")
ARROW_SUFFIXES = (".arrow", ".feather")
_BYTES_PER_VALUE = 8
_PARTITION_ROWS = 100_000


def _naming_damage(file: File, form: str) -> AbstractContextManager[None]:
    problem = f"{file.name} cannot be read as {form}"
    return refusing((pa.ArrowException, OSError), problem, "Copy it again.")


def parquet_partitions(file: File, plan: ReadPlan) -> list[Partition]:
    """Row groups, of which small ones are read together."""
    import pyarrow.parquet

    with _naming_damage(file, "Parquet"):
        metadata = pyarrow.parquet.read_metadata(file.path)
        check_width(len(metadata.schema.to_arrow_schema()), file.name)
    lengths = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
    places = (np.cumsum(lengths) - lengths) // _PARTITION_ROWS
    runs = (np.flatnonzero(places == place).tolist() for place in np.unique(places))
    return [
        Partition(partial(_parquet_chunks, file, run, plan), sum(lengths[each] for each in run))
        for run in runs
    ]


def _parquet_chunks(file: File, groups: list[int], plan: ReadPlan) -> Iterator[Records]:
    import pyarrow.parquet

    with (
        _naming_damage(file, "Parquet"),
        pyarrow.parquet.ParquetFile(file.path, buffer_size=2**20, pre_buffer=False) as opened,
    ):
        names = [name for name in opened.schema_arrow.names if not name.startswith("__index_level")]
        declared = _pandas_categoricals(opened.schema_arrow)
        form = TableForm(folder=file.path.parent, categorical=declared)
        size = rows_per_chunk(max(len(names), _row_bytes(opened.metadata) // _BYTES_PER_VALUE))
        for batch in opened.iter_batches(size, groups, names):
            yield arrow_records(batch, file.name, plan, form)


def _pandas_categoricals(schema: Any) -> frozenset[str]:
    """Parquet keeps a dictionary type only for text. pandas notes the others beside it."""
    columns = (schema.pandas_metadata or {}).get("columns", [])
    return frozenset(str(c["name"]) for c in columns if c.get("pandas_type") == "categorical")


def _row_bytes(metadata: Any) -> int:
    """A row that holds a photo or an embedding is far larger than its number of columns says."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)


def arrow_partitions(file: File, plan: ReadPlan) -> list[Partition]:
    return [Partition(partial(_arrow_chunks, file, plan))]


def _arrow_chunks(file: File, plan: ReadPlan) -> Iterator[Records]:
    with _naming_damage(file, "Arrow"), pa.memory_map(str(file.path)) as stream:
        is_stream = stream.read(6) != b"ARROW1"  # as Hugging Face saves a dataset
        stream.seek(0)
        reader = pa.ipc.open_stream(stream) if is_stream else pa.ipc.open_file(stream)
        batches = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
        for batch in batches:
            yield from table_chunks(batch, file.name, plan, TableForm(folder=file.path.parent))


def table_chunks(table: Any, title: str, plan: ReadPlan, form: TableForm) -> Iterator[Records]:
    size = rows_per_chunk(table.nbytes // max(table.num_rows, 1) // _BYTES_PER_VALUE)
    for start in range(0, table.num_rows, size):
        yield arrow_records(table.slice(start, size), title, plan, form)


def in_natural_order(parts: list[str]) -> list[str]:
    """part-2 comes before part-10."""
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), part))


def folder_partitions(folder: File, parts: list[str], plan: ReadPlan) -> list[Partition]:
    """`parts` are relative paths. A subfolder such as `city=Oslo` gives its rows that column."""

    def read(part: str, partition: Partition) -> Iterator[Records]:
        for chunk in partition.read():
            for name, cell in _hive_cells(part).items():
                chunk.items.setdefault(name, np.full(len(chunk), cell, object))
            yield chunk

    def read_alike(part: str, partition: Partition) -> Iterator[Records]:
        for chunk in read(part, partition):
            if not first:
                first.append(next((p, set(c.items)) for p, e in found for c in read(p, e)))
            other, columns = first[0]
            if differing := sorted(columns ^ set(chunk.items)):
                raise InputError(
                    f"{folder.name}: only one of its parts {other} and {part} has the column "
                    f"{differing[0]!r}. Pass the files that belong to one table."
                )
            yield chunk

    first: list[tuple[str, set[str]]] = []
    found: list[tuple[str, Partition]] = []
    for part in parts:
        file = File(folder.path / part, str(Path(folder.name, part)))
        cut = arrow_partitions if file.path.suffix.lower() in ARROW_SUFFIXES else parquet_partitions
        found += [(part, partition) for partition in cut(file, plan)]
    return [Partition(partial(read_alike, part, each), each.length) for part, each in found]


def _hive_cells(part: str) -> dict[str, str | None]:
    """As text, since a guess of their type would turn the code 007 into 7."""
    pairs = (name.split("=", 1) for name in Path(part).parent.parts if "=" in name)
    return {unquote(k): None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}
