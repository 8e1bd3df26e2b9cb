"""Parquet files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from oodit.data.readers.frames import typed_chunk, typed_columns
from oodit.data.source import Records, rows_per_chunk
from oodit.errors import InputError


def parquet_chunks(path: Path, expected: Sequence[str]) -> Iterator[Records]:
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
