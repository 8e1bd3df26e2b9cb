"""From what a user passes to batches: a chunk at a time, all at once, or a few chosen rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from oodit.core import Array, Batch, Encoding, Kind, ReadPlan, Records, Source, naming, runtime
from oodit.core.engine import Work, current_engine
from oodit.errors import InputError, counted, warn, without_warnings
from oodit.kinds import KINDS
from oodit.kinds.abilities import InTime, Networks, Preview, Previews
from oodit.options import Options, asked_kind
from oodit.sources.dispatch import open_source


def open_training(data: Any, options: Options) -> tuple[Kind, Source]:
    """The kind that the user asked for gets the data if it reads such. Otherwise the kind that the
    data looks like does, and may hand it on."""
    asked = asked_kind(options)
    kind = None if asked is None else KINDS.find(asked)
    if asked is not None and kind is None:
        raise InputError(f"kind must be one of {', '.join(KINDS.names())}, not {asked!r}.")
    source = open_source(data, ReadPlan.of_fit(options))
    if kind is None or source.holds not in kind.reads:
        kind = KINDS[source.holds]
    return kind.infer(source, options)


def plan_for(
    kind: Kind, usual_sheet: str | None, sheet: str | None = None, also: Sequence[Any] = ()
) -> ReadPlan:
    """A workbook must have `sheet`, unless that is only the one that the fit read. The texts in
    `also` name further columns to read."""
    plan, wanted = kind.read_plan(), None if sheet == usual_sheet else sheet
    roles = [*plan.roles, *(n for n in also if isinstance(n, str) and n not in plan.columns)]
    return replace(plan, roles=roles, usual_sheet=usual_sheet, sheet=wanted)


def open_checked(data: Any, kind: Kind, plan: ReadPlan) -> Source:
    """Refuses now, before any training, data that will not fit the schema when its turn comes."""
    source = open_source(data, plan)
    with without_warnings():
        next(batches(source, kind), None)
    return source


def batches(source: Source, kind: Kind, ahead: bool = False) -> Iterator[Batch]:
    """Every chunk in the model's form, with row numbers as ids where it has no others."""
    return prepared(source, adapted(source, kind), kind, ahead)


def adapted(source: Source, kind: Kind) -> Iterator[Records]:
    """Each chunk holds all that it needs from the others, so it can be prepared anywhere."""
    return kind.adapt(source).chunks_with_ids()


def prepared(source: Source, chunks: Iterator[Records], kind: Kind, ahead: bool) -> Iterator[Batch]:
    """With `ahead`, the next chunk of a file or folder is decoded while the caller has this one."""

    def prepare(records: Records) -> Batch:
        with naming(source):
            return kind.prepare(records)

    # A user's iterator may reuse its buffers, and what is in memory needs no decoding.
    is_worth_it = ahead and source.path and Networks.of(kind).slow_to_embed
    return runtime.one_ahead(prepare, chunks) if is_worth_it else map(prepare, chunks)


def load_all(
    source: Source, kind: Kind, encode_frozen: Callable[[Batch], dict[str, Encoding]]
) -> Batch:
    """One pass, in which full-size inputs are encoded and let go."""

    def encoded(named: Source, chunks: Iterator[Records]) -> Iterator[Batch]:
        for batch in prepared(named, chunks, kind, ahead=True):
            encodings = encode_frozen(batch) if len(batch) else {}
            past = None if batch.past is None else batch.past.trimmed()
            yield replace(batch.without_originals(), encodings=encodings, past=past)

    pieces, work = [], Work(partial(adapted, kind=kind), encoded)
    shared = source.stored(False) if isinstance(kind, InTime) else source
    with runtime.progress(f"Reading {source.name or 'the data'}", source.length) as advance:
        for _, batch in current_engine().map(work, [shared]):
            pieces.append(batch)
            advance(len(batch.records))
    loaded = Batch.join(pieces or [Batch(np.zeros((0, 0)))])
    if problems := loaded.records.problems:
        ids, lines = np.asarray(loaded.records.ids), loaded.records.lines
        first = "; ".join(
            f"{ids[row] if lines is None else f'line {lines[row]}'}: {problems[row]}"
            for row in sorted(problems)[:3]
        )
        left_out = counted(len(problems), "unreadable input")
        warn(f"{source.title}: leaving out {left_out} ({first}).")
    if not len(loaded):
        raise InputError(f"{source.title} has no readable input.")
    return loaded


def read_again(source: Source, kind: Kind, rows: Array) -> Iterator[tuple[Array, Batch]]:
    """Only these rows, in the source's order. Each batch comes with the rows that it holds."""
    wanted = np.unique(rows)
    pieces = batches(source.only(wanted), kind)
    while True:
        with without_warnings():  # the first reading gave them
            batch = next(pieces, None)
        if batch is None:
            return
        here, wanted = np.split(wanted, [len(batch.records)])
        yield here[batch.rows], batch


def previews_of(source: Source, kind: Kind, rows: Array) -> list[Preview]:
    """One for each of `rows`, in their order."""
    found: dict[int, Preview] = {}
    for readable, batch in read_again(source, kind, rows):
        found |= zip(readable.tolist(), Previews.of(kind).previews(batch), strict=True)
    return [found.get(row, "") for row in rows.tolist()]
