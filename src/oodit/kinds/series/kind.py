"""Inputs that are rows in time."""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from oodit.core import (
    Array,
    Batch,
    DefaultViews,
    Endings,
    Kind,
    ReadPlan,
    Reason,
    Records,
    Source,
    Stateful,
)
from oodit.core.cells import object_array
from oodit.core.past import MEMORY
from oodit.errors import counted, without_warnings
from oodit.kinds.abilities import Blame, InTime
from oodit.kinds.series.clock import Clock
from oodit.kinds.series.inference import open_series, study, survey
from oodit.kinds.series.reading import PAST, SeriesReader
from oodit.kinds.series.reasons import SeriesReasons
from oodit.kinds.series.shifts import shifted_series
from oodit.kinds.series.tracker import Tracker
from oodit.numerics.series.channels import Channels
from oodit.numerics.series.cycles import DAY, WEEK
from oodit.numerics.series.following import Follower
from oodit.options import Options

_NEAREST = "k=1,max_reference=8000"
#: A feed remembers this many series beyond those of the fit.
MOST_NEW_SERIES, _LONGEST_NAME = 1000, 1000
_CYCLES = {0: None, DAY: "daily", WEEK: "weekly"}


@dataclass(eq=False)
class SeriesKind(SeriesReader, InTime):
    """A table, whose batches also have a `past`."""

    name = "series"
    reads = ("table",)
    scans_in_blocks = False  # a row needs the rows before it
    stored_types: ClassVar[dict[str, type[Stateful]]] = {"series/clock": Clock}

    #: Of the series in the fit.
    names: list[str]
    #: Of the training data. A stream goes on from there.
    endings: Endings
    traits: Channels
    #: None if its signals are its cells, and its baseline never moves.
    follower: Follower | None = None

    migrations = (lambda state: state | {"series": [*filter(None, [state["series"]])]},)

    @classmethod
    def infer(cls, source: Source, options: Options) -> tuple[Kind, Source]:
        reader, source = open_series(source, options)
        clock, names = survey(reader, source)
        reader, numbers = replace(reader, clock=clock), {n: at for at, n in enumerate(names)}
        with without_warnings():  # the reading that fits gives them
            follower = study(reader, source, numbers)
            tracker = Tracker(clock, numbers, {}, follower)
            deque(reader.chunks(source, tracker), maxlen=0)
        traits = follower.baseline.channels
        return cls(
            reader.table, clock, reader.series, names, tracker.endings, traits, follower
        ), source

    def after_load(self) -> None:
        width = 1 + len(self.columns)
        if any(rows.ndim != 2 or rows.shape[1] < width for rows in self.endings.values()):
            raise ValueError("the end of a series does not match its columns")

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def read_plan(self) -> ReadPlan:
        plan = self.table.read_plan()
        return replace(plan, columns=[*plan.columns, *(c.name for c in self.own_columns)])

    def adapt(self, source: Source) -> Source:
        if source.cut_from is not None:  # the rows that a part leaves out are still its past
            whole, choose, stop = source.cut_from
            return self.adapt(whole).part(choose, stop, source.length)
        start = self.endings | source.before
        table = super().adapt(source)
        tracker = partial(Tracker, self.clock, self._numbers, start, self.follower)
        return table.read_by(lambda: self.chunks(source, tracker()))

    def prepare(self, records: Records) -> Batch:
        rows = records.readable
        past = records.items[PAST][rows]
        values = past.history.values[past.rows]
        return Batch(values, values, records=records, rows=rows, past=past)

    def continued(self, endings: Endings) -> Self:
        return replace(self, endings=self.endings | endings)

    def stale_series(self, endings: Endings) -> list[str]:
        new = [name for name in endings if name not in self._numbers]
        return sorted(
            {*new[:-MOST_NEW_SERIES], *(name for name in new if len(name) > _LONGEST_NAME)}
        )

    def time_channels(self) -> Channels:
        return self.traits

    def default_views(self, values: Array, classes: int) -> DefaultViews:
        if not len(self.traits.places):
            return DefaultViews("rows in time, none of whose numbers vary", ["baseline:extremes"])
        views = [
            "errors:extremes(pooled=true)",
            "forecast:extremes(pooled=true)",
            "baseline:extremes(trust=0.5,pooled=true)",
        ]
        if window := self.traits.window:
            views += [
                f"shape(window={window},width=32,scaled=true):knn(trust=3,{_NEAREST})",
                f"shape(window={window // 4},width=32):knn(trust=2,{_NEAREST})",
            ]
        return DefaultViews("rows in time", views)

    def explain_blame(self, batch: Batch, blames: list[Blame]) -> list[Reason]:
        signals = None if self.follower is None else self.follower.signals
        return SeriesReasons(self.columns, self.traits, signals).explain(batch, blames)

    def rows_per_second(self) -> float | None:
        return len(self.names) / self.clock.step if self.clock.has_calendar else None

    def show_time(self, time: float, local: float = np.nan) -> str:
        return self.clock.show(time, local)

    def describe(self) -> str:
        count = f"{len(self.names):,}" if self.series else "a"
        step = self.clock.show_wait(self.clock.step)
        return f"{count} series of {counted(len(self.columns), 'column')}, in steps of {step}"

    def summary(self) -> dict[str, Any]:
        channels = {
            self.columns[place].name: {"drifts": bool(drifts), "cycle": _CYCLES.get(period, period)}
            for place, drifts, period in zip(
                self.traits.places,
                self.traits.drifts,
                self.traits.cycles[:, 0].tolist(),
                strict=True,
            )
        }
        signals = None if self.follower is None else self.follower.signals
        counters = [] if signals is None else signals.places[signals.counts].tolist()
        own = {
            "time": self.clock.column.name,
            "series": self.series if len(self.series) > 1 else next(iter(self.series), None),
            "channels": channels,
            "counters": [self.columns[place].name for place in counters],
        }
        summary: dict[str, Any] = self.table.summary() | own
        summary["reveals"].append(f"the name and the last {MEMORY} rows of each series")
        return summary

    def typing_errors(self, batch: Batch, source: Source) -> dict[int, Reason]:
        return self.table.typing_errors(batch, source)

    def json_schema(self) -> dict[str, Any]:
        return self.table.json_schema(self.own_columns)

    def example(self) -> Batch:
        batch = self.table.example()
        tracker, times = Tracker(self.clock, {}, {}, self.follower), np.zeros(1)
        return replace(batch, past=tracker.follow(object_array([""]), times, times, batch.values))

    def plain_representation(self, values: Array) -> str:
        return "forecast" if len(self.traits.places) else "baseline"

    def shifted(self, batch: Batch, random: Generator) -> dict[str, Batch]:
        assert batch.past is not None
        assert self.follower is not None, "an audit fits anew"
        return shifted_series(batch.past, self.follower, random) if len(self.traits.places) else {}
