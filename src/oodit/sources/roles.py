"""The columns that are not features: label, id and group."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from oodit.core import Array, Records, Stateful
from oodit.core.cells import NESTED, as_text, fold, object_array, valid_text
from oodit.errors import InputError, suggest
from oodit.options import Options


def match_column(names: Iterable[str], wanted: str) -> str | None:
    """Names match exactly if they can, and otherwise whatever their case and padding."""
    listed = list(names)
    if wanted in listed:
        return wanted
    folded = fold(wanted)
    return next((name for name in listed if fold(name) == folded), None)


def find_column(names: Iterable[str], wanted: str, title: str) -> str:
    found = match_column(names, wanted)
    if found is None:
        raise InputError(f"{title} has no column {wanted!r}. {suggest(wanted, names)}")
    return found


@dataclass(eq=False)
class Roles(Stateful):
    label: str | None = None
    id: str | None = None
    group: str | None = None

    @classmethod
    def of(cls, options: Options) -> "Roles":
        return cls(options.label, options.id, options.group)

    def names(self) -> list[str]:
        return [name for name in (self.label, self.id, self.group) if name is not None]

    def cells(self, records: Records, row: int) -> dict[str, Any]:
        """What `apply` took out of one row."""
        columns = {self.id: records.ids, self.label: records.labels, self.group: records.groups}
        return {name: each[row] for name, each in columns.items() if name and each is not None}

    def apply(self, chunk: Records, title: str) -> Records:
        """The chunk with its ids, and with its labels and groups if it has those columns."""
        columns = chunk.items

        def if_present(wanted: str | None) -> Array | None:
            name = None if wanted is None else match_column(columns, wanted)
            return None if name is None else columns[name]

        ids = chunk.ids if self.id is None else _ids(columns[find_column(columns, self.id, title)])
        labels, groups = if_present(self.label), if_present(self.group)
        return replace(chunk, ids=ids, labels=labels, groups=groups, table=columns)


def _ids(cells: Array) -> Array:
    """As they were given, where a result table can hold that."""

    def held(cell: Any) -> Any:
        if isinstance(cell, str):
            return valid_text(cell)
        return as_text(cell) if isinstance(cell, NESTED) else cell

    return object_array([held(cell) for cell in cells]) if cells.dtype == object else cells
