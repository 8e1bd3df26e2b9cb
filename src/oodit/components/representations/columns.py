"""What representations that read an input cell by cell have in common."""

from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.representations.base import Representation
from oodit.data.schema import Schema


@dataclass(eq=False)
class ColumnRepresentation(Representation):
    """It reads `Batch.cells`: a table's own columns, or else each value of the input."""

    exportable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._category_columns: list[int] = []

    def adopt(self, schema: Schema) -> None:
        self._category_columns = schema.category_columns()

    def is_category(self, cells: Array) -> Array:
        """For each column, during the fit."""
        return np.isin(np.arange(cells.shape[1]), self._category_columns)
