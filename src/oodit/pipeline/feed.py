"""Scoring rows as they arrive."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from oodit.data.source import Source
from oodit.pipeline import results
from oodit.pipeline.model import Scored
from oodit.pipeline.stream import ResultStream


class Continuation:
    """Scores sources one after another. Of a series, it keeps a bounded past between calls."""

    def __init__(self, settings: ResultStream) -> None:
        self.settings, self.model = settings, settings.model

    def columns(
        self,
        sources: Sequence[Source],
        alpha: float,
        on_scored: Callable[[Scored, results.Findings], None] | None = None,
    ) -> dict[str, Any]:
        """Of the result table. A refusal changes nothing."""
        settings = self.settings
        stream = ResultStream(
            self.model, sources, alpha, False, settings.ambiguous_ratio, settings.running
        )
        stream.episodes, stream.on_scored = settings.episodes, on_scored
        if settings.episodes is None:
            return stream.columns()
        with settings.running():
            schema, forgotten = stream.model_for(len(sources)).schema.within_bounds()
        columns = stream.columns()
        self.model = replace(self.model, schema=schema)
        settings.episodes.forget(forgotten)
        return columns


class Feed:
    """Remembers the recent past of each series, from one call to the next. See `Detector.feed`."""

    def __init__(self, stream: ResultStream, sheet: str | None) -> None:
        self._past, self._sheet = Continuation(stream), sheet
        self._count = 0
        self._lock = threading.Lock()

    def inspect(self, rows: Any) -> pd.DataFrame:
        """The result table of these rows, as if they ended a file of all that have been fed.

        Args:
            rows: One record as a dict, or several in any form that `Detector.inspect` takes.
        """
        with self._lock:
            model, settings = self._past.model, self._past.settings
            with settings.running():
                source = model.open(rows, self._sheet)
            table = results.as_table(self._past.columns([source], settings.rate))
            table.index += self._count
            if model.schema.id_column() is None and not source.named:
                table["id"] += self._count
            self._count += len(table)
            return table
