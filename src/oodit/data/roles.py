"""The columns that are not features: label, id and group."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from oodit.data.cells import fold
from oodit.data.source import Records
from oodit.errors import InputError, suggest
from oodit.state import Stateful


def match_column(names: Iterable[str], wanted: str) -> str | None:
    """Names match exactly if they can, and otherwise whatever their case and padding."""
    listed = list(names)
    if wanted in listed:
        return wanted
    return next((name for name in listed if fold(name) == fold(wanted)), None)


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

    def names(self) -> list[str]:
        return [name for name in (self.label, self.id, self.group) if name is not None]

    def apply(self, chunk: Records, title: str) -> Records:
        """The chunk with its ids, and with its labels if it has that column."""
        columns = chunk.items
        label = match_column(columns, self.label) if self.label is not None else None
        ids = columns[find_column(columns, self.id, title)] if self.id is not None else chunk.ids
        return replace(chunk, ids=ids, labels=None if label is None else columns[label])
