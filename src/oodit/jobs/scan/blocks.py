"""Cutting much data into blocks that are each like the whole, and joining their results again.

The blocks wait on disk and are scanned one after another, so only one is ever in memory.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from oodit.core import Array, Kind, Partition, Records, Source, runtime
from oodit.core.shelf import Place, Shelf
from oodit.kinds.abilities import Slips
from oodit.kinds.loading import batches
from oodit.model.digests import batch_digests

#: Half of such a block fills the reference of a neighbour search.
MOST_INPUTS = 60_000
#: Records are dealt in runs, so that each block draws on every part of a sorted file.
_RUN = 64
#: A row that recurs more often is dealt like any other, or else its block would be unlike the rest.
_MOST_REPEATS = 100
_ROWS_IN_A_PIECE = 32_768


class Block(NamedTuple):
    source: Source
    #: Rising: the places of its records in the whole.
    rows: Array


def in_blocks(source: Source, kind: Kind, prints: Array | None) -> list[Block]:
    """Copies share a block. There are none if the source is to be scanned whole."""
    if not Slips.of(kind).scans_in_blocks or (length := source.counted()) <= MOST_INPUTS:
        return []
    firsts = first_copies(_firsts(_digests(source, kind, length)), prints)
    is_common = np.bincount(firsts)[firsts] > _MOST_REPEATS
    firsts[is_common] = np.flatnonzero(is_common)
    # Runs count copies too, or a file whose rows all come twice would fill some blocks only.
    sizes = np.bincount(firsts)
    count = math.ceil(length / MOST_INPUTS)
    owners = ((np.cumsum(sizes) - sizes) // _RUN % count).astype(np.int32)[firsts]
    shelf, start = Shelf(), 0
    partitions = defaultdict[int, list[Partition]](list)

    def read(place: Place) -> Iterator[Records]:
        yield shelf.get(place)

    for chunk in source.chunks_with_ids():
        here = owners[start : (start := start + len(chunk))]
        for owner in np.unique(here).tolist():
            piece = chunk.take(np.flatnonzero(here == owner))
            partitions[owner].append(Partition(partial(read, shelf.put(piece)), len(piece)))
    rows = {owner: np.flatnonzero(owners == owner) for owner in sorted(partitions)}
    return [Block(replace(source.only(r), partitions=partitions[o]), r) for o, r in rows.items()]


def _digests(source: Source, kind: Kind, length: int) -> Array:
    """An unreadable record has its own place instead."""
    digests, start = np.arange(length), 0
    with runtime.progress(f"Looking for copies in {source.name or 'the data'}", length) as advance:
        for batch in batches(source, kind):
            if len(batch):
                digests[start + batch.rows] = batch_digests(batch)
            start += len(batch.records)
            advance(len(batch.records))
    return digests


def first_copies(originals: Array, prints: Array | None, *pairs: Array) -> Array:
    """For each input, the first that is linked to it: as its original, by a print, or in a pair."""
    count, links = len(originals), list(pairs)
    for firsts in [originals] if prints is None else [originals, _firsts(prints)]:
        later = np.flatnonzero(firsts != np.arange(count))
        links.append(np.column_stack([later, firsts[later]]))
    ends = np.concatenate(links).T
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (count, count))
    return _firsts(connected_components(graph, directed=False)[1])


def _firsts(values: Array) -> Array:
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.asarray(first[inverse])


class ShelvedRows:
    """Takes the table of each block, and gives them back as pieces in the order of the records."""

    def __init__(self) -> None:
        self._shelf = Shelf()
        self._places = defaultdict[int, list[Place]](list)

    def add(self, table: pd.DataFrame, rows: Array) -> None:
        for number, piece in table.set_index(rows).groupby(rows // _ROWS_IN_A_PIECE):
            self._places[number].append(self._shelf.put(piece))

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for _, places in sorted(self._places.items()):
            yield pd.concat(map(self._shelf.get, places)).sort_index().reset_index(drop=True)
