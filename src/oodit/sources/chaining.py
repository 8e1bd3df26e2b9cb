"""Several sources, read as one."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from oodit.core import Partition, Records, Source
from oodit.errors import InputError, joined, listed, warn
from oodit.sources.roles import match_column


def chained(sources: Sequence[Source], optional: Collection[str]) -> Source:
    """Each input keeps the id that it has in its own source. Tables get the first one's columns,
    and may lack only those that are `optional`."""
    if len(sources) == 1:
        return sources[0]
    heads = [source.first() for source in sources]
    filled = [(source, head) for source, head in zip(sources, heads, strict=True) if head]
    if not filled:
        return sources[0]
    first, head = filled[0]
    names = [_matched(first, head, *other, optional) for other in filled]
    has_labels = any(chunk.labels is not None for _, chunk in filled)

    def chunks_of(source: Source, columns: dict[str, str | None]) -> Iterator[Records]:
        for chunk in source.chunks_with_ids():
            empty = np.full(len(chunk), None)
            items = {ours: chunk.items.get(theirs, empty) for ours, theirs in columns.items()}
            labels = empty if has_labels and chunk.labels is None else chunk.labels
            yield replace(chunk, items=items or chunk.items, labels=labels)

    return Source(
        joined([source.name for source in sources]),
        first.holds,
        [
            Partition(partial(chunks_of, source, columns), source.counted())
            for (source, _), columns in zip(filled, names, strict=True)
        ],
        any(source.named for source in sources),
    )


def _matched(
    first: Source, head: Records, source: Source, chunk: Records, optional: Collection[str]
) -> dict[str, str | None]:
    """For each of the first table's columns, its name in this one."""
    shapes = [c.items.shape[1:] if isinstance(c.items, np.ndarray) else () for c in (head, chunk)]
    if source.holds != first.holds or shapes[0] != shapes[1]:
        raise InputError(
            f"{source.title} holds {source.describe()}, but {first.title} holds {first.describe()}."
        )
    if not isinstance(head.items, dict):
        return {}
    names = {name: match_column(chunk.items, name) for name in head.items}
    if lacking := [n for n, found in names.items() if not (found or match_column(optional, n))]:
        raise InputError(
            f"{source.title} lacks {listed(lacking)} of {first.title}. To leave a column out, pass "
            "--ignore (ignore= in Python)."
        )
    if extra := [name for name in chunk.items if name not in names.values()]:
        warn(f"{source.title}: ignoring {listed(extra)}, which {first.title} does not have.")
    return names
