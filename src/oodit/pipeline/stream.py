"""The one way to score: from sources to result tables, a chunk at a time."""

import itertools
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pandas as pd

from oodit.arrays import Array
from oodit.data.source import Source
from oodit.errors import warn
from oodit.pipeline import results
from oodit.pipeline.calibration import inputs_needed
from oodit.pipeline.episodes import Episodes
from oodit.pipeline.model import Model, Scored
from oodit.pipeline.results import Findings
from oodit.pipeline.scoring_warnings import ScoringWarnings

_ROWS_IN_A_TABLE = 4096


def local_findings(stream: "ResultStream") -> Iterator[Findings]:
    """One for each chunk, found in this process."""
    for place, source in enumerate(stream.sources):
        yield from stream.findings_of(place, source)


class ResultStream(Iterator[pd.DataFrame]):
    """Gives at least one table. Nothing is scored until the first is asked for."""

    def __init__(
        self,
        model: Model,
        sources: Sequence[Source],
        rate: float,
        is_fdr: bool,
        ambiguous_ratio: float,
        running: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.model = model
        self.sources = sources
        #: Alpha, or the false discovery rate. No p-value above it is flagged.
        self.rate = rate
        self.is_fdr = is_fdr
        self.ambiguous_ratio = ambiguous_ratio
        #: Enters the detector's device and threads, which must not outlast a call.
        self.running = running
        #: Where the work is done. Another engine must give the same findings in the same order.
        self.engine: Callable[[ResultStream], Iterable[Findings]] = local_findings
        #: Whether the findings hold each image's map.
        self.with_maps = False
        #: Each is shown every chunk's findings, in order.
        self.observers: list[Callable[[Findings], None]] = []
        #: Is shown each chunk with its encodings, in the process that scores it.
        self.on_scored: Callable[[Scored, Findings], None] | None = None
        channels = model.schema.time_channels()
        #: Of the rows that have been decided so far, in a series.
        self.episodes = None if channels is None else Episodes(channels.step)
        self._models = [model]
        self._tables: Iterator[pd.DataFrame] | None = None

    def model_for(self, place: int) -> Model:
        """The model as it stands once the sources before that one have gone by."""
        while len(self._models) <= place:
            self._models.append(self._models[-1].after(self.sources[len(self._models) - 1]))
        return self._models[place]

    def findings_of(
        self, place: int, source: Source, warnings: ScoringWarnings | None = None
    ) -> Iterator[Findings]:
        """Of the source at that place, or of a part of it. `warnings` is as in `Model.stream`."""
        model = self.model_for(place)
        for scored in model.stream(source, warnings):
            found = results.examine(
                model, scored, source.name, self.rate, self.ambiguous_ratio, self.with_maps
            )
            if self.on_scored is not None:
                self.on_scored(scored, found)
            yield found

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
        with self.running():
            found = results.join(list(self._findings()))
        if not self.is_fdr:
            return results.decide_columns(found, self.rate, self.episodes)
        tally = self.model.calibration.tally(found["p_value"])
        return results.decide_columns(found, self._fdr_cutoff(tally), self.episodes)

    def _findings(self) -> Iterator[Findings]:
        for found in self.engine(self):
            for observe in self.observers:
                observe(found)
            yield found

    def _numbered_tables(self) -> Iterator[pd.DataFrame]:
        found = _in_larger_pieces(self._findings())
        count = 0
        for table in self._decided_by_fdr(found) if self.is_fdr else self._decided(found):
            table.index += count
            count += len(table)
            yield table
        if not count:
            yield results.decide(results.join([]), self.rate)

    def _decided(self, found: Iterable[Findings]) -> Iterator[pd.DataFrame]:
        return (results.decide(piece, self.rate, self.episodes) for piece in found)

    def _decided_by_fdr(self, found: Iterable[Findings]) -> Iterator[pd.DataFrame]:
        """The findings wait on disk until all have been seen."""
        calibration = self.model.calibration
        tally = calibration.tally(np.zeros(0))
        pieces = 0
        with tempfile.TemporaryFile() as waiting:
            for piece in found:
                pickle.dump(piece, waiting)
                tally += calibration.tally(piece["p_value"])
                pieces += 1
            cutoff = self._fdr_cutoff(tally)
            waiting.seek(0)
            for _ in range(pieces):
                yield results.decide(pickle.load(waiting), cutoff, self.episodes)

    def _fdr_cutoff(self, tally: Array) -> float:
        cutoff = self.model.calibration.fdr_cutoff(tally, self.rate)
        count = len(self.model.calibration)
        if not cutoff and tally[0] and count >= inputs_needed(self.rate):
            warn(
                f"Nothing is flagged at fdr = {self.rate:g}, although {tally[0]:,} of "
                f"{tally.sum():,} inputs are stranger than all {count:,} calibration inputs: their "
                "p-values can go no lower. Recalibrate on more data, or use alpha."
            )
        return cutoff


def _in_larger_pieces(found: Iterable[Findings]) -> Iterator[Findings]:
    """Images come a few at a time. Each piece costs a data frame, and in Parquet a row group whose
    description stays in memory to the end."""
    # Joining ids of two types would turn whole numbers into floats or text.
    for _, alike in itertools.groupby(found, lambda piece: piece["id"].dtype.kind):
        pieces = []
        rows = 0
        for piece in alike:
            pieces.append(piece)
            rows += len(piece["score"])
            if rows >= _ROWS_IN_A_TABLE:
                yield results.join(pieces)
                pieces = []
                rows = 0
        if pieces:
            yield results.join(pieces)
