"""Parquet and Arrow files."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from oodit import stores
from oodit.core import Partition, ReadPlan, Records, TableForm
from oodit.core.records import rows_per_chunk
from oodit.errors import refusing
from oodit.sources.file import File
from oodit.sources.frames import arrow_records, check_width

PARQUET_SUFFIXES = (".parquet", ".pq")
ARROW_SUFFIXES = (".arrow", ".feather")
_BYTES_PER_VALUE = 8
_PARTITION_ROWS = 100_000


def _naming_damage(file: File, form: str) -> AbstractContextManager[None]:
    problem = f"{file.name} cannot be read as {form}"
    advice = "Check the connection" if stores.is_remote(file.path) else "Copy it again"
    return refusing((pa.ArrowException, OSError), problem, f"{advice}.")


def parquet_partitions(file: File, plan: ReadPlan) -> list[Partition]:
    """Row groups, of which small ones are read together."""
    import pyarrow.parquet

    with _naming_damage(file, "Parquet"), stores.for_arrow(file.path) as stream:
        metadata = pyarrow.parquet.read_metadata(stream)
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
        stores.for_arrow(file.path) as stream,
        # In nanoseconds, the year 9999 of Spark's and Hive's times would wrap round to 1816.
        pyarrow.parquet.ParquetFile(
            stream, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        ) as opened,
    ):
        names = _data_columns(opened.schema_arrow)
        declared = _pandas_categoricals(opened.schema_arrow)
        form = TableForm(folder=file.path.parent, categorical=declared)
        size = rows_per_chunk(max(len(names), _row_bytes(opened.metadata) // _BYTES_PER_VALUE))
        for batch in opened.iter_batches(size, groups, names):
            yield arrow_records(batch, file.name, plan, form)


def _data_columns(schema: Any) -> list[str]:
    return [name for name in schema.names if not name.startswith("__index_level")]


def parquet_columns(file: File, plan: ReadPlan) -> list[str]:
    """Those that its records will have, from its footer alone."""
    import pyarrow.parquet

    with _naming_damage(file, "Parquet"), stores.for_arrow(file.path) as stream:
        schema = pyarrow.parquet.read_schema(stream)
    empty = schema.empty_table().select(_data_columns(schema))
    return list(arrow_records(empty, file.name, plan, TableForm()).items)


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
    with _naming_damage(file, "Arrow"), stores.for_arrow(file.path) as stream:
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
