"""The kinds whose inputs can also be the cells of a table's column."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Self

from oodit.core import Array, Batch, Kind, ReadPlan, Records, Source, TableForm
from oodit.core.cells import object_array, sample_of_filled
from oodit.kinds.abilities import JsonForm, Networks, Shifts
from oodit.sources.roles import Roles, find_column

#: The column for inputs that came without one.
_NAMELESS = "input"


@dataclass(eq=False)
class ContentKind(Kind, JsonForm, Networks, Shifts):
    #: How many inputs to prepare at once.
    chunk_rows: ClassVar[int] = 2048

    _: KW_ONLY
    #: Where the inputs are in a table, if the fit read one.
    column: str | None = None
    roles: Roles = field(default_factory=Roles)

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        """Whether some cells of a column, none of them missing, are inputs of this kind."""
        raise NotImplementedError

    @classmethod
    def fit_cells(cls, source: Source) -> Self:
        """`fit`, for records whose items are such cells."""
        return cls.fit(source)

    def from_cells(self, records: Records) -> Records:
        """With the items that `prepare` takes in place of the cells."""
        raise NotImplementedError

    def blank_cell(self) -> Any:
        raise NotImplementedError

    def find_column(self, chunk: Records, title: str) -> str | None:
        """None if the table has no column of this kind."""
        if self.column is not None:
            return find_column(chunk.items, self.column, title)
        if list(chunk.items) == [_NAMELESS]:
            return _NAMELESS
        samples = ((name, sample_of_filled(cells, 20)) for name, cells in chunk.items.items())
        return next((name for name, sample in samples if self.recognises(sample, chunk.form)), None)

    def adapt(self, source: Source) -> Source:
        if source.holds != "table":
            return super().adapt(source)

        def chunks() -> Iterator[Records]:
            name = None
            for chunk in source.chunks():
                name = name or self.find_column(chunk, source.title)
                if name is None:
                    yield self.from_table(chunk, source)
                    continue
                cells = replace(self.roles.apply(chunk, source.title), items=chunk.items[name])
                yield from map(self.from_cells, cells.in_pieces(self.chunk_rows))

        return source.read_by(chunks, self.name)

    def from_table(self, chunk: Records, source: Source) -> Records:
        """For a table that has no column of this kind."""
        raise self.refusal(source)

    def read_plan(self) -> ReadPlan:
        columns = [] if self.column is None else [self.column]
        return ReadPlan(
            kind=self.name, columns=columns, roles=self.roles.names() if columns else ()
        )

    def id_column(self) -> str | None:
        return self.roles.id

    def as_record(self, records: Records, row: int) -> dict[str, Any]:
        return self.roles.cells(records, row) | self.in_column(self.as_cell(records.items[row]))

    def as_cell(self, item: Any) -> Any:
        """One of the items that `prepare` takes, as JSON can hold it."""
        return item

    def in_column(self, cell: Any) -> dict[str, Any]:
        return {self.column or _NAMELESS: cell}

    def example(self) -> Batch:
        return self.prepare(self.from_cells(Records(object_array([self.blank_cell()]))))

    def from_column(self) -> str:
        """For the end of `describe`."""
        return "" if self.column is None else f", from the column {self.column!r}"
