"""The rows of a stream that show something which no earlier row did."""

import numpy as np

from oodit.arrays import Array
from oodit.data.schema import FirstValues


class FirstCells(FirstValues):
    """A column's lowest and highest value so far, its first gap, and each category's first row."""

    def __init__(self, width: int, category_columns: list[int]) -> None:
        self._highest = np.full((2, width), -np.inf)
        self._had = np.zeros((2, width), bool)
        self._codes = {column: np.zeros(0) for column in category_columns}

    def among(self, cells: Array) -> Array:
        found = []
        for highest, values in zip(self._highest, (cells, -cells), strict=True):
            finite = np.where(np.isfinite(values), values, -np.inf)
            found.append(finite.argmax(axis=0)[finite.max(axis=0) > highest])
            np.maximum(highest, finite.max(axis=0), out=highest)
        for had, has in zip(self._had, (np.isnan(cells), np.isinf(cells)), strict=True):
            found.append(has.argmax(axis=0)[has.any(axis=0) & ~had])
            had |= has.any(axis=0)
        for column, known in self._codes.items():
            codes, rows = np.unique(cells[:, column], return_index=True)
            found.append(rows[~np.isin(codes, known)])
            self._codes[column] = np.union1d(known, codes)
        return np.unique(np.concatenate(found))
