"""What the fit fixed about the form of its inputs, and how later inputs are brought to it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from oodit.arrays import Array
from oodit.data.batch import Batch, Kind
from oodit.data.source import Records, Source
from oodit.errors import InputError
from oodit.state import Stateful


@dataclass(eq=False)
class Prepared:
    """A chunk in the model's form. `batch` holds its readable rows only."""

    chunk: Records
    batch: Batch
    problems: dict[int, str]
    #: For each row of `batch`, whether `values` stand for only its beginning.
    truncated: Array | None = None

    @cached_property
    def readable(self) -> Array:
        """The positions in `chunk` of the rows of `batch`."""
        return np.delete(np.arange(len(self.chunk)), list(self.problems))

    @classmethod
    def of(
        cls,
        chunk: Records,
        values: Array,
        originals: Any = None,
        problems: dict[int, str] | None = None,
    ) -> "Prepared":
        """From values for every row of the chunk, readable or not."""
        prepared = cls(chunk, Batch(values, originals), (problems or {}) | chunk.problems)
        if prepared.problems:
            prepared.batch = prepared.batch.take(prepared.readable)
        return prepared


@dataclass(eq=False)
class Schema(Stateful):
    kind: ClassVar[Kind]

    def describe(self) -> str:
        """As in "images of 28 x 28"."""
        raise NotImplementedError

    def prepare(self, chunk: Records) -> Prepared:
        raise NotImplementedError

    def blank(self) -> Array:
        """One plausible row of `Batch.values`."""
        raise NotImplementedError

    def learn_range(self, values: Array) -> None:
        """See the prepared training values, to recognise data on another scale later."""

    def expected_columns(self) -> Sequence[str]:
        return ()

    def id_column(self) -> str | None:
        return None

    def adapt(self, source: Source) -> Source:
        """The source, in a form that `prepare` takes."""
        if source.kind != self.kind and source.length != 0:
            raise self.refusal(source)
        return source

    def refusal(self, source: Source) -> InputError:
        found = {"table": "a table"}.get(source.kind, source.kind)
        first = next(source.chunks(), None)
        if first is not None and isinstance(first.items, np.ndarray):
            found += f" of the shape {first.items.shape[1:]}"
        return InputError(f"{source.title} holds {found}, but the model takes {self.describe()}.")


def non_finite_rows(values: Array) -> dict[int, str]:
    finite = np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
    return dict.fromkeys(np.flatnonzero(~finite).tolist(), "it holds NaN or infinity")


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


def prepared_chunks(source: Source, schema: Schema) -> Iterator[Prepared]:
    """Every chunk in the model's form, with row numbers as ids where it has no others."""
    for chunk in schema.adapt(source).chunks_with_ids():
        with naming(source):
            prepared = schema.prepare(chunk)
        yield prepared
