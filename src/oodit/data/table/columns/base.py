"""The contract of a type of column."""

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

from oodit.arrays import Array
from oodit.data.cells import as_text
from oodit.data.parsing.dates import Order
from oodit.data.schema import Variable
from oodit.data.table_form import TableForm
from oodit.numerics.graphs.builder import DOUBLE, FLOAT, Graph, Value
from oodit.state import Stateful


@dataclass(eq=False)
class Column(Stateful):
    """Recognises, parses, encodes and shows the cells of one column. The fit fixes its format."""

    type: ClassVar[str]
    #: Whether its values are quantities, which have a range.
    is_measure: ClassVar[bool] = True

    name: str
    _: KW_ONLY
    #: Whether new data may lack it. So may any column that the first release left out, because
    #: programs that were written for it need not pass such a column.
    optional: bool = False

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

    def show_cell(self, value: float, cell: Any) -> str:
        return self.show(value) if self.is_measure and math.isfinite(value) else as_text(cell)

    def suggestion(self, value: float, spread: float) -> float | str | None:
        """A predicted value, for the result column `expected`. `spread` is the column's."""
        return self.show(value)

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

    def file_order(self, pieces: Iterable[Array], title: str) -> Order | None:
        """The order of day and month in a file's cells, where that overrules the fit's."""
        return None

    def graph_input(self, graph: Graph, name: str, needs_float64: bool) -> Value:
        """Declare the input, and do to it what `read` does."""
        return graph.input(name, DOUBLE if needs_float64 else FLOAT, ["batch"]).cast(DOUBLE)

    def probe_input(self, values: Array) -> Array:
        """What the graph's input takes for these values."""
        return values

    def probe_cells(self, given: Array) -> Array:
        """The cells that stand for what the graph's input was given."""
        return given
