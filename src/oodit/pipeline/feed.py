"""Scoring rows as they arrive."""

import threading
from typing import Any

import pandas as pd

from oodit.pipeline.stream import ResultStream


class Feed:
    """Remembers the recent past of each series, from one call to the next. See `Detector.feed`."""

    def __init__(self, stream: ResultStream, sheet: str | None) -> None:
        self._settings, self._sheet = stream, sheet
        self._model = stream.model
        self._count = 0
        self._lock = threading.Lock()

    def inspect(self, rows: Any) -> pd.DataFrame:
        """The result table of these rows, as if they ended a file of all that have been fed.

        Args:
            rows: One record as a dict, or several in any form that `Detector.inspect` takes.
        """
        with self._lock:
            model, settings = self._model, self._settings
            with settings.running():
                source = model.open(rows, self._sheet)
                following = model.after(source)  # first, so that a refusal changes nothing
            stream = ResultStream(
                model, [source], settings.rate, False, settings.ambiguous_ratio, settings.running
            )
            stream.episodes = settings.episodes
            table = stream.whole()
            table.index += self._count
            if model.schema.id_column() is None and not source.named:
                table["id"] += self._count
            self._count += len(table)
            self._model = following
            return table
