"""From what a user passes to batches: a chunk at a time, all at once, or a few chosen rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from oodit import runtime
from oodit.arrays import Array
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.data.kinds import KINDS
from oodit.data.options import ReadingOptions
from oodit.data.previews import Preview
from oodit.data.readers.dispatch import open_source
from oodit.data.readers.hints import Hints
from oodit.data.schema import Schema
from oodit.data.source import Records, Source, naming
from oodit.errors import InputError, warn, without_warnings


def too_few(source: Source, count: int) -> InputError:
    return InputError(
        f"{source.title} has {count} sample{'s' * (count != 1)} to learn from. A fit needs at "
        "least 2 readable inputs, and 19 to flag anything at alpha = 0.05."
    )


def open_training(data: Any, options: ReadingOptions) -> tuple[Schema, Source]:
    if options.kind not in (None, *KINDS):
        raise InputError(f"kind must be one of {', '.join(KINDS)}, not {options.kind!r}.")
    source = open_source(data, options.hints())
    with without_warnings():  # the full reading gives them
        is_empty = next(source.chunks(), None) is None
    if is_empty:
        raise too_few(source, 0)
    return KINDS["series" if options.in_time else source.holds].infer(source, options)


def open_checked(data: Any, schema: Schema, hints: Hints) -> Source:
    """Refuses now, before any training, data that will not fit the schema when its turn comes."""
    source = open_source(data, hints)
    with without_warnings():
        next(batches(source, schema), None)
    return source


def batches(source: Source, schema: Schema, ahead: bool = False) -> Iterator[Batch]:
    """Every chunk in the model's form, with row numbers as ids where it has no others.

    With `ahead`, the next chunk of a file or a folder is decoded while the caller has this one.
    """

    def prepared(records: Records) -> Batch:
        with naming(source):
            return schema.prepare(records)

    chunks = schema.adapt(source).chunks_with_ids()
    # A user's iterator may reuse its buffers, and what is in memory needs no decoding.
    return runtime.one_ahead(prepared, chunks) if ahead and source.path else map(prepared, chunks)


def load_all(
    source: Source, schema: Schema, encode_frozen: Callable[[Batch], dict[str, Encoding]]
) -> Batch:
    """One pass, in which full-size inputs are encoded and let go."""
    pieces = []
    with runtime.progress(f"Reading {source.name or 'the data'}", source.length) as advance:
        for batch in batches(source, schema, ahead=schema.slow_to_embed):
            encodings = encode_frozen(batch) if len(batch) else {}
            pieces.append(replace(batch.without_originals(), encodings=encodings))
            advance(len(batch.records))
    loaded = Batch.join(pieces or [Batch(schema.blank()[:0])])
    if problems := loaded.records.problems:
        ids = np.asarray(loaded.records.ids)
        first = "; ".join(f"{ids[row]}: {problems[row]}" for row in sorted(problems)[:3])
        warn(
            f"{source.title}: leaving out {len(problems):,} unreadable "
            f"input{'s' * (len(problems) > 1)} ({first})."
        )
    if not len(loaded):
        raise InputError(f"{source.title} has no readable input.")
    return loaded


def read_again(source: Source, schema: Schema, rows: Array) -> Iterator[tuple[Array, Batch]]:
    """Only these rows, in the source's order. Each batch comes with the rows that it holds."""
    wanted = np.unique(rows)
    pieces = batches(source.only(wanted), schema)
    while True:
        with without_warnings():  # the first reading gave them
            batch = next(pieces, None)
        if batch is None:
            return
        here, wanted = np.split(wanted, [len(batch.records)])
        yield here[batch.rows], batch


def previews_of(source: Source, schema: Schema, rows: Array) -> list[Preview]:
    """One for each of `rows`, in their order."""
    found: dict[int, Preview] = {}
    for readable, batch in read_again(source, schema, rows):
        found |= zip(readable.tolist(), schema.previews(batch), strict=True)
    return [found.get(row, "") for row in rows.tolist()]
