"""A row's first cells, as a person would write them."""

from typing import Any

from oodit.data.batch import Batch
from oodit.data.previews import CELLS_SHOWN, Preview, shortened
from oodit.data.table.columns.base import Column


def row_previews(columns: list[Column], batch: Batch) -> list[Preview]:
    cells = batch.records.items
    return [
        {
            column.name: _cell(column, value, cells[column.name][row])
            for column, value in zip(columns, values, strict=False)
        }
        for row, values in zip(batch.rows, batch.values[:, :CELLS_SHOWN].tolist(), strict=True)
    ]


def _cell(column: Column, value: float, cell: Any) -> str:
    return shortened(column.show_cell(value, cell), 30) or "(empty)"
