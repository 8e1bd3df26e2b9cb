"""Where a job's work is done: over the parts of its sources, with the results put back in order."""

import itertools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from oodit.core.arrays import Array
from oodit.core.source import Source

Result = TypeVar("Result")
#: Reads a source or a shard of one. For each chunk it gives the number of records, and a result.
Work = Callable[[Source], Iterator[tuple[int, Result]]]


class Engine:
    """This one works in the calling process. Another may ship `work` and `shards` anywhere."""

    def map(self, work: Work[Result], sources: Sequence[Source]) -> Iterator[tuple[int, Result]]:
        """The place of each chunk's source, and its result, in the order of the inputs."""
        for place, source in enumerate(sources):
            yield from ((place, result) for _, result in work(source))


class Shard(NamedTuple):
    """Runs of a source's rows: `size` of them from each of the `starts`."""

    place: int
    source: Source
    starts: range
    size: int

    def run(self, work: Work[Result]) -> Iterator[tuple[tuple[int, int], Result]]:
        """Each result, after a key by which those of all the shards sort."""
        done = 0
        for count, result in work(self.source.part(self._choose, self.starts[-1] + self.size)):
            yield (self.place, self.starts[done // self.size] + done % self.size), result
            done += count

    def _choose(self, start: int, stop: int) -> list[Array]:
        first = max(0, (start - self.starts.start) // self.starts.step)
        starts = itertools.takewhile(lambda each: each < stop, self.starts[first:])
        runs = (np.arange(max(each, start), min(each + self.size, stop)) for each in starts)
        return [rows for rows in runs if len(rows)]


def shards(sources: Sequence[Source], workers: int) -> list[Shard]:
    """About one for each worker. Where partitions are counted, each reads only its own. Otherwise
    each reads the whole source, and they take its chunks in turn."""
    found, count = [], math.ceil(workers / len(sources))
    for place, source in enumerate(sources):
        if source.length and len(source.partitions) >= count:
            ends = np.cumsum([0, *(each.length for each in source.partitions)])
            cuts = np.unique(ends[np.searchsorted(ends, np.linspace(0, ends[-1], count + 1))])
            spans = itertools.pairwise(cuts.tolist())
            found += [Shard(place, source, range(a, b, b - a), b - a) for a, b in spans]
        else:
            size = len(source.first() or ()) or 1
            turns = (range(turn * size, sys.maxsize, count * size) for turn in range(count))
            found += [Shard(place, source, starts, size) for starts in turns]
    return found
