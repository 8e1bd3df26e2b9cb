"""A whole training table in memory, without a Python object for each cell."""

import itertools
import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data.parsing.numbers import shown_mark
from oodit.data.source import Records, Source


class CachedTable(Mapping[str, Array]):
    """Reads a file once, then gives it back by column or by chunk.

    The cells wait pickled, far smaller than as strings. A data frame's stay as they are.
    """

    def __init__(self, source: Source) -> None:
        self._pack: Callable[[Any], Any] = pickle.dumps if source.name else np.asarray
        self._unpack: Callable[[Any], Any] = pickle.loads if source.name else np.asarray
        self._packed, rows = [], 0
        for chunk in source.chunks():
            items = {name: self._pack(cells) for name, cells in chunk.items.items()}
            self._packed.append(replace(chunk, items=items))
            rows += len(chunk)
        self.source = replace(source, chunks=self._chunks, length=rows)
        first = next(self._chunks())
        texts = (cells[:200] for cells in first.items.values() if cells.dtype == object)
        self.form = replace(first.form, decimal=shown_mark(itertools.chain(*texts)))

    def _chunks(self) -> Iterator[Records]:
        for chunk in self._packed:
            yield replace(chunk, items={n: self._unpack(c) for n, c in chunk.items.items()})

    def __getitem__(self, name: str) -> Array:
        pieces = [self._unpack(chunk.items[name]) for chunk in self._packed]
        is_mixed = len({piece.dtype.kind for piece in pieces}) > 1
        return np.concatenate(pieces, dtype=object if is_mixed else None)

    def __iter__(self) -> Iterator[str]:
        yield from self._packed[0].items

    def __len__(self) -> int:
        return len(self._packed[0].items)
