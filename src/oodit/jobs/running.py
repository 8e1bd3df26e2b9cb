"""How a job sees new inputs: a chunk at a time, on any engine, and in the order of the inputs."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from oodit.core import Endings, Engine, Source, StreamState
from oodit.errors import without_warnings
from oodit.kinds.abilities import InTime
from oodit.kinds.loading import batches
from oodit.methods.scorers.base import required
from oodit.model.model import Model, Scored
from oodit.model.remarks import Remarks

Piece = TypeVar("Piece")
#: Is given a source or a shard. What it returns then makes a piece of each of its chunks.
Task = Callable[[Source], Callable[[Scored], Piece]]


def in_sequence(model: Model, sources: Sequence[Source], state: StreamState) -> list[Source]:
    """In a series, each source follows on from the state and from those before it."""
    if not isinstance(model.kind, InTime):
        return list(sources)
    following, endings = list[Source](), dict(state.endings)
    for source in sources:
        with without_warnings():  # the reading that scores gives them
            for batch in batches(following[-1], model.kind) if following else ():
                endings = endings | required(batch.past).endings
        following.append(replace(source, before=endings))
    return following


def pieces_of(
    model: Model, sources: Sequence[Source], task: Task[Piece], engine: Engine, state: StreamState
) -> Iterator[Piece]:
    """`sources` are `in_sequence`. The state moves on with each piece."""

    def work(source: Source) -> Iterator[tuple[int, tuple[Piece, Remarks, Endings]]]:
        piece_of = task(source)
        for scored in model.chunks(source):
            endings = {} if scored.batch.past is None else scored.batch.past.endings
            yield len(scored.scores), (piece_of(scored), model.remarks_on(scored), endings)

    for place, chunks in itertools.groupby(engine.map(work, sources), lambda each: each[0]):
        remarks = Remarks()
        for _, (piece, more, endings) in chunks:
            remarks += more
            state.follow(endings)
            yield piece
        remarks.warn(sources[place].title, model.record.training_digests)
