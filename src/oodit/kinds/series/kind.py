"""Inputs that are rows in time."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from oodit.core import (
    Array,
    Batch,
    DefaultViews,
    Endings,
    History,
    Kind,
    Past,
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
from oodit.kinds.series.inference import open_series, survey
from oodit.kinds.series.reading import PAST, SeriesReader, Tracker
from oodit.kinds.series.shifts import shifted_series
from oodit.numerics.series.channels import Channels
from oodit.numerics.series.cycles import DAY, WEEK
from oodit.options import Options

#: The channels are studied on about this many rows, from all along the data.
_ROWS_STUDIED = 200_000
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

    @classmethod
    def infer(cls, source: Source, options: Options) -> tuple[Kind, Source]:
        reader, source = open_series(source, options)
        clock, names = survey(reader, source)
        reader = replace(reader, clock=clock)
        tracker = Tracker(clock, {name: number for number, name in enumerate(names)}, {})
        share, random, pieces = _ROWS_STUDIED / source.counted(), np.random.default_rng(0), []
        with without_warnings():  # the reading that fits gives them
            for chunk in reader.chunks(source, tracker):
                past = chunk.items[PAST][chunk.readable]
                rows = past.rows[random.random(len(past)) < share]
                alone = History(*(array[rows] for array in past.history.arrays()))
                pieces.append(Past(alone, np.arange(len(rows))))
        sizes = [len(column.vocabulary) for column in reader.columns]
        traits = Channels.fit(Past.join(pieces), sizes, len(names), clock.step, clock.has_calendar)
        return cls(reader.table, clock, reader.series, names, tracker.endings, traits), source

    def after_load(self) -> None:
        width = 1 + len(self.columns)
        if any(rows.ndim != 2 or rows.shape[1] != width for rows in self.endings.values()):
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
        return table.read_by(lambda: self.chunks(source, Tracker(self.clock, self._numbers, start)))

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
        shape = "shape:knn(trust=1.5,k=1,max_reference=4000)"
        return DefaultViews(
            "rows in time", ["forecast:extremes", shape, "baseline:extremes(trust=0.3)"]
        )

    def explain_blame(self, batch: Batch, blames: list[Blame]) -> list[Reason]:
        found = []
        spreads = dict(zip(self.traits.places.tolist(), self.traits.spread, strict=True))
        for row, values, blame in zip(batch.rows, batch.values.tolist(), blames, strict=True):
            column = self.columns[blame.place]
            cell = column.show_cell(values[blame.place], batch.records.items[column.name][row])
            shown = f"{column.name} = {cell[:60]}" if cell else f"{column.name} is empty"
            reason, expected = f"{shown}: {blame.symptom}", None
            if not math.isnan(blame.expected):
                spread = spreads.get(blame.place, abs(blame.expected))
                expected = column.suggestion(float(blame.expected), spread)
                reason += f", expected about {column.show_suggestion(expected)}"
            found.append(Reason("cell", reason, column.name, cell, expected))
        return found

    def show_time(self, time: float) -> str:
        return self.clock.show(time)

    def describe(self) -> str:
        count = "a" if self.series is None else f"{len(self.names):,}"
        step = self.clock.show_wait(self.clock.step)
        return f"{count} series of {counted(len(self.columns), 'column')}, in steps of {step}"

    def summary(self) -> dict[str, Any]:
        channels = {
            self.columns[place].name: {"drifts": bool(drifts), "cycle": _CYCLES[period]}
            for place, drifts, period in zip(
                self.traits.places, self.traits.drifts, self.traits.cycles[:, 0], strict=True
            )
        }
        own = {"time": self.clock.column.name, "series": self.series, "channels": channels}
        summary: dict[str, Any] = self.table.summary() | own
        summary["reveals"].append(f"the name and the last {MEMORY} rows of each series")
        return summary

    def typing_errors(self, batch: Batch, source: Source) -> dict[int, Reason]:
        return self.table.typing_errors(batch, source)

    def json_schema(self) -> dict[str, Any]:
        return self.table.json_schema(self.own_columns)

    def example(self) -> Batch:
        batch = self.table.example()
        past = Tracker(self.clock, {}, {}).follow(object_array([""]), np.zeros(1), batch.values)
        return replace(batch, past=past)

    def plain_representation(self, values: Array) -> str:
        return "forecast" if len(self.traits.places) else "baseline"

    def shifted(self, batch: Batch, random: Generator) -> dict[str, Batch]:
        assert batch.past is not None
        return shifted_series(batch.past, self.traits, random) if len(self.traits.places) else {}
