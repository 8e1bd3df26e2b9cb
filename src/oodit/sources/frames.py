"""Tables that come with types: pandas and polars frames, and Arrow tables."""

import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from oodit.core import Array, Partition, ReadPlan, Records, Source, TableForm, limits
from oodit.core.cells import object_array, valid_text
from oodit.core.records import rows_per_chunk
from oodit.errors import InputError
from oodit.sources.keyed_records import opened_objects

_FEW_ROWS = 16


def is_frame(data: Any) -> bool:
    """pandas, polars or Arrow, without importing any."""
    return _is_lazy(data) or (hasattr(data, "columns") and hasattr(data, "shape"))


def _is_lazy(data: Any) -> bool:
    return hasattr(type(data), "collect_schema") and hasattr(type(data), "collect")


def check_width(columns: int, title: str) -> None:
    if columns > limits.TABLE_COLUMNS:
        raise InputError(
            f"{title} has about {columns:,} columns; the limit is {limits.TABLE_COLUMNS:,}. "
            "Pass wider data as an array."
        )


def column_names(header: Iterable[Any], title: str) -> list[str]:
    names = [valid_text(str(n).strip()) or f"Unnamed: {place}" for place, n in enumerate(header)]
    check_width(len(names), title)
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"{title} has two columns named {twice!r}. Rename one of them.")
    return names


def arrow_records(table: Any, title: str, plan: ReadPlan, form: TableForm) -> Records:
    """From an Arrow table or batch."""
    names = column_names(table.column_names, title)
    pending = deque(zip(names, table.columns, strict=True))
    columns: dict[str, Array] = {}
    classes = _class_labels(table.schema)
    declared = set(classes)
    while pending:
        name, column = pending.popleft()
        if pa.types.is_dictionary(column.type):
            declared.add(name)
            column = column.cast(column.type.value_type)  # `to_numpy` would give a null a value
        elif name in classes and pa.types.is_integer(column.type):
            codes = column.fill_null(-1).to_numpy()
            column = pa.array(codes, mask=codes == -1)  # its mark for an input without a label
        if pa.types.is_struct(column.type) and is_opened(name, (f.name for f in column.type), plan):
            inside = (f"{name}.{entry.name}" for entry in column.type)
            pending.extendleft(reversed(list(zip(inside, column.flatten(), strict=True))))
        elif pa.types.is_integer(column.type) and column.null_count:
            columns[name] = object_array(column.to_pylist())  # floats would round a long id
        elif pa.types.is_null(column.type):
            columns |= opened_objects(name, column.to_numpy(zero_copy_only=False), plan)
        elif pa.types.is_time64(column.type):  # Python's times stop at microseconds
            columns[name] = column.cast(pa.time64("us"), safe=False).to_numpy(zero_copy_only=False)
        else:
            columns[name] = column.to_numpy(zero_copy_only=False)
    check_width(len(columns), title)
    zones = {n: t.tz for n, t in zip(names, table.schema.types, strict=True) if getattr(t, "tz", 0)}
    form = replace(form, categorical=form.categorical | declared, zones=zones)
    return Records(columns, form=form)


def is_opened(name: str, keys: Iterable[str], plan: ReadPlan) -> bool:
    """Whether a struct gives a column for each key. A Hugging Face image is one value."""
    return set(keys) != {"bytes", "path"} and not plan.names_column(name)


def _class_labels(schema: Any) -> set[str]:
    """The columns that Hugging Face's `datasets` declares so, in memory and in its files."""
    written = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = written.get("info", {}).get("features") or {}
    return {
        n for n, f in features.items() if isinstance(f, dict) and f.get("_type") == "ClassLabel"
    }


def _pandas_records(frame: Any, title: str, plan: ReadPlan) -> Records:
    names = column_names(frame.columns.tolist(), title)
    types = frame.dtypes.tolist()
    if len(frame) > _FEW_ROWS or any(dtype.kind in "mM" for dtype in types):
        arrays = [_pandas_cells(column) for _, column in frame.items()]
    else:  # a Series for each column would take as long as scoring the row
        arrays = [
            cells.astype(dtype) if isinstance(dtype, np.dtype) else cells
            for cells, dtype in zip(frame.to_numpy(object).T, types, strict=True)
        ]
    columns: dict[str, Array] = {}
    declared = []
    read = {*plan.columns, *plan.roles}
    for name, cells, dtype in zip(names, arrays, types, strict=True):
        # A column of objects that are all missing has the type of floats.
        is_unread = plan.has_model_columns and name not in read
        if (dtype.kind != "O" or dtype.name in ("str", "string")) and not is_unread:
            columns[name] = cells
        elif dtype.name == "category" or dtype.name.startswith("dictionary"):
            columns[name] = cells
            declared.append(name)
        else:
            columns |= opened_objects(name, cells, plan)
    return Records(columns, form=TableForm(categorical=frozenset(declared)))


def _pandas_cells(column: Any) -> Array:
    whole_with_gaps = column.dtype.kind in "iu" and column.hasnans  # floats would round a long id
    cells: Array = (column.astype(object) if whole_with_gaps else column).to_numpy()
    return cells.astype(object) if cells.dtype.kind in "UT" else cells


def _with_index(frame: Any, plan: ReadPlan) -> Any:
    """The levels that the plan names become columns. So do times that rise, for a fit's test."""
    index = frame.index
    is_time = index.dtype.kind == "M"
    if is_time and index.name is None:
        frame = frame.rename_axis("time")
    is_clock = is_time and len(index) > 10 and index.is_monotonic_increasing
    takes_all = is_clock and plan.for_fit and plan.kind in (None, "table")
    levels = [
        n
        for n in frame.index.names
        if (takes_all or plan.names_column(n)) and n not in frame.columns
    ]
    return frame.reset_index(levels) if levels else frame


def _polars_records(frame: Any, title: str, plan: ReadPlan) -> Records:
    objects = [column for column in frame.get_columns() if str(column.dtype) == "Object"]
    table = frame.drop([column.name for column in objects]).to_arrow()
    records = arrow_records(table, title, plan, TableForm())
    records.items |= {column.name: object_array(column.to_list()) for column in objects}
    return records


def frame_source(frame: Any, plan: ReadPlan) -> Source | None:
    return table_source(frame, plan) if is_frame(frame) else None


def table_source(frame: Any, plan: ReadPlan) -> Source:
    if _is_lazy(frame):  # once, since a query need not give its rows in the same order twice
        frame = frame.collect()
    if hasattr(frame, "column_names"):
        whole = arrow_records(frame, "The table", plan, TableForm())
    elif hasattr(frame, "get_columns"):
        whole = _polars_records(frame, "The table", plan)
    else:
        whole = _pandas_records(_with_index(frame, plan), "The table", plan)
    rows = frame.shape[0]
    if not whole.items and rows:
        raise InputError("The table has no columns.")

    def chunks() -> Iterator[Records]:
        size = rows_per_chunk(len(whole.items))
        for start in range(0, rows, size):
            columns = {name: cells[start : start + size] for name, cells in whole.items.items()}
            yield Records(columns, form=whole.form)

    return Source("", "table", [Partition(chunks, rows)])
