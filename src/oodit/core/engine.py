"""Where a job's work is done: over the parts of its sources, with the results put back in order."""

import itertools
import pickle
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from oodit.core import runtime
from oodit.core.records import Records
from oodit.core.source import Source
from oodit.errors import InputError

Result = TypeVar("Result")

#: By name, the class of each engine but the local one. It is imported only when it is asked for.
ENGINES = {"ray": "oodit.engines.ray_engine:RayEngine"}
#: Several shards for each worker even out their speeds. A short one is cheap to do again.
_SHARDS_EACH, _SHARD_ROWS = 8, 1_000_000
#: One process can read about as fast as this many score.
_WORKERS_FED = 8
_PARCEL_BYTES, _PARCEL_CHUNKS = 16 * 2**20, 32


@dataclass(frozen=True)
class Work(Generic[Result]):
    #: Gives the chunks of a source, or of a part of one. It runs where they can be read.
    read: Callable[[Source], Iterator[Records]]
    #: Makes results of any run of those chunks, in any process. It may not read their source.
    do: Callable[[Source, Iterator[Records]], Iterator[Result]]


class Engine:
    """This one works in the calling process. Another may ship a `Job` and its shards anywhere."""

    def map(self, work: Work[Result], sources: Sequence[Source]) -> Iterator[tuple[int, Result]]:
        """The place of each result's source, and the result, in the order of the inputs."""
        for place, source in enumerate(sources):
            yield from ((place, result) for result in work.do(source, work.read(source)))


def current_engine() -> Engine:
    chosen, address, device = runtime.engine_settings()
    if isinstance(chosen, Engine):
        return chosen
    if chosen == "local" and address is None:
        return Engine()
    if (found := ENGINES.get("ray" if chosen == "local" else chosen)) is None:
        raise InputError(f"The engine must be local or {' or '.join(ENGINES)}, not {chosen!r}.")
    engine: Engine = pkgutil.resolve_name(found)(address, device)
    return engine


class Shard(NamedTuple):
    """A worker's share of one source."""

    number: int
    #: Of the source.
    place: int
    #: The partitions that the worker reads for itself, or else a parcel of pickled chunks.
    content: range | list[bytes]


class Job(Generic[Result]):
    """Work, cut into shards. Each worker gets a pickled copy once, and then `run`s its shards."""

    def __init__(self, work: Work[Result], sources: Sequence[Source], workers: int) -> None:
        self._work, self._workers = work, workers
        self._given = list(sources)
        #: Whether workers read each source. Otherwise this process does, and sends the chunks.
        self._are_shared = [self._is_shared(source, len(sources)) for source in sources]

    def _is_shared(self, source: Source, sources: int) -> bool:
        if not all(partition.is_stored for partition in source.partitions):
            return False
        pieces = 1 if source.length is None else len(source.partitions)
        return pieces * sources >= min(self._workers, _WORKERS_FED)

    def __getstate__(self) -> dict[str, Any]:
        """Of a source that this process reads, a worker needs only the name."""
        sources = [
            source if is_shared else replace(source, partitions=[], cut_from=None, before={})
            for source, is_shared in zip(self._given, self._are_shared, strict=True)
        ]
        return vars(self) | {"_given": sources}

    def shards(self) -> Iterator[Shard]:
        """In the order of the inputs. A parcel is read only when it is asked for."""
        total = sum(s.length or 0 for s in itertools.compress(self._given, self._are_shared))
        size = max(1, min(total // (_SHARDS_EACH * self._workers), _SHARD_ROWS))
        numbers = itertools.count()
        for place, source in enumerate(self._given):
            cut = _runs(source, size) if self._are_shared[place] else self._parcels(source)
            yield from (Shard(next(numbers), place, content) for content in cut)

    def _parcels(self, source: Source) -> Iterator[list[bytes]]:
        """They start small, so that even a short source keeps every worker busy."""
        parcel: list[bytes] = []
        for sent, chunk in enumerate(self._work.read(source)):
            parcel.append(pickle.dumps(chunk))
            most = min(sent // (_SHARDS_EACH * self._workers), _PARCEL_CHUNKS)
            if len(parcel) >= most or sum(map(len, parcel)) > _PARCEL_BYTES:
                yield parcel
                parcel = []
        if parcel:
            yield parcel

    def run(self, shard: Shard) -> Iterator[Result]:
        source = self._given[shard.place]
        if isinstance(shard.content, range):
            chunks = self._work.read(source.span(shard.content))
        else:
            chunks = map(pickle.loads, shard.content)
        return self._work.do(replace(source, shard=shard.number), chunks)


def _runs(source: Source, size: int) -> list[range]:
    """Of partitions, with about `size` rows in each. Uncounted ones must be read in a row."""
    if source.length is None:
        return [range(len(source.partitions))]
    starts = np.flatnonzero(np.diff(source.starts[:-1] // size, prepend=-1)).tolist()
    return [range(*ends) for ends in itertools.pairwise([*starts, len(source.partitions)])]
