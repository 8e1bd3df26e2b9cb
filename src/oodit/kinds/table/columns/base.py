"""The contract of a type of column."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from oodit.core import Array, Stateful, TableForm
from oodit.core.cells import as_text
from oodit.kinds.abilities import Variable


@dataclass(eq=False)
class Column(Stateful):
    """Recognises, parses, encodes and shows the cells of one column. The fit fixes its format."""

    type: ClassVar[str]
    #: Whether its values are quantities, which have a range.
    is_measure: ClassVar[bool] = True

    name: str

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        """`sample` holds some of a column's cells, and no missing one."""
        raise NotImplementedError

    @classmethod
    def fit(cls, name: str, cells: Array, form: TableForm) -> Self:
        return cls(name)

    def learn_more(self, pieces: Iterable[Array]) -> None:
        """See all the cells of a column that was too long for `fit` to get whole."""

    def read(self, cells: Array, form: TableForm) -> Array:
        """One float64 for each cell: NaN if it is empty, and `WORD` if it is not of this type."""
        raise NotImplementedError

    def show(self, value: float) -> str:
        """A measure, in the column's own units."""
        raise NotImplementedError

    def show_range(self, low: float, high: float) -> str:
        if low == high:
            return f"always {self.show(low)}"
        return f"{self.show(low)} to {self.show(high)}"

    def show_cell(self, value: float, cell: Any) -> str:
        return self.show(value) if self.is_measure and math.isfinite(value) else as_text(cell)

    def suggestion(self, value: float, spread: float) -> float | str | None:
        """A predicted value, for the result column `expected`. `spread` is the column's."""
        return self.show(value)

    def show_suggestion(self, value: Any) -> str:
        return str(value)

    @property
    def shown_type(self) -> str:
        return self.type

    @property
    def vocabulary(self) -> list[str]:
        """If `read` gives codes, what each stands for."""
        return []

    @property
    def variable(self) -> Variable:
        return (
            Variable(self.name, (), self.show)
            if self.is_measure
            else Variable(self.name, ["filled"])
        )
