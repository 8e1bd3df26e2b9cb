"""How a job sees new inputs: a chunk at a time, on any engine, and in the order of the inputs."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from oodit.core import Endings, Engine, Records, Source, StreamState, Work, runtime
from oodit.errors import without_warnings
from oodit.kinds.abilities import InTime
from oodit.kinds.loading import adapted, batches, prepared
from oodit.methods.scorers.base import required
from oodit.model.model import Model, Scored
from oodit.model.remarks import Remarks

Piece = TypeVar("Piece")
#: Is given a source, which it may not read. What it returns then makes a piece of each chunk.
Task = Callable[[Source], Callable[[Scored], Piece]]
#: Adds to the chunks of a source, or of a part of one, where those are read and in their order.
Annotate = Callable[[Source, Iterator[Records]], Iterator[Records]]


def in_sequence(model: Model, sources: Sequence[Source], state: StreamState) -> list[Source]:
    """In a series, each source follows on from the state and from those before it. One process
    reads it all, to give each row its past."""
    if not isinstance(model.kind, InTime):
        return list(sources)
    following, endings = list[Source](), dict(state.endings)
    for source in sources:
        with without_warnings():  # the reading that scores gives them
            for batch in batches(following[-1], model.kind) if following else ():
                endings = endings | required(batch.past).endings
        following.append(replace(source.stored(False), before=endings))
    return following


@dataclass
class _Done(Generic[Piece]):
    """What came of some records."""

    piece: Piece
    count: int
    remarks: Remarks
    endings: Endings


def pieces_of(
    model: Model,
    sources: Sequence[Source],
    task: Task[Piece],
    engine: Engine,
    state: StreamState,
    annotate: Annotate | None = None,
    gather: Callable[[int, Iterator[Piece]], Any] | None = None,
) -> Iterator[Piece]:
    """`sources` are `in_sequence`. The state moves on with each piece.

    With `gather`, a worker makes one result of a shard's number and all its pieces. That is not
    for a series.
    """

    def read(source: Source) -> Iterator[Records]:
        chunks = adapted(source, model.kind)
        return chunks if annotate is None else annotate(source, chunks)

    def each_chunk(source: Source, chunks: Iterator[Records]) -> Iterator[_Done[Piece]]:
        piece_of = task(source)
        for scored in map(model.score, prepared(source, chunks, model.kind, ahead=True)):
            endings = {} if scored.batch.past is None else scored.batch.past.endings
            yield _Done(piece_of(scored), len(scored.scores), model.remarks_on(scored), endings)

    def gathered(source: Source, chunks: Iterator[Records]) -> Iterator[_Done[Piece]]:
        count, remarks = 0, Remarks()

        def pieces() -> Iterator[Piece]:
            nonlocal count, remarks
            for done in each_chunk(source, chunks):
                count, remarks = count + done.count, remarks + done.remarks
                yield done.piece

        piece = required(gather)(source.shard, pieces())
        yield _Done(piece, count, remarks, {})

    results = engine.map(Work(read, each_chunk if gather is None else gathered), sources)
    for place, chunks in itertools.groupby(results, lambda each: each[0]):
        remarks, source = Remarks(), sources[place]
        with runtime.progress(f"Scoring {source.name or 'the data'}", source.length) as advance:
            for _, done in chunks:
                remarks += done.remarks
                state.follow(done.endings)
                yield done.piece
                advance(done.count)
        remarks.warn(source.title, model.record.training_digests)
