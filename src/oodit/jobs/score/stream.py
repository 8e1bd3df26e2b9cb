"""The one way to score: from sources to result tables, a chunk at a time."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from oodit.core import Array, Engine, Source, StreamState, is_flagged
from oodit.errors import warn
from oodit.jobs.groups.flags import FlagSampler
from oodit.jobs.running import Task, in_sequence, pieces_of
from oodit.jobs.score import results
from oodit.jobs.score.episodes import Episodes
from oodit.jobs.score.results import Findings
from oodit.model.model import Model, Scored

_ROWS_IN_A_TABLE = 4096


@dataclass(eq=False)
class ResultStream(Iterator[pd.DataFrame]):
    """Gives at least one table. Nothing is scored until the first is asked for."""

    model: Model
    given: Sequence[Source]
    #: Alpha, or the false discovery rate. No p-value above it is flagged.
    rate: float
    is_fdr: bool
    ambiguous_ratio: float
    #: Enters the detector's device and threads, which must not outlast a call.
    running: Callable[[], AbstractContextManager[None]]
    #: It moves on as the rows are decided.
    state: StreamState = field(default_factory=StreamState)
    engine: Engine = field(default_factory=Engine)
    #: Whether the findings hold each image's map.
    with_maps: bool = False
    #: With one, the findings hold what it gives, as "flag".
    sampler: FlagSampler | None = None
    #: Each is shown every chunk's findings, in order.
    observers: list[Callable[[Findings], None]] = field(default_factory=list)
    #: Is shown each chunk with its encodings, in the process that scores it.
    on_scored: Callable[[Scored, Findings], None] | None = None
    #: A watch has p-values of its own.
    examine: Callable[[Model, Scored, str, float, float, bool], Findings] = results.examine

    def __post_init__(self) -> None:
        self.episodes = Episodes.of(self.model.kind, self.state)
        self._tables: Iterator[pd.DataFrame] | None = None

    @cached_property
    def sources(self) -> list[Source]:
        return in_sequence(self.model, self.given, self.state)

    def __next__(self) -> pd.DataFrame:
        if self._tables is None:
            self._tables = self._numbered_tables()
        with self.running():
            return next(self._tables)

    def whole(self) -> pd.DataFrame:
        """Instead of iterating: all the rows as one table."""
        return results.as_table(self.columns())

    def columns(self) -> dict[str, Any]:
        """Those of `whole`, without the cost of a data frame."""
        found, cutoff = self.found(), self.rate
        if self.is_fdr:
            cutoff = self._fdr_cutoff(self.model.calibrator.tally(found["p_value"]))
        return results.decide(found, cutoff, self.episodes)

    def found(self) -> Findings:
        with self.running():
            return results.join(list(self._findings()))

    @property
    def is_decided_by_workers(self) -> bool:
        """Whether there are any, and nothing needs all the rows to pass through this process."""
        is_watched = self.is_fdr or self.episodes is not None or bool(self.observers)
        return type(self.engine) is not Engine and not is_watched

    def by_workers(self, use: Callable[[int, Iterator[pd.DataFrame]], Any]) -> list[Any]:
        """Instead of iterating: what a worker's `use` makes of each shard's number and tables."""
        rate = self.rate

        def gather(shard: int, found: Iterator[Findings]) -> Any:
            pieces = _in_larger_pieces(found)
            return use(shard, (results.as_table(results.decide(each, rate)) for each in pieces))

        with self.running():
            task, sources = self._task(), self.sources
            return [*pieces_of(self.model, sources, task, self.engine, self.state, None, gather)]

    def _task(self) -> Task[Findings]:
        # An engine may ship the task, so it must not hold the stream.
        model, on_scored, sampler = self.model, self.on_scored, self.sampler
        examine, settings = self.examine, (self.rate, self.ambiguous_ratio, self.with_maps)

        def examined(name: str, scored: Scored) -> Findings:
            found = examine(model, scored, name, *settings)
            if on_scored is not None:
                on_scored(scored, found)
            return found if sampler is None else {**found, "flag": sampler.flags_of(scored)}

        return lambda source: partial(examined, source.name)

    def _findings(self) -> Iterator[Findings]:
        for found in pieces_of(self.model, self.sources, self._task(), self.engine, self.state):
            self.state.count += len(found["score"])
            for observe in self.observers:
                observe(found)
            yield found

    def _numbered_tables(self) -> Iterator[pd.DataFrame]:
        count = 0
        for found, cutoff in self._with_cutoff(_in_larger_pieces(self._findings())):
            table = results.as_table(results.decide(found, cutoff, self.episodes))
            table.index += count
            count += len(table)
            yield table

    def _with_cutoff(self, found: Iterable[Findings]) -> Iterator[tuple[Findings, float]]:
        """For an FDR, the findings wait on disk until all have been seen."""
        if not self.is_fdr:
            yield from ((piece, self.rate) for piece in found)
            return
        calibrator = self.model.calibrator
        tally, pieces = calibrator.tally(np.zeros(0)), 0
        with tempfile.TemporaryFile() as waiting:
            for piece in found:
                pickle.dump(piece, waiting)
                tally += calibrator.tally(piece["p_value"])
                pieces += 1
            cutoff = self._fdr_cutoff(tally)
            waiting.seek(0)
            yield from ((pickle.load(waiting), cutoff) for _ in range(pieces))

    def _fdr_cutoff(self, tally: Array) -> float:
        calibrator = self.model.calibrator
        cutoff = calibrator.fdr_cutoff(tally, self.rate)
        beyond = tally[is_flagged(calibrator.levels, calibrator.resolution)].sum()
        if not cutoff and beyond and self.rate >= calibrator.resolution:
            warn(
                f"Nothing is flagged at fdr = {self.rate:g}, although {beyond:,} of "
                f"{tally.sum():,} inputs are stranger than all {len(calibrator):,} calibration "
                "inputs: ranks can show no more. Recalibrate on more data, or use alpha."
            )
        return cutoff


def _in_larger_pieces(found: Iterable[Findings]) -> Iterator[Findings]:
    """Images come a few at a time. Each piece costs a data frame, and in Parquet a row group whose
    description stays in memory to the end. No findings at all give one empty piece."""
    pieces, rows, is_first = [], 0, True
    for piece in found:
        pieces.append(piece)
        rows += len(piece["score"])
        if rows >= _ROWS_IN_A_TABLE:
            yield results.join(pieces)
            pieces, rows, is_first = [], 0, False
    if pieces or is_first:
        yield results.join(pieces)
