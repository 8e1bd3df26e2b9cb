"""Arrays, sparse matrices, tensors, lists and dicts."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from oodit.core import Array, Partition, ReadPlan, Records, Source, TableForm, limits
from oodit.core.cells import fold, valid_text
from oodit.core.records import IMAGES_PER_CHUNK, TEXTS_PER_CHUNK, rows_per_chunk, sliced
from oodit.errors import InputError
from oodit.numerics.pixels import full_scale
from oodit.sources.frames import table_source
from oodit.sources.json_layouts import is_columns, rows_inside
from oodit.sources.keyed_records import keyed_chunks

_NO_PLAN = ReadPlan()


def object_source(data: Any, plan: ReadPlan) -> Source | None:
    has_inputs = isinstance(data, Image.Image | Iterable) or hasattr(data, "__len__")
    is_one_value = isinstance(data, str | bytes | set) or getattr(data, "ndim", 1) == 0
    is_ours = (has_inputs or hasattr(data, "__array__")) and not is_one_value
    return memory_source(data, plan=plan) if is_ours else None


def memory_source(data: Any, labels: Array | None = None, plan: ReadPlan = _NO_PLAN) -> Source:
    if hasattr(data, "tocsr"):
        return _sparse_source(data, plan)
    if isinstance(data, pd.Series) and _is_row(data, plan):
        return table_source(pd.DataFrame([data]), plan)
    if isinstance(data, pd.Series) and _is_channel(data, plan):
        return table_source(data.to_frame("value" if data.name is None else data.name), plan)
    if isinstance(data, Mapping) and (rows := rows_inside(data, plan, "The data")) is not None:
        data = rows
    if isinstance(data, Mapping) and is_columns(data, plan):
        return table_source(pd.DataFrame({name: list(data[name]) for name in data}), plan)
    items = _as_items(data)
    if isinstance(items, list) and items:
        present = [item for item in items if item is not None]
        if present and all(isinstance(item, Image.Image | os.PathLike | bytes) for item in present):
            paths = all(isinstance(item, os.PathLike) for item in present)
            ids = [valid_text(str(item)) for item in items] if paths else None
            images = [b"" if item is None else item for item in items]
            chunks = partial(sliced, images, IMAGES_PER_CHUNK, ids=ids, labels=labels)
            return Source("", "images", [Partition(chunks, len(items))])
        if any(isinstance(item, str) for item in items):
            chunks = partial(sliced, items, TEXTS_PER_CHUNK, labels=labels)
            return Source("", "text", [Partition(chunks, len(items))])
        if present and all(isinstance(item, Mapping) for item in present):
            if not any(items):
                raise InputError("The table has no columns.")
            sized = [(item, 0) for item in items]
            chunks = partial(keyed_chunks, lambda: sized, plan, TableForm())
            return Source("", "table", [Partition(chunks, len(items))])
    array = _numbers(items)
    size = rows_per_chunk(array[:1].size)
    kind = array_kind(array, len(array), "The data")
    return Source("", kind, [Partition(partial(sliced, array, size, labels=labels), len(array))])


def _is_channel(series: Any, plan: ReadPlan) -> bool:
    """Whether its index holds the times that the plan asks for."""
    index = series.index
    name = "time" if index.name is None and index.dtype.kind == "M" else index.name
    return plan.kind in ("table", "series") and plan.names_column(name)


def _is_row(series: Any, plan: ReadPlan) -> bool:
    """As `frame.iloc[0]` is. Any other Series is a column, such as one of texts."""
    if plan.has_model_columns:
        return not {fold(str(name)) for name in series.index}.isdisjoint(map(fold, plan.columns))
    return not plan.for_fit and plan.kind == "vectors" and series.dtype.kind in "biuf"


def _sparse_source(matrix: Any, plan: ReadPlan) -> Source:
    """It is made dense a chunk at a time."""
    rows = matrix.tocsr()
    array_kind(rows, rows.shape[0], "The matrix")
    count, width = rows.shape
    check_vector_width(width, "The matrix")
    if plan.for_fit and count * width > limits.SPARSE_VALUES:
        raise InputError(
            f"A fit holds its inputs dense, and the matrix has {count:,} x {width:,} values; the "
            f"limit is {limits.SPARSE_VALUES:,}. Fit on fewer rows, or reduce the columns with "
            "scikit-learn's TruncatedSVD."
        )

    def chunks() -> Iterator[Records]:
        size = rows_per_chunk(width)
        return (Records(rows[start : start + size].toarray()) for start in range(0, count, size))

    return Source("", "vectors", [Partition(chunks, count)])


def _as_items(data: Any) -> Any:
    """A list of the inputs, unless the data is an array of numbers."""
    if isinstance(data, Image.Image | Mapping):
        return [data]
    if isinstance(data, list | tuple):
        return list(data)
    if hasattr(data, "ndim"):
        holds_objects = data.ndim == 1 and np.asarray(as_numpy(data)).dtype.kind in "OUT"
        return list(data) if holds_objects else data
    is_dataset = hasattr(data, "__getitem__") and hasattr(data, "__len__") and len(data) > 0
    if is_dataset and not hasattr(data, "__array__") and isinstance(data[0], Mapping):
        return [data[place] for place in range(len(data))]
    return data


def as_numpy(data: Any) -> Any:
    """Tensors, alone or in a list, as arrays. Anything else as it is."""
    if isinstance(data, list | tuple) and data and hasattr(data[0], "detach"):
        return [as_numpy(item) for item in data]
    if not hasattr(data, "detach"):
        return data
    tensor = data.detach().cpu()
    return (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy()


def _numbers(data: Any) -> Array:
    images = (
        [item for item in data if getattr(item, "ndim", 0) > 1 and hasattr(item, "dtype")]
        if isinstance(data, list)
        else []
    )
    if len({full_scale(as_numpy(image).dtype) for image in images}) > 1:
        raise InputError("These images have types with different scales. Convert them to one type.")
    try:
        array = np.asarray(as_numpy(data))
        if array.ndim == 0:
            raise ValueError(f"it is a {type(data).__name__}")
        return array.astype(np.float64) if array.dtype == object else array
    except ValueError as error:
        raise InputError(
            f"The data is not a rectangular array of numbers ({error}). Pass a table of mixed "
            "types as a data frame, and images of mixed sizes as PIL images."
        ) from error


def array_kind(array: Array, rows: int, title: str) -> str:
    if array.dtype.kind == "c":
        raise InputError(f"{title}: Complex data not supported. Pass its real and imaginary parts.")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{title} holds values of the type {array.dtype}, not numbers.")
    if array.ndim == 1 and rows:
        raise InputError(
            f"{title} has the shape ({rows},), but needs one row for each input. Reshape your "
            "data with .reshape(1, -1) if it is one input, or .reshape(-1, 1) if it is one feature."
        )
    return "images" if array.ndim in (3, 4) else "vectors"


def check_vector_width(width: int, title: str) -> None:
    if width > limits.VECTOR_WIDTH:
        raise InputError(
            f"{title} has {width:,} values a row; the limit is {limits.VECTOR_WIDTH:,}."
        )
