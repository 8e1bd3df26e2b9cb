"""One column of the schema: its type, and how its cells become one number each."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from oodit.arrays import Array
from oodit.data.cells import (
    category,
    first_ambiguous,
    map_distinct,
    read_numbers,
    without_unit,
)
from oodit.data.dates import Order, format_date, read_dates, shown_order
from oodit.errors import InputError
from oodit.state import Stateful

#: The code of a category that the fit never met. An empty cell is the category "".
UNSEEN = -1


@dataclass(eq=False)
class Column(Stateful):
    name: str
    type: Literal["number", "date", "category", "boolean"]
    #: A category's code is its place in this list.
    categories: list[str] = field(default_factory=list)
    #: How the fit's file wrote numbers and dates. It settles cells that can be read both ways.
    decimal: str | None = None
    order: Order | None = None
    #: What the fit's file wrote after each number, as in "3.5 kg".
    unit: str | None = None
    #: Categories as the fit met them, trimmed and in lower case, where that is not their own form.
    spellings: list[str] = field(default_factory=list)

    @property
    def is_ordered(self) -> bool:
        return self.type in ("number", "date")

    @cached_property
    def codes(self) -> dict[str, int]:
        codes = {name: code for code, name in enumerate(self.categories)}
        if self.type == "boolean":  # databases write booleans as 1 and 0
            codes |= {d: codes[w] for d, w in (("1", "true"), ("0", "false")) if w in codes}
        return codes

    def read(self, cells: Array, decimal: str | None) -> Array:
        """`decimal` is the mark that the cells' own file shows."""
        if self.type == "number":
            cells = without_unit(cells, self.unit)
            decimal = decimal or self.decimal
            if decimal is None and cells.dtype == object and (cell := first_ambiguous(cells)):
                raise InputError(
                    f"in the column {self.name!r}, the comma of {cell!r} may group thousands or "
                    "begin the decimals. Write the numbers with a decimal point and no grouping."
                )
            return read_numbers(cells, decimal)
        if self.type == "date":
            order, doubtful = shown_order(cells) if cells.dtype == object else (None, None)
            if doubtful and not (order or self.order):
                raise InputError(
                    f"in the column {self.name!r}, {doubtful!r} may have its day or its month "
                    "first. Write the dates as 2025-04-03, or leave the column out with --ignore."
                )
            return read_dates(cells, order or self.order)
        return map_distinct(cells, lambda cell: self.codes.get(category(cell), UNSEEN), np.float64)

    def show(self, value: float) -> str:
        """A number or a date in the column's own units."""
        if self.type == "date":
            return format_date(value)
        if abs(value) < 1e15 and (abs(value) >= 1e5 or value.is_integer()):
            year = 1900 <= value <= 2100 and "year" in self.name.lower()
            return f"{value:.0f}" if year else f"{value:,.0f}"
        return f"{value:,.6g}"
