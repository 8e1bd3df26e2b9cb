"""Tables that come with types: data frames and Arrow batches."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data import limits
from oodit.data.cells import shown_decimal_mark
from oodit.data.source import Records, Source, rows_per_chunk
from oodit.errors import InputError

_FEW_ROWS = 16


def is_frame(data: Any) -> bool:
    """pandas, polars or Arrow, without importing any."""
    return hasattr(data, "columns") and hasattr(data, "shape")


def column_names(header: Iterable[Any], title: str) -> list[str]:
    names = [str(name).strip() or f"Unnamed: {place}" for place, name in enumerate(header)]
    if len(names) > limits.TABLE_COLUMNS:
        raise InputError(
            f"{title} has {len(names):,} columns; the limit is {limits.TABLE_COLUMNS:,}. "
            "Pass wider data as an array."
        )
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{title} has two columns named {twice!r}. Rename one of them.")
    return names


def cell_array(cells: Any) -> Array:
    """One column, with nested values as their JSON text so that each cell can be hashed."""
    array = np.asarray(cells) if hasattr(cells, "dtype") else np.fromiter(cells, object, len(cells))
    if array.dtype.kind == "m":
        seconds: Array = array / np.timedelta64(1, "s")
        return seconds
    if array.ndim > 1:
        array = np.fromiter(array, object, len(array))
    if array.dtype.kind == "O" and not set(map(type, array)).isdisjoint((list, dict, np.ndarray)):
        return np.array([_flat(cell) for cell in array], object)
    return array.astype(object) if array.dtype.kind in "UT" else array


def _flat(cell: Any) -> Any:
    nested = isinstance(cell, list | dict | np.ndarray)
    return json.dumps(cell, default=str, sort_keys=True) if nested else cell


def typed_columns(frame: Any, title: str) -> dict[str, Array]:
    if hasattr(frame, "column_names"):
        header = frame.column_names
        columns = [column.to_numpy(zero_copy_only=False) for column in frame.columns]
    elif hasattr(frame, "get_columns"):
        header, columns = frame.columns, [column.to_numpy() for column in frame.get_columns()]
    else:
        header, columns = frame.columns.tolist(), _pandas_columns(frame)
    return dict(zip(column_names(header, title), map(cell_array, columns), strict=True))


def _pandas_columns(frame: Any) -> list[Array]:
    types = frame.dtypes.tolist()
    if len(frame) > _FEW_ROWS or any(dtype.kind in "mM" for dtype in types):
        return [column.to_numpy() for _, column in frame.items()]
    # A Series for each column would take as long as scoring the row.
    return [
        cells.astype(dtype if isinstance(dtype, np.dtype) else object)
        for cells, dtype in zip(frame.to_numpy(object).T, types, strict=True)
    ]


def typed_chunk(columns: dict[str, Array]) -> Records:
    texts = (cell for cells in columns.values() if cells.dtype == object for cell in cells[:50])
    return Records(columns, decimal=shown_decimal_mark(texts))


def frame_source(frame: Any) -> Source:
    columns, rows = typed_columns(frame, "The table"), frame.shape[0]
    if not columns and rows:
        raise InputError("The table has no columns.")

    def chunks() -> Iterator[Records]:
        size = rows_per_chunk(len(columns))
        for start in range(0, rows, size):
            yield typed_chunk(
                {name: cells[start : start + size] for name, cells in columns.items()}
            )

    return Source("", "table", chunks, rows)
