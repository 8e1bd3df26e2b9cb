"""Recognising a row that was entered twice, by the columns that name it."""

import functools
from collections.abc import Collection

import numpy as np
import pandas as pd

from oodit.arrays import Array
from oodit.data.cells import as_text, map_distinct
from oodit.data.source import Source

#: A column names its rows if this share of its cells are distinct.
_DISTINCT = 0.5


def row_fingerprints(
    source: Source, used: Collection[str], others: Collection[str]
) -> Array | None:
    """Over the `used` columns, and those `others` that name their rows, such as an id. Without such
    a name, rows may be equal by nature."""
    if not others:
        return None
    pieces: dict[str, list[Array]] = {name: [] for name in others}
    for chunk in source.chunks():
        for name, found in pieces.items():
            found.append(_hashed(chunk.items[name]))
    columns = (np.concatenate(found) for found in pieces.values())
    naming = [cells for cells in columns if len(np.unique(cells)) >= _DISTINCT * len(cells)]
    if not naming:
        return None
    prints: Array = functools.reduce(lambda mixed, cells: mixed * np.uint64(31) + cells, naming)
    is_empty = np.all([cells == _hashed(np.array([""], object)) for cells in naming], axis=0)
    prints[is_empty] = np.flatnonzero(is_empty)
    # Only the few rows that share a name need their other cells compared.
    rows = np.flatnonzero(pd.Series(prints).duplicated(keep=False))
    start = 0
    for chunk in source.only(rows).chunks():
        here = rows[start : (start := start + len(chunk))]
        for name in used:
            prints[here] = prints[here] * np.uint64(31) + _hashed(chunk.items[name])
    return prints


def _hashed(cells: Array) -> Array:
    return np.asarray(pd.util.hash_array(map_distinct(cells, as_text, object)))
