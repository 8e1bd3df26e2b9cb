"""Columns of numbers."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oodit.core import Array, TableForm
from oodit.core.cells import MOST, as_text, most_are, sample_of_filled
from oodit.errors import InputError
from oodit.kinds.table.columns.base import Column
from oodit.numerics.geometry.scaling import LARGEST, rounded_to_spread, size_factors, times_factors
from oodit.sources.parsing import numbers
from oodit.sources.parsing.numbers import NumberFormat

#: Among numbers of one width, this share with a leading zero shows them to be codes.
_PADDED_CODES = 0.02


def _is_zero_padded(cell: Any) -> bool:
    return isinstance(cell, str) and re.fullmatch(r"0\d+", cell.strip()) is not None


@dataclass(eq=False)
class NumberColumn(NumberFormat, Column):
    type = "number"

    #: Its values are its cells times this: see `size_factors`.
    factor: float = 1.0

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        if sample.dtype != object:
            return sample.dtype.kind in "iuf"
        if most_are(sample, lambda cell: isinstance(cell, bool | np.bool_)) or _are_codes(sample):
            return False
        bare = numbers.without_unit(sample, numbers.shared_unit(sample))
        is_duration = np.array([hasattr(cell, "total_seconds") for cell in sample])
        is_number = np.isfinite(numbers.read_numbers(bare)) & ~is_duration
        return bool(is_number.mean() >= MOST) or _has_only_marks(sample, is_number)

    @classmethod
    def fit(cls, name: str, cells: Array, form: TableForm) -> Self:
        column = cls(name, delimiter=form.delimiter)
        if cells.dtype == object:
            sample = sample_of_filled(cells)
            column.unit = numbers.shared_unit(sample)
            column.decimal = _decimal_mark(name, numbers.without_unit(sample, column.unit), form)
        values = column.read(cells, form)
        if len(finite := values[np.isfinite(values)]):
            column.known_range = [float(finite.min()), float(finite.max())]
        return column

    def fit_size(self, cells: Array, form: TableForm) -> None:
        self.factor = float(size_factors(super().read(cells, form)[:, None])[0])

    def read(self, cells: Array, form: TableForm) -> Array:
        values = super().read(cells, form)
        return values if self.factor == 1 else times_factors(values, self.factor)

    def suggestion(self, value: float, spread: float) -> float:
        return rounded_to_spread(value / self.factor, spread / self.factor)

    def show(self, value: float) -> str:
        return self.show_suggestion(value / self.factor)

    def show_cell(self, value: float, cell: Any) -> str:
        return as_text(cell) if abs(value) >= LARGEST else super().show_cell(value, cell)

    def show_suggestion(self, value: Any) -> str:
        if abs(value) < 1e15 and (abs(value) >= 1e5 or value.is_integer()):
            year = 1900 <= value <= 2100 and "year" in self.name.lower()
            return f"{value:.0f}" if year else f"{value:,.0f}"
        return f"{value:,.6g}"


def _has_only_marks(sample: Array, is_number: Array) -> bool:
    """Measurements, between which a few words such as <0.5 or ERR recur."""
    values, words = (set(map(as_text, sample[rows])) for rows in (is_number, ~is_number))
    return len(values) >= 20 and len(words) <= 3 and is_number.mean() >= 0.3


def _are_codes(sample: Array) -> bool:
    """Such as 007, or postcodes. One pressure that is written 0950 makes no code."""
    padded = sum(map(_is_zero_padded, sample))
    if not padded:
        return False
    widths = np.bincount([min(len(str(cell).strip()), 40) for cell in sample])
    one_width = widths.max() >= 0.98 * len(sample)
    return 2 * padded >= len(sample) or (
        one_width and padded >= max(2, _PADDED_CODES * len(sample))
    )


def _decimal_mark(name: str, sample: Array, form: TableForm) -> str | None:
    if not any(isinstance(cell, str) and re.search("[.,]", cell) for cell in sample):
        return form.decimal if form.delimiter is not None else None
    mark = numbers.shown_mark(sample) or form.decimal
    if mark is None and form.delimiter != "," and (cell := numbers.first_doubtful_comma(sample)):
        raise InputError(
            f"in the column {name!r}, the comma of {cell!r} may group thousands or begin the "
            "decimals. Write the numbers with a decimal point and no grouping."
        )
    return mark or "."
