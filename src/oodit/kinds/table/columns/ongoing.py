"""Columns whose later values are bound to leave the known range: order dates, or a rising price."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from oodit.core import Array, TableForm, fitted
from oodit.core.cells import as_text
from oodit.kinds.abilities import Variable
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.number import NumberColumn
from oodit.kinds.table.columns.time import DateColumn
from oodit.numerics.series.trailing import longest_run

_YEAR = 365
#: Dates go on if this share lie in their last year. Dates of birth are more spread out.
_RECENT_SHARE = 0.05
_YEARS_AHEAD = 25
#: A drifting number may go on for this many times its known range.
_RANGES_AHEAD = 10


@dataclass(eq=False, kw_only=True)
class Ongoing(Column):
    """All plausible values count as one, so only a gross fault, a gap or a word stands out."""

    #: That one: the least of the training values.
    first: float = 0.0
    plausible: list[float] = field(default_factory=list)

    @classmethod
    def within(cls, column: Column, values: Array, low: float, high: float) -> Self:
        return cls(**column.state(), first=float(values[values > low].min()), plausible=[low, high])

    def read(self, cells: Array, form: TableForm) -> Array:
        return self.flattened(super().read(cells, form))

    def flattened(self, values: Array) -> Array:
        low, high = self.plausible
        return np.where((values > low) & (values < high), self.first, values)

    def show_cell(self, value: float, cell: Any) -> str:
        return as_text(cell) if value == self.first else super().show_cell(value, cell)

    def suggestion(self, value: float, spread: float) -> Any:
        return self.show_range(value, value)

    def show_suggestion(self, value: Any) -> str:
        return str(value)

    @property
    def variable(self) -> Variable:
        return Variable(self.name, (), lambda value: self.show_cell(value, "a plausible value"))


@dataclass(eq=False)
class OngoingDateColumn(Ongoing, DateColumn):
    @classmethod
    def of(cls, column: Column, days: Array) -> Self | None:
        """None unless these, its finite values, reach up to the present. A few may be mistyped."""
        first, last = np.quantile(days, [0.01, 0.99], method="nearest").tolist()
        if np.mean(days > last - _YEAR) <= _RECENT_SHARE:
            return None
        return cls.within(column, days, first - (last - first) / 4 - 7, last + _YEARS_AHEAD * _YEAR)

    def show_range(self, low: float, high: float) -> str:
        return f"{self.show(self.first)} or later"


@dataclass(eq=False)
class DriftingNumberColumn(Ongoing, NumberColumn):
    #: See `Variable`.
    longest_run: float | None = fitted(older=None)

    @classmethod
    def of(cls, column: Column, values: Array) -> Self:
        """From its finite values."""
        low, high = np.quantile(values, [0.01, 0.99]).tolist()
        room = _RANGES_AHEAD * (high - low) or 1.0
        drifting = cls.within(column, values, low - room, high + room)
        drifting.longest_run = longest_run(values)
        return drifting

    @property
    def variable(self) -> Variable:
        return super().variable._replace(longest_run=self.longest_run)

    def show_range(self, low: float, high: float) -> str:
        return f"drifting between {' and '.join(map(self.show, self.plausible))}"
