"""Scoring rows as they arrive."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from oodit.core import Source, StreamState
from oodit.jobs.score import results
from oodit.jobs.score.stream import ResultStream
from oodit.kinds.abilities import InTime


class Feed:
    """Remembers the recent past of each series, from one call to the next. See `Detector.feed`."""

    def __init__(self, template: ResultStream, sheet: str | None = None) -> None:
        self._template, self._sheet = template, sheet
        self.state = StreamState()
        self._lock = threading.Lock()

    def inspect(self, rows: Any) -> pd.DataFrame:
        """The result table of these rows, as if they ended a file of all that have been fed.

        Args:
            rows: One record as a dict, or several in any form that `Detector.inspect` takes.
        """
        model = self._template.model
        with self._lock:
            with self._template.running():
                source = model.open(rows, self._sheet)
            start = self.state.count
            table = results.as_table(self.columns([source]))
        table.index += start
        if model.kind.id_column() is None and not source.named:
            table["id"] += start
        return table

    def columns(self, sources: Sequence[Source], **changes: Any) -> dict[str, Any]:
        """Of the result table. `changes` are to its `ResultStream`. A refusal changes nothing."""
        stream = replace(self._template, given=sources, state=self.state.copy(), **changes)
        columns, self.state = stream.columns(), stream.state
        if isinstance(kind := stream.model.kind, InTime):
            self.state.forget(kind.stale_series(self.state.endings))
        return columns
