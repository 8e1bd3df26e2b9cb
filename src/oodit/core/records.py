"""Inputs as a source gives them, a bounded chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from oodit.core.arrays import Array

_CHUNK_ROWS = 8192
_CHUNK_VALUES = 4_000_000
IMAGES_PER_CHUNK = 32
TEXTS_PER_CHUNK = 2048
_CHUNK_CHARACTERS = 20_000_000
_BESIDE_ITEMS = ("ids", "labels", "groups", "lines")
Item = TypeVar("Item")
#: Which number of a date such as 03/04/25 comes first.
DateOrder = Literal["day", "month", "year"]


@dataclass(frozen=True)
class TableForm:
    #: Of a text file; "" if that has one column. None for a table that came with types.
    delimiter: str | None = None
    #: Where its relative paths start, if it is a file.
    folder: Path | None = None
    #: The columns that it declares to be categories.
    categorical: frozenset[str] = frozenset()
    #: The time zone of each column of instants whose cells do not carry it.
    zones: Mapping[str, str] = field(default_factory=dict)
    #: Keys that the model reads, and that no record has.
    absent: tuple[str, ...] = ()
    #: Keys that were not read, because the model has no use for them.
    unread: tuple[str, ...] = ()

    # The kind fills in the rest.

    #: The decimal mark that a whole training table shows.
    decimal: str | None = None
    #: For a column of dates that the whole file writes otherwise than the fit's did.
    date_orders: Mapping[str, DateOrder | None] = field(default_factory=dict)
    #: The `RowMarks` of a chunk's columns of numbers.
    row_marks: Any = None


_PLAIN = TableForm()


def rows_per_chunk(values_per_row: int) -> int:
    return max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // max(values_per_row, 1)))


def in_blocks(
    items: Iterable[Item], most: int, characters: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Lists of up to `most` items, and of fewer where those are long."""
    block: list[Item] = []
    size = 0
    for item in items:
        block.append(item)
        size += characters(item)
        if len(block) == most or size > _CHUNK_CHARACTERS:
            yield block
            block = []
            size = 0
    if block:
        yield block


def pick(items: Any, rows: Array) -> Any:
    """Those rows of an array, a list or a table's columns. None stays None."""
    if isinstance(items, dict):
        return {name: cells[rows] for name, cells in items.items()}
    if isinstance(items, list):
        return [items[row] for row in rows]
    return None if items is None else items[rows]


@dataclass(eq=False)
class Records:
    """One chunk of inputs, as a reader found them."""

    #: An array; a list of image paths, PIL images or strings; or a table's columns by name.
    items: Any
    #: None stands for row numbers.
    ids: Sequence[Any] | Array | None = None
    labels: Array | None = None
    groups: Array | None = None
    #: Why some rows, by position, could not be read.
    problems: dict[int, str] = field(default_factory=dict)
    form: TableForm = _PLAIN
    #: All the columns of the table that the items were taken from, for the user's own model.
    table: dict[str, Array] | None = None
    #: In a text file, the line on which each starts, counted from 1.
    lines: Array | None = None

    def __len__(self) -> int:
        return len(next(iter(self.items.values())) if isinstance(self.items, dict) else self.items)

    @property
    def readable(self) -> Array:
        """The places of the rows that have no problem."""
        return np.delete(np.arange(len(self)), list(self.problems))

    def take(self, rows: Array) -> "Records":
        places = enumerate(rows if self.problems else ())
        problems = {new: self.problems[old] for new, old in places if old in self.problems}
        beside = {name: pick(getattr(self, name), rows) for name in _BESIDE_ITEMS}
        items, table = pick(self.items, rows), pick(self.table, rows)
        return replace(self, items=items, table=table, problems=problems, **beside)

    def in_pieces(self, most: int) -> Iterator["Records"]:
        if len(self) <= most:
            yield self
            return
        for start in range(0, len(self), most):
            yield self.take(np.arange(start, min(start + most, len(self))))

    def with_problems(self, problems: dict[int, str]) -> "Records":
        """A problem that was found earlier is nearer the cause, so it stays."""
        return replace(self, problems=problems | self.problems) if problems else self

    @staticmethod
    def join(chunks: Sequence["Records"]) -> "Records":
        """Without their items, and with no view of a column, which would keep its whole chunk."""
        problems: dict[int, str] = {}
        count = 0
        for chunk in chunks:
            problems |= {count + row: problem for row, problem in chunk.problems.items()}
            count += len(chunk)
        beside: dict[str, Any] = {
            name: np.concatenate([getattr(chunk, name) for chunk in chunks])
            for name in _BESIDE_ITEMS
            if all(getattr(chunk, name) is not None for chunk in chunks)
        }
        return Records(np.empty((count, 0)), problems=problems, **beside)

    def numbered_from(self, start: int) -> "Records":
        """Row numbers are filled in, so that they outlast any choice among the rows."""
        return replace(self, ids=np.arange(start, start + len(self))) if self.ids is None else self


def sliced(items: Any, size: int, **beside: Any) -> Iterator[Records]:
    """Chunks of a sequence, and of the `ids` and `labels` beside it."""
    for start in range(0, len(items), size):
        rows = slice(start, start + size)
        fields = {name: values[rows] for name, values in beside.items() if values is not None}
        yield Records(items[rows], **fields)


def non_finite_rows(values: Array) -> dict[int, str]:
    """As `Records.problems`."""
    finite = np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
    return dict.fromkeys(np.flatnonzero(~finite).tolist(), "it holds NaN or infinity")
