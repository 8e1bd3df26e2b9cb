"""Inputs as they were read, a bounded chunk at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data.batch import Kind

_CHUNK_ROWS, _CHUNK_VALUES = 8192, 4_000_000


def rows_per_chunk(values_per_row: int) -> int:
    return max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // max(values_per_row, 1)))


@dataclass(eq=False)
class Records:
    #: An array; a list of image paths, PIL images or strings; or a table's columns by name.
    items: Any
    #: None stands for row numbers.
    ids: Sequence[Any] | Array | None = None
    labels: Array | None = None
    #: Why some rows, by position, could not be read.
    problems: dict[int, str] = field(default_factory=dict)
    #: For a table written as text: the decimal mark that its file shows, if it shows one.
    decimal: str | None = None

    def __len__(self) -> int:
        return len(next(iter(self.items.values())) if isinstance(self.items, dict) else self.items)

    def take(self, rows: Array) -> "Records":
        def pick(values: Any) -> Any:
            if isinstance(values, dict):
                return {name: cells[rows] for name, cells in values.items()}
            if isinstance(values, list):
                return [values[row] for row in rows]
            return None if values is None else values[rows]

        problems = {new: self.problems[old] for new, old in enumerate(rows) if old in self.problems}
        return Records(pick(self.items), pick(self.ids), pick(self.labels), problems, self.decimal)


@dataclass(frozen=True)
class Source:
    #: The path as the user wrote it, or "" for data in memory.
    name: str
    kind: Kind
    #: Reads from the start each time that it is called.
    chunks: Callable[[], Iterator[Records]]
    length: int | None = None
    #: Whether its inputs have names as ids, rather than row numbers.
    named: bool = False

    @property
    def title(self) -> str:
        return self.name or "The data"

    def chunks_with_ids(self) -> Iterator[Records]:
        """Row numbers are filled in, so that they outlast any choice among the rows."""
        start = 0
        for chunk in self.chunks():
            rows = np.arange(start, start + len(chunk))
            yield replace(chunk, ids=rows) if chunk.ids is None else chunk
            start += len(chunk)

    def only(self, rows: Array) -> "Source":
        """`rows` are distinct and rising. Nothing is read past the last."""

        def chunks() -> Iterator[Records]:
            start = 0
            for chunk in self.chunks_with_ids() if len(rows) else ():
                here = rows[slice(*np.searchsorted(rows, [start, start + len(chunk)]))]
                if len(here):
                    yield chunk.take(here - start)
                start += len(chunk)
                if start > rows[-1]:
                    return

        return replace(self, chunks=chunks, length=len(rows))

    def counted(self) -> int:
        return sum(map(len, self.chunks())) if self.length is None else self.length


def sliced(items: Any, size: int, **beside: Any) -> Iterator[Records]:
    """Chunks of a sequence, and of the `ids` and `labels` beside it."""
    for start in range(0, len(items), size):
        rows = slice(start, start + size)
        fields = {name: values[rows] for name, values in beside.items() if values is not None}
        yield Records(items[rows], **fields)
