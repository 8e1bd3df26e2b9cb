"""Columns of dates that go on, such as those of orders."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from oodit.core import Array, TableForm
from oodit.core.cells import as_text
from oodit.kinds.abilities import Variable
from oodit.kinds.table.columns.time import DateColumn

_YEAR = 365
#: Dates go on if this share lie in their last year. Dates of birth are more spread out.
_RECENT_SHARE = 0.05
_YEARS_AHEAD = 25


@dataclass(eq=False)
class OngoingDateColumn(DateColumn):
    """Later rows will lie beyond the known dates, so all plausible dates count as the first."""

    first: float = 0.0
    plausible: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, column: DateColumn, days: Array) -> Self | None:
        """None unless these, its finite values, reach up to the present. A few may be mistyped."""
        first, last = np.quantile(days, [0.01, 0.99], method="nearest").tolist()
        if np.mean(days > last - _YEAR) <= _RECENT_SHARE:
            return None
        plausible = [first - (last - first) / 4 - 7, last + _YEARS_AHEAD * _YEAR]
        first = float(days[days >= plausible[0]].min())
        return cls(**column.state(), first=first, plausible=plausible)

    def read(self, cells: Array, form: TableForm) -> Array:
        return self.flattened(super().read(cells, form))

    def flattened(self, days: Array) -> Array:
        low, high = self.plausible
        return np.where((days > low) & (days < high), self.first, days)

    def show_cell(self, value: float, cell: Any) -> str:
        return as_text(cell) if value == self.first else super().show_cell(value, cell)

    def show_range(self, low: float, high: float) -> str:
        return f"{self.show(self.first)} or later"

    def suggestion(self, value: float, spread: float) -> str:
        return self.show_range(value, value)

    @property
    def variable(self) -> Variable:
        return Variable(self.name, (), lambda value: self.show_cell(value, "a recent date"))
