"""A training table that is read once, and then waits on disk if it is large."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from oodit.core import Array, Partition, Records, Source, too_few
from oodit.core.cells import joined_cells
from oodit.core.shelf import Shelf
from oodit.sources.parsing.numbers import shown_mark

#: A column's type is guessed from at most about this many of its cells.
MOST_CELLS = 100_000


class CachedTable(Mapping[str, Array]):
    """Gives a table back by chunk, or by column. A long column comes as runs from all along it.

    A data frame's cells stay as they are.
    """

    def __init__(self, source: Source) -> None:
        shelf = Shelf()
        is_in_memory = not source.name and source.length is not None
        pack: Callable[[Any], Any] = np.asarray if is_in_memory else shelf.put
        self._unpack: Callable[[Any], Any] = np.asarray if is_in_memory else shelf.get
        self._packed, lengths = [], []
        for chunk in source.chunks():
            items = {name: pack(cells) for name, cells in chunk.items.items()}
            self._packed.append(replace(chunk, items=items))
            lengths.append(len(chunk))
        if not (rows := sum(lengths)):
            raise too_few(source, 0)
        self.is_long = rows > MOST_CELLS
        self._share = min(MOST_CELLS / max(rows, 1), 1)
        partitions = [
            Partition(partial(self._read, each), length)
            for each, length in zip(self._packed, lengths, strict=True)
        ]
        self.source = replace(source, partitions=partitions)
        first = next(self.source.chunks())
        texts = (cells[:200] for cells in first.items.values() if cells.dtype == object)
        self.form = replace(first.form, decimal=shown_mark(itertools.chain(*texts)))

    def _read(self, packed: Records) -> Iterator[Records]:
        yield replace(packed, items={name: self._unpack(c) for name, c in packed.items.items()})

    def pieces(self, name: str) -> Iterator[Array]:
        """All the cells of a column, however long."""
        return (self._unpack(chunk.items[name]) for chunk in self._packed)

    def __getitem__(self, name: str) -> Array:
        # Copies, because a view would keep all the cells of its piece.
        runs = [piece[: math.ceil(self._share * len(piece))].copy() for piece in self.pieces(name)]
        return joined_cells(runs)

    def __contains__(self, name: object) -> bool:
        return name in self._packed[0].items

    def __iter__(self) -> Iterator[str]:
        yield from self._packed[0].items

    def __len__(self) -> int:
        return len(self._packed[0].items)
