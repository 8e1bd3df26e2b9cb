"""Finding a model's columns in new data."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from oodit.core import Array, DateOrder, Records, Source
from oodit.core.cells import fold, is_missing
from oodit.errors import InputError, listed, warn
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.time import DateColumn
from oodit.sources.parsing.dates import needs_order


def never_empty(table: Mapping[str, Array]) -> list[str]:
    """The columns of a training table in which every cell is filled."""

    def has_gaps(cells: Array) -> bool:
        return bool(any(map(is_missing, cells)) if cells.dtype == object else pd.isna(cells).any())

    return [name for name in table if not has_gaps(table[name])]


def match_columns(
    columns: Sequence[Column],
    chunk: Records,
    left_out: Collection[str],
    filled: Collection[str],
    source: Source,
) -> dict[str, str]:
    """From the model's names to the data's, which may differ in case and padding.

    A record may lack any key, but a whole file of records none of those that were always `filled`.
    """
    title, is_file = source.title, source.path is not None and len(chunk) > 1
    lacking = [name for name in chunk.form.absent if is_file and name in filled]
    if chunk.form.absent and not lacking:
        warn(f"{title}: no record has {listed(chunk.form.absent, 'key')}, which the fit had.")
    given = [name for name in [*chunk.items, *chunk.form.unread] if name not in lacking]
    exact = set(given)
    names = {column.name: column.name for column in columns if column.name in exact}
    if len(names) == len(columns) and exact.issubset([*names, *left_out]):
        return names
    folded = {fold(name): name for name in reversed(given)}
    for column in columns:
        if column.name not in names and fold(column.name) in folded:
            names[column.name] = folded[fold(column.name)]
    known = {fold(name) for name in [*names.values(), *left_out, *source.whole.also_read]}
    extra = [name for name in given if fold(name) not in known and not _is_inside(name, known)]
    if needed := [column.name for column in columns if column.name not in names]:
        instead = f" It has {listed(extra)}, which the fit did not." if extra else ""
        raise InputError(f"{title} lacks {listed(needed)}, which the model needs.{instead}")
    if extra:
        warn(f"{title}: ignoring {listed(extra)}, which the fit did not have.")
    return names


def _is_inside(name: str, known: set[str]) -> bool:
    """As `sensor.hue` is inside the object `sensor`."""
    return fold(name.partition(".")[0]) in known


def find_date_orders(
    columns: Sequence[Column],
    orders: dict[str, DateOrder | None],
    chunk: Records,
    names: dict[str, str],
    source: Source,
) -> None:
    """Adds to `orders` from the whole file, when a column's dates first call for it."""
    for column in columns:
        theirs = names.get(column.name)
        if not isinstance(column, DateColumn) or theirs is None or column.name in orders:
            continue
        if needs_order(chunk.items[theirs]):
            pieces = (piece.items[theirs] for piece in source.whole.chunks())
            orders[column.name] = column.file_order(pieces, source.title)
