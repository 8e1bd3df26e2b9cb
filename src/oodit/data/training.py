"""Reading the training data: fixing its schema, then holding it in the model's form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oodit import runtime
from oodit.arrays import Array
from oodit.data.batch import Batch, Kind
from oodit.data.encoding import Encoding
from oodit.data.image.schema import ImageSchema
from oodit.data.readers.dispatch import open_source
from oodit.data.roles import Roles, find_column
from oodit.data.schema import Schema, naming, prepared_chunks
from oodit.data.source import Source
from oodit.data.table.cache import CachedTable
from oodit.data.table.inference import FREE_TEXT
from oodit.data.table.schema import TableSchema
from oodit.data.text.schema import TextSchema
from oodit.data.vector.schema import VectorSchema
from oodit.errors import InputError, warn

KINDS: tuple[Kind, ...] = ("vectors", "images", "table", "text")


@dataclass(frozen=True)
class Reading:
    """What the user said about how to read the data."""

    kind: str | None = None
    roles: Roles = field(default_factory=Roles)
    text: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()

    def named_columns(self) -> list[str]:
        return [*self.roles.names(), *filter(None, [self.text]), *self.ignore, *self.keep]


@dataclass
class Opened:
    source: Source
    schema: Schema
    #: The group column's cells.
    groups: Array | None = None
    #: Whether the source itself brings labels.
    labelled: bool = False


def too_few(source: Source, count: int) -> InputError:
    return InputError(
        f"{source.title} has {count} sample{'s' * (count != 1)} to learn from. A fit needs at "
        "least 2 readable inputs, and 19 to flag anything at alpha = 0.05."
    )


def open_training(data: Any, reading: Reading) -> Opened:
    if reading.kind not in (None, *KINDS):
        raise InputError(f"kind must be one of {', '.join(KINDS)}, not {reading.kind!r}.")
    as_table = reading.kind == "table" or reading.named_columns()
    source = open_source(data, (reading.named_columns() or [""]) if as_table else ())
    first = next(source.chunks(), None)
    if first is None:
        raise too_few(source, 0)
    if source.kind == "table":
        return _open_table(source, reading)
    if as_table:
        raise InputError(f"{source.title} holds {source.kind}, not a table, so it has no columns.")
    kind = reading.kind or source.kind
    if kind != source.kind and not (kind == "vectors" and isinstance(first.items, np.ndarray)):
        raise InputError(
            f"{source.title} holds {source.kind}, which cannot be read as {kind}."
            + " Reshape it to (images, height, width) first." * (kind == "images")
        )
    schema: Schema
    if kind == "text":
        schema = TextSchema(None, Roles())
    else:
        schema = (ImageSchema if kind == "images" else VectorSchema).fit(source)
    return Opened(source, schema, labelled=first.labels is not None)


def _open_table(source: Source, reading: Reading) -> Opened:
    if reading.kind == "images":
        raise InputError(f"{source.title} holds a table, which cannot be read as images.")
    cells, title, roles = CachedTable(source), source.title, reading.roles
    source = cells.source
    for name in reading.named_columns():
        find_column(cells, name, title)
    groups = None if roles.group is None else cells[find_column(cells, roles.group, title)]
    text = reading.text
    if text is None:
        # Asked for vectors, the user means every column as a number.
        keep = list(cells) if reading.kind == "vectors" else reading.keep
        with naming(source):
            table = TableSchema.fit(cells, title, roles, reading.ignore, keep)
        texts = [name for name, why in table.left_out.items() if why == FREE_TEXT]
        others = [column.name for column in table.columns]
        if table.columns and reading.kind != "text":
            if texts and len(others) <= 2:
                warn(f"Leaving out the free text in {texts[0]!r}. To fit on it, use --text.")
            return Opened(source, table, groups, roles.label is not None)
        if len(candidates := texts or others) != 1:
            left = "; ".join(f"{name}: {why}" for name, why in list(table.left_out.items())[:12])
            raise InputError(
                f"{title} has no column to fit on ({left}). Name a text column with --text, or "
                "use a column that was left out with --keep."
            )
        text = candidates[0]
    schema = TextSchema(find_column(cells, text, title), roles)
    return Opened(source, schema, groups, roles.label is not None)


def open_checked(data: Any, schema: Schema) -> Source:
    """Refuses now, before any training, data that will not fit the schema when its turn comes."""
    source = open_source(data, schema.expected_columns())
    next(prepared_chunks(source, schema), None)
    return source


@dataclass
class Loaded:
    batch: Batch
    #: Of all the rows read, which are in `batch`.
    readable: Array
    #: For all the rows read.
    labels: Array | None
    ids: Array


def load_all(
    source: Source, schema: Schema, encode_frozen: Callable[[Batch], dict[str, Encoding]]
) -> Loaded:
    """One pass, in which full-size inputs are encoded and let go. Unreadable ones are dropped."""
    batches, readable, labels, ids, problems = [], [], [], [], []
    with runtime.progress(f"Reading {source.name or 'the data'}", source.length) as advance:
        for prepared in prepared_chunks(source, schema):
            chunk = prepared.chunk
            if len(prepared.batch):
                batches.append(Batch(prepared.batch.values, None, encode_frozen(prepared.batch)))
            readable.append(np.isin(np.arange(len(chunk)), prepared.readable))
            ids.append(np.array(chunk.ids))
            # A copy, because a view would keep all the cells of its chunk.
            labels += [] if chunk.labels is None else [chunk.labels.copy()]
            problems += [f"{ids[-1][row]}: {why}" for row, why in prepared.problems.items()]
            advance(len(chunk))
    if problems:
        warn(
            f"{source.title}: leaving out {len(problems):,} unreadable "
            f"input{'s' * (len(problems) > 1)} ({'; '.join(problems[:3])})."
        )
    if not batches:
        raise InputError(f"{source.title} has no readable input.")
    joined = np.concatenate(labels) if labels else None
    return Loaded(Batch.join(batches), np.concatenate(readable), joined, np.concatenate(ids))
