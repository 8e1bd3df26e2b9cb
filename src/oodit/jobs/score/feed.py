"""Scoring rows as they arrive."""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from oodit.core import Engine, Source, StreamState
from oodit.jobs.score import results
from oodit.jobs.score.stream import ResultStream
from oodit.kinds.abilities import Columns, InTime, JsonForm
from oodit.model.model import Model


class Feed:
    """Remembers the recent past of each series, from one call to the next. See `Detector.feed`."""

    def __init__(self, template: ResultStream, sheet: str | None = None) -> None:
        self.template, self._sheet = template, sheet
        self.state = StreamState()
        self._lock = threading.Lock()

    def inspect(self, rows: Any) -> pd.DataFrame:
        """The result table of these rows, as if they ended a file of all that have been fed.

        Args:
            rows: One record as a dict, or several in any form that `Detector.inspect` takes.
        """
        with self._lock:
            with self.template.running():
                source = self.template.model.open(rows, self._sheet)
            start = self.state.count
            return self.numbered(self.columns([source]), source.named, start)

    def numbered(self, columns: dict[str, Any], are_named: bool, start: int) -> pd.DataFrame:
        """The table, with its rows counted through all that have been fed."""
        table = results.as_table(columns)
        table.index += start
        if self.template.model.kind.id_column() is None and not are_named:
            table["id"] += start
        return table

    def columns(self, sources: Sequence[Source], **changes: Any) -> dict[str, Any]:
        """Of the result table. `changes` are to its `ResultStream`. A refusal changes nothing."""
        state, here = self.state.copy(), Engine()
        stream = replace(self.template, given=sources, state=state, engine=here, **changes)
        columns, self.state = stream.columns(), stream.state
        if isinstance(kind := stream.model.kind, InTime):
            self.state.forget(kind.stale_series(self.state.endings))
        return columns

    def use(self, template: ResultStream) -> None:
        """Another model takes over."""
        if template is not self.template:
            self.state = taken_over(self.state, reading_of(self.template.model), template.model)
            self.template = template


def reading_of(model: Model) -> str:
    """What the numbers in a state stand for: the columns, and their categories' codes."""
    columns = [(each.name, [*each.categories]) for each in Columns.of(model.kind).variables()]
    described = json.dumps([JsonForm.of(model.kind).json_schema(), columns], default=str)
    return hashlib.sha256(described.encode()).hexdigest()


def taken_over(state: StreamState, reading: str, model: Model) -> StreamState:
    """A new model goes on from each series' past, if it would have read those rows alike."""
    if reading != reading_of(model):
        return StreamState(state.count, n_episodes=state.n_episodes)
    return state.untracked(len(Columns.of(model.kind).variables()))
