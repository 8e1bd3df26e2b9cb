"""From the rows that a database's driver gives to typed columns."""

import datetime
import itertools
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from oodit.core import Array, Records, TableForm
from oodit.core.cells import object_array

_AS_THEY_ARE = {NoneType, str, bytes, bool, int, float, Decimal, list, dict}
_AS_THEY_ARE |= {datetime.date, datetime.time, datetime.datetime, datetime.timedelta}


def typed_records(
    rows: Iterable[Sequence[Any]], names: list[str], booleans: Collection[str]
) -> Records:
    """As a Parquet file of those types would give them."""
    # Each row is let go at once. Thousands of them would keep the garbage collector busy.
    every = list(itertools.chain.from_iterable(rows))
    columns, zones = {}, {}
    for place, name in enumerate(names):
        cells = every[place :: len(names)]
        if name in booleans:
            cells = [bool(cell) if cell in (0, 1) else cell for cell in cells]
        types = set(map(type, cells))
        columns[name] = _array(cells, types)
        if columns[name].dtype.kind == "M" and next(filter(None, cells)).tzinfo is not None:
            zones[name] = "UTC"  # a database keeps the instant, and not its zone
    return Records(columns, form=TableForm(zones=zones))


def _array(cells: list[Any], types: set[type]) -> Array:
    filled = types - {NoneType}
    with suppress(OverflowError):
        if filled == {float} or types in ({int}, {bool}):  # floats would round a long id
            return np.array(cells, filled.pop())
        if filled in ({datetime.datetime}, {datetime.timedelta}):
            return np.asarray(pa.array(cells).to_numpy(zero_copy_only=False))
    return object_array(cells if types <= _AS_THEY_ARE else [*map(_plain, cells)])


def _plain(cell: Any) -> Any:
    """A UUID, an address or a range is its text."""
    if isinstance(cell, memoryview):
        return bytes(cell)
    return cell if type(cell) in _AS_THEY_ARE else str(cell)
