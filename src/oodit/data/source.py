"""Inputs as they were read, a bounded chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from oodit.arrays import Array
from oodit.data.table_form import TableForm
from oodit.errors import InputError, without_warnings

_CHUNK_ROWS = 8192
_CHUNK_VALUES = 4_000_000
IMAGES_PER_CHUNK = 32
TEXTS_PER_CHUNK = 2048
_CHUNK_CHARACTERS = 20_000_000
_BESIDE_ITEMS = ("ids", "labels", "groups")
_PLAIN = TableForm()

Item = TypeVar("Item")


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

    def __len__(self) -> int:
        return len(next(iter(self.items.values())) if isinstance(self.items, dict) else self.items)

    def take(self, rows: Array) -> "Records":
        problems = {new: self.problems[old] for new, old in enumerate(rows) if old in self.problems}
        beside = {name: pick(getattr(self, name), rows) for name in _BESIDE_ITEMS}
        return replace(self, items=pick(self.items, rows), problems=problems, **beside)

    def in_pieces(self, most: int) -> Iterator["Records"]:
        if len(self) <= most:
            yield self
            return
        for start in range(0, len(self), most):
            yield self.take(np.arange(start, min(start + most, len(self))))

    def with_problems(self, problems: dict[int, str]) -> "Records":
        """A problem that was found earlier is nearer the cause, so it stays."""
        return replace(self, problems=problems | self.problems) if problems else self

    def without_items(self) -> "Records":
        """Small enough to keep for every chunk of a fit."""
        # Copies, because a view of one column would keep all the cells of its chunk.
        beside: dict[str, Any] = {
            name: np.array(values)
            for name in _BESIDE_ITEMS
            if (values := getattr(self, name)) is not None
        }
        return Records(np.empty((len(self), 0)), problems=self.problems, **beside)

    @staticmethod
    def join(chunks: Sequence["Records"]) -> "Records":
        """Without their items."""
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


Selection = Callable[[Iterator[Records]], Iterator[Records]]


@dataclass(frozen=True)
class Source:
    """A file, a folder or an object in memory, opened but not yet read."""

    #: The path as the user wrote it, or "" for data in memory.
    name: str
    #: The name of the kind of data that its reader takes it for.
    holds: str
    #: Reads from the start each time that it is called.
    chunks: Callable[[], Iterator[Records]]
    length: int | None = None
    #: Whether its inputs have names as ids, rather than row numbers.
    named: bool = False
    #: Where another process can read it, if it is a file or a folder.
    path: Path | None = None
    #: The source that this is a part of. What a whole file shows of itself holds for each part.
    whole: "Source | None" = None
    #: Takes this part out of the chunks of the whole.
    select: Selection = iter

    @property
    def title(self) -> str:
        return self.name or "The data"

    def describe(self) -> str:
        """What it holds, as in "vectors of the shape (3,)"."""
        first = next(self.chunks(), None)
        if first is not None and isinstance(first.items, np.ndarray):
            return f"{self.holds} of the shape {first.items.shape[1:]}"
        return "a table" if first is not None and isinstance(first.items, dict) else self.holds

    def chunks_with_ids(self) -> Iterator[Records]:
        """Row numbers are filled in, so that they outlast any choice among the rows."""
        start = 0
        for chunk in self.chunks():
            rows = np.arange(start, start + len(chunk))
            yield replace(chunk, ids=rows) if chunk.ids is None else chunk
            start += len(chunk)

    def part(self, select: Selection, length: int | None = None) -> "Source":
        return replace(
            self,
            chunks=lambda: select(self.chunks_with_ids()),
            length=length,
            whole=self.whole or self,
            select=lambda chunks: select(self.select(chunks)),
        )

    def only(self, rows: Array) -> "Source":
        """`rows` are distinct and rising. Nothing is read past the last."""

        def select(chunks: Iterator[Records]) -> Iterator[Records]:
            start = 0
            for chunk in chunks if len(rows) else ():
                here = rows[slice(*np.searchsorted(rows, [start, start + len(chunk)]))]
                if len(here):
                    yield chunk.take(here - start)
                start += len(chunk)
                if start > rows[-1]:
                    return

        return self.part(select, len(rows))

    def counted(self) -> int:
        with without_warnings():  # the reading that uses the inputs gives them
            return sum(map(len, self.chunks())) if self.length is None else self.length


def sliced(items: Any, size: int, **beside: Any) -> Iterator[Records]:
    """Chunks of a sequence, and of the `ids` and `labels` beside it."""
    for start in range(0, len(items), size):
        rows = slice(start, start + size)
        fields = {name: values[rows] for name, values in beside.items() if values is not None}
        yield Records(items[rows], **fields)


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Put the source's name before a refusal that comes from its content."""
    try:
        yield
    except InputError as error:
        text = str(error)
        if source.name and source.name not in text:
            raise InputError(f"{source.name}: {text}") from error
        raise InputError(text if source.name else text[0].upper() + text[1:]) from error


def non_finite_rows(values: Array) -> dict[int, str]:
    """As `Records.problems`."""
    finite = np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
    return dict.fromkeys(np.flatnonzero(~finite).tolist(), "it holds NaN or infinity")
