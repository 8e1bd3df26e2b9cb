"""Giving an estimator a table with the types that it was trained on, whatever file it came from."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from oodit.core import Array, Stateful, TableForm
from oodit.core.cells import as_text, category, is_missing, map_distinct, most_are
from oodit.sources.parsing.numbers import NumberFormat, is_number

#: What pandas reads as a gap in a column of text. "?" and "-" reach an estimator as they are.
_GAPS = frozenset(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"])


@dataclass(eq=False)
class ColumnType(Stateful):
    #: The name of a NumPy type of numbers, or "bool", "date", "duration", "category" or "text".
    type: str
    #: In the order of their codes.
    categories: list[Any] | None = None
    time_zone: str | None = None

    @classmethod
    def of(cls, cells: Array, dtype: Any, form: TableForm) -> Self:
        """`dtype` is that of the user's frame, if there is one."""
        if isinstance(dtype, pd.CategoricalDtype):
            categories = dtype.categories.tolist()
            is_plain = all(isinstance(each, str | int | float) for each in categories)
            return cls("category", categories) if is_plain else cls("text")
        dtype = cells.dtype if dtype is None else dtype
        if dtype.kind in "iuf":
            return cls(getattr(dtype, "numpy_dtype", dtype).name)
        if dtype.kind == "m":
            return cls("duration")
        if dtype.kind in "bM":
            zone = getattr(dtype, "tz", None)
            return cls("bool" if dtype.kind == "b" else "date", None, zone and str(zone))
        filled = cells[~map_distinct(cells, is_missing, bool)]
        if form.delimiter is None:
            is_numeric = most_are(filled, lambda cell: isinstance(cell, int | float))
            return cls("float64" if is_numeric else "text")
        if {*map(str.lower, map(as_text, filled))} in ({"true"}, {"false"}, {"true", "false"}):
            return cls("bool")
        if not all(map(is_number, {*filled.tolist()})):
            return cls("text")
        return cls("int64" if all(as_text(c).lstrip("-").isdigit() for c in filled) else "float64")

    def read(self, cells: Array, form: TableForm) -> Any:
        if self.type == "text":
            if form.delimiter is not None:
                cells = np.where(map_distinct(cells, _GAPS.__contains__, bool), np.nan, cells)
            return pd.Series(np.where(pd.isna(cells), np.nan, cells.astype(object)), dtype=object)
        if self.type == "category":
            return self._categorical(cells)
        if self.type == "date":
            times = pd.to_datetime(cells, errors="coerce", utc=True, format="mixed")
            return times.tz_convert(self.time_zone)
        if self.type == "duration":
            return pd.to_timedelta(cells, errors="coerce")
        if self.type == "bool":
            cells = map_distinct(cells, _truth, np.float64)
        if cells.dtype == self.type:
            return cells
        numbers = NumberFormat().read(cells, form)
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
        with np.errstate(invalid="ignore", over="ignore"):
            cast = numbers.astype(self.type)
        return cast if cast.dtype.kind == "f" or np.array_equal(cast, numbers) else numbers

    def _categorical(self, cells: Array) -> Any:
        """New values follow the known ones, whose codes then stay as they were."""
        known = self.categories or []
        spelt = {category(each): each for each in known} | {as_text(each): each for each in known}

        def value(cell: Any) -> Any:
            text = as_text(cell)
            return spelt.get(text, spelt.get(category(cell), cell)) if text else None

        values = map_distinct(cells, value, object)
        return pd.Categorical(values, [*dict.fromkeys([*known, *values[~pd.isna(values)]])])


def _truth(cell: Any) -> float:
    return {"true": 1.0, "1": 1.0, "false": 0.0, "0": 0.0}.get(category(cell), np.nan)
