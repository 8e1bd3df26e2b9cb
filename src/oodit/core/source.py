"""Where inputs come from: which partitions there are, and what records each holds."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oodit.core.arrays import Array
from oodit.core.past import Endings
from oodit.core.records import Records
from oodit.errors import InputError, without_warnings
from oodit.options import Options, asked_kind, named_columns


def _no_categories(column: str, cell: Any) -> bool:
    return False


@dataclass(frozen=True)
class ReadPlan:
    """What a source is told before it reads. The options of a fit give one, and so does a kind."""

    for_fit: bool = False
    #: The kind that the model takes, or that the options of a fit call for.
    kind: str | None = None
    #: The columns that the model reads, or that the options name. They help to find a header.
    columns: Sequence[str] = ()
    #: Those of the label, id and group.
    roles: Sequence[str] = ()
    #: Those of `columns` in which one cell is a whole vector.
    vectors: Collection[str] = ()
    #: Those of `columns` whose cells may come as floats, if they are plain decimal numbers.
    numbers: Collection[str] = ()
    is_known_category: Callable[[str, Any], bool] = _no_categories
    sheet: str | None = None
    #: The fit's sheet, which a later workbook need not have.
    usual_sheet: str | None = None

    def names_column(self, name: str) -> bool:
        """Such a column is read as it is, even if its cells are nested objects."""
        return name in self.columns or name in self.roles

    @property
    def has_model_columns(self) -> bool:
        return bool(self.columns) and not self.for_fit

    @classmethod
    def of_fit(cls, options: Options) -> "ReadPlan":
        kind = "table" if asked_kind(options) == "series" else options.kind
        return cls(for_fit=True, kind=kind, columns=named_columns(options), sheet=options.sheet)


Reader = Callable[[], Iterator[Records]]
#: Among the rows from a start to a stop, gives the runs of those that are wanted.
RowChoice = Callable[[int, int], list[Array]]


class Partition(NamedTuple):
    """Some records that can be read without the others, as often as needed."""

    read: Reader
    #: None if only reading would tell.
    length: int | None = None
    #: Whether any process can read it, as it can a file. Otherwise an engine sends its records.
    is_stored: bool = False


@dataclass(frozen=True)
class Source:
    """A file, a folder or an object in memory, opened but not yet read."""

    #: As the user wrote it, or "" for data in memory.
    name: str
    #: The name of the kind of data that it looks like.
    holds: str
    #: In the order of the inputs.
    partitions: Sequence[Partition]
    #: Whether its inputs have names as ids, rather than row numbers.
    named: bool = False
    #: If it is a file or a folder.
    path: Path | None = None
    #: In a stream, how each series stood when this source began: see `StreamState`.
    before: Endings = field(default_factory=dict)
    #: Whether its rows count in the order in which they come, even where their times go back.
    is_live: bool = False
    #: If it is a part of another source: that source, and the arguments of its `part`.
    cut_from: "tuple[Source, RowChoice, int] | None" = None
    #: On an engine's worker: which of the job's shards it is doing.
    shard: int = 0
    #: Columns that a job reads beside the model's, such as the one that a check goes by.
    also_read: Sequence[str] = ()

    @property
    def title(self) -> str:
        return self.name or "The data"

    @cached_property
    def length(self) -> int | None:
        lengths = [each.length for each in self.partitions if each.length is not None]
        return sum(lengths) if len(lengths) == len(self.partitions) else None

    @cached_property
    def starts(self) -> Array:
        """If it has a `length`: the first row of each partition, and then the end."""
        return np.cumsum([0, *(each.length or 0 for each in self.partitions)])

    @property
    def whole(self) -> "Source":
        """What a whole file shows of itself holds for each of its parts."""
        return self if self.cut_from is None else self.cut_from[0].whole

    def chunks(self) -> Iterator[Records]:
        return itertools.chain.from_iterable(each.read() for each in self.partitions)

    def chunks_with_ids(self) -> Iterator[Records]:
        start = 0
        for chunk in self.chunks():
            yield chunk.numbered_from(start)
            start += len(chunk)

    def first(self) -> Records | None:
        with without_warnings():  # the reading that uses the inputs gives them
            return next(self.chunks(), None)

    def counted(self) -> int:
        with without_warnings():
            return sum(map(len, self.chunks())) if self.length is None else self.length

    def describe(self) -> str:
        """What it holds, as in "vectors of the shape (3,)"."""
        first = self.first()
        if first is not None and isinstance(first.items, np.ndarray):
            return f"{self.holds} of the shape {first.items.shape[1:]}"
        return "a table" if first is not None and isinstance(first.items, dict) else self.holds

    def read_by(self, read: Reader, holds: str | None = None) -> "Source":
        """The same inputs in another form."""
        return replace(self, holds=holds or self.holds, partitions=[Partition(read, self.length)])

    def stored(self, is_stored: bool = True) -> "Source":
        partitions = [each._replace(is_stored=is_stored) for each in self.partitions]
        return replace(self, partitions=partitions)

    def span(self, places: range) -> "Source":
        """Only those partitions. Its rows keep their numbers."""
        if len(places) == len(self.partitions):
            return self
        first, stop = self.starts[[places.start, places.stop]].tolist()

        def choose(start: int, end: int) -> list[Array]:
            return [np.arange(max(start, first), min(end, stop))] * (start < stop and first < end)

        partitions = [self._chosen(place, choose, stop) for place in places]
        return replace(self, partitions=partitions, cut_from=(self, choose, stop))

    def _chosen(self, place: int, choose: RowChoice, stop: int) -> Partition:
        """Of a source that has a `length`."""
        partition, (start, end) = self.partitions[place], self.starts[place : place + 2].tolist()
        read = partial(_chosen_records, partition.read, start, choose, stop)
        return Partition(read, sum(map(len, choose(start, end))), partition.is_stored)

    def part(self, choose: RowChoice, stop: int, length: int | None = None) -> "Source":
        """Nothing is read from the row `stop` on, nor any partition that holds no wanted row."""
        if self.length is None:
            partitions = [Partition(partial(_chosen_records, self.chunks, 0, choose, stop), length)]
        else:
            every = (self._chosen(place, choose, stop) for place in range(len(self.partitions)))
            partitions = [partition for partition in every if partition.length]
        return replace(self, partitions=partitions, cut_from=(self, choose, stop))

    def only(self, rows: Array) -> "Source":
        """`rows` are distinct and rising."""

        def choose(start: int, stop: int) -> list[Array]:
            here = rows[slice(*np.searchsorted(rows, [start, stop]))]
            return [here] if len(here) else []

        return self.part(choose, int(rows.max(initial=-1)) + 1, len(rows))


def _chosen_records(read: Reader, start: int, choose: RowChoice, stop: int) -> Iterator[Records]:
    """`start` is the number of the first row that is read."""
    for chunk in read():
        for rows in choose(start, start + len(chunk)):
            numbered = chunk.numbered_from(start)
            yield numbered if len(rows) == len(chunk) else numbered.take(rows - start)
        start += len(chunk)
        if start >= stop:
            return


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
