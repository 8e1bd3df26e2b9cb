"""What a table and a series have alike."""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from oodit.core import Array, Batch, Features, Kind
from oodit.core.cells import as_text, map_distinct, shortened
from oodit.errors import counted
from oodit.kinds.abilities import (
    CELLS_SHOWN,
    Columns,
    Explainer,
    Explains,
    JsonForm,
    Preview,
    Previews,
    Shifts,
    Slips,
    Variable,
)
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.category import UNSEEN, CategoryColumn
from oodit.kinds.table.columns.interval import IntervalColumn
from oodit.kinds.table.columns.number import NumberColumn
from oodit.kinds.table.columns.ongoing import DriftingNumberColumn
from oodit.kinds.table.explanations import TableExplainer
from oodit.kinds.table.features import TableFeatures
from oodit.kinds.vector.columns import warn_of_wild_values
from oodit.sources.parsing import zones
from oodit.sources.roles import Roles


class Rows(Kind, Columns, Explains, JsonForm, Previews, Shifts, Slips):
    """`Batch.values` hold one number for each column: its value, or its category's code."""

    preview_style = "cells"

    columns: list[Column]
    roles: Roles

    def category_columns(self) -> list[int]:
        return [place for place, column in enumerate(self.columns) if column.vocabulary]

    def id_column(self) -> str | None:
        return self.roles.id

    def learn_values(self, values: Array) -> None:
        measures = [column for column in self.columns if column.is_measure]
        warn_of_wild_values(
            values[:, [column.is_measure for column in self.columns]],
            lambda place, value: f"{measures[place].name} = {measures[place].show(value)}",
        )

    def fit_features(self, values: Array) -> Features:
        return TableFeatures.fit(values, [len(column.vocabulary) for column in self.columns])

    def fit_explainer(self, values: Array) -> Explainer:
        return TableExplainer.fit(values, self.columns)

    def n_features(self) -> int:
        return sum(not isinstance(column, IntervalColumn) for column in self.columns)

    def previews(self, batch: Batch) -> list[Preview]:
        left = len(self.columns) - CELLS_SHOWN
        more = {"...": f"and {counted(left, 'more column')}"} if left > 0 else {}
        return [cells | more for cells in self._shown(batch, self.columns[:CELLS_SHOWN], 60)]

    def in_full(self, batch: Batch) -> Sequence[Preview]:
        return self._shown(batch, self.columns, 1000)

    def _shown(self, batch: Batch, columns: list[Column], most: int) -> list[dict[str, str]]:
        def shown(column: Column, value: float, row: int) -> str:
            cell = batch.records.items[column.name][row]
            is_zoned = column.type == "date" and not math.isnan(zones.offset_of(cell))
            text = as_text(cell) if is_zoned else column.show_cell(value, cell)
            return shortened(text, most) or "(empty)"

        rows = zip(batch.rows, batch.values[:, : len(columns)].tolist(), strict=True)
        return [
            {c.name: shown(c, value, row) for c, value in zip(columns, values, strict=True)}
            for row, values in rows
        ]

    def variables(self) -> list[Variable]:
        return [column.variable for column in self.columns]

    def variable_cells(self, batch: Batch) -> Array:
        empty = [c.vocabulary.index("") if "" in c.vocabulary else np.nan for c in self.columns]
        is_empty, cells = batch.values == empty, batch.records.items
        if not isinstance(cells, dict):  # a fit has let them go, and has met all that they hold
            return np.where(is_empty, np.nan, batch.values)
        for place, column in enumerate(self.columns):
            if isinstance(column, CategoryColumn):  # a first gap has the code of any new value
                rows = np.flatnonzero(batch.values[:, place] == UNSEEN)
                keys = map_distinct(cells[column.name][batch.rows[rows]], column.key, object)
                is_empty[rows, place] = keys == ""
        return np.where(is_empty, np.nan, batch.values)

    def distinct_cells(self, batch: Batch) -> Array:
        cells = self.variable_cells(batch)
        for place, column in enumerate(self.columns):
            rows = np.flatnonzero(cells[:, place] == UNSEEN)
            if isinstance(column, CategoryColumn) and len(rows):
                given = batch.records.items[column.name][batch.rows[rows]]
                keys = map_distinct(given, column.key, object)
                cells[rows, place] -= [zlib.crc32(ascii(key).encode()) % 2**20 for key in keys]
        return cells

    def moving_cells(self, batch: Batch, cells: Array) -> Array:
        for place, column in enumerate(self.columns[: cells.shape[1]]):
            if isinstance(column, DriftingNumberColumn) and isinstance(batch.records.items, dict):
                given = batch.records.items[column.name][batch.rows]
                cells = cells.copy()
                cells[:, place] = NumberColumn.read(column, given, batch.records.form)
        return cells
