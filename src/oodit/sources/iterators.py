"""Iterators and generators: of inputs, as a list would hold them, or of the pieces of a table."""

import copy
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from oodit.core import Partition, ReadPlan, Records, Source, TableForm
from oodit.core.records import IMAGES_PER_CHUNK, TEXTS_PER_CHUNK, in_blocks, rows_per_chunk
from oodit.errors import InputError
from oodit.sources.frames import is_frame, table_source
from oodit.sources.keyed_records import Flattener, chunks_with_keys, keyed_chunks
from oodit.sources.memory import as_numpy, memory_source
from oodit.sources.spool import Spool


def iterator_source(data: Any, plan: ReadPlan) -> Source | None:
    is_ours = isinstance(data, Iterator) or hasattr(data, "read_next_batch")  # as Arrow's readers
    return spooled_source(iter(data), plan) if is_ours else None


def spooled_source(items: Iterator[Any], plan: ReadPlan) -> Source:
    """The first input that is not None tells what they all are."""
    items, head = map(_kept, items), []
    for item in items:
        head.append(item)
        if item is not None:
            break
    if not head or head[-1] is None:
        return memory_source(head, plan=plan)
    first, items = head[-1], itertools.chain(head, items)
    if is_frame(first):
        return Source("", "table", [Partition(Spool(_table_pieces(items, plan)).__iter__)])
    if isinstance(first, str):
        texts = in_blocks(items, TEXTS_PER_CHUNK, lambda text: len(str(text)))
        return Source("", "text", [Partition(Spool(map(Records, texts)).__iter__)])
    size = TEXTS_PER_CHUNK if isinstance(first, Mapping) else IMAGES_PER_CHUNK
    if isinstance(first, np.ndarray | list | tuple):
        size = rows_per_chunk(np.size(first) if isinstance(first, np.ndarray) else len(first))
    blocks = in_blocks(items, size, lambda _: 0)
    block = next(blocks)
    start = memory_source(block, plan=plan)
    if len(block) < size:
        return start
    blocks = itertools.chain([block], blocks)
    if start.holds == "table":
        return _keyed_source(blocks, plan)
    return Source("", start.holds, [Partition(Spool(_alike(blocks, start, plan)).__iter__)])


def _kept(item: Any) -> Any:
    """A generator may fill the same buffer again, or close an image's file."""
    if isinstance(item, Image.Image):
        try:
            return item.copy()
        except Exception:  # decoders raise many types; it is then an unreadable input
            return b""
    item = as_numpy(item)
    if isinstance(item, Mapping):
        return {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in item.items()}
    return copy.copy(item) if isinstance(item, np.ndarray | list) else item


def _alike(blocks: Iterator[list[Any]], start: Source, plan: ReadPlan) -> Iterator[Records]:
    described = start.describe()
    are_files = isinstance((start.first() or Records([])).items, list)
    for block in blocks:
        is_blank = are_files and all(item is None for item in block)
        source = memory_source([b""] * len(block) if is_blank else block, plan=plan)
        if source.describe() != described:
            raise InputError(f"The data begins with {described}, and then has {source.describe()}.")
        yield from source.chunks()


def _keyed_source(blocks: Iterator[list[Any]], plan: ReadPlan) -> Source:
    """A fit must see every record to know the columns. A model knows its own."""
    sized = ([(r if isinstance(r, Mapping) else None, 0) for r in block] for block in blocks)
    if not plan.has_model_columns:
        spool = Spool(sized)

        def read() -> Iterator[Records]:
            return keyed_chunks(lambda: itertools.chain.from_iterable(spool), plan, TableForm())

        return Source("", "table", [Partition(read)])

    def chunks() -> Iterator[Records]:
        flattener = Flattener(plan)
        for block in sized:
            keys = flattener.keys(flattener.flat(record) for record, _ in block)
            yield from chunks_with_keys(block, flattener, *keys, TableForm())

    return Source("", "table", [Partition(Spool(chunks()).__iter__)])


def _table_pieces(frames: Iterator[Any], plan: ReadPlan) -> Iterator[Records]:
    names: list[str] = []
    for frame in frames:
        if not is_frame(frame):
            raise InputError(f"The data begins with a table, and then has {type(frame).__name__}.")
        for chunk in table_source(frame, plan).chunks():
            names = names or list(chunk.items)
            if differing := sorted(chunk.items.keys() ^ set(names)):
                raise InputError(f"Only some pieces of the table have the column {differing[0]!r}.")
            yield replace(chunk, items={name: chunk.items[name] for name in names})
