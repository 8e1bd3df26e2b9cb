"""From a table's chunks to rows that have their series, their time and their past."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from oodit.core import Array, Endings, History, Past, Records, Source, naming
from oodit.core.cells import as_text, joined_cells, map_distinct, object_array, plain_form
from oodit.core.past import MEMORY, UNSEEN
from oodit.errors import InputError, warn, without_warnings
from oodit.kinds.series.clock import Clock
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.category import CategoryColumn
from oodit.kinds.table.kind import TableKind
from oodit.kinds.table.rows import Rows


def rows_by_series(names: Array) -> dict[str, Array]:
    codes, distinct = pd.factorize(names)
    pieces = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(distinct, pieces, strict=False))


@dataclass
class Tracker:
    clock: Clock
    #: Those of the fit's series.
    numbers: dict[str, int]
    #: What came before. It is not changed, since it may be a model's own.
    start: Endings
    endings: Endings = field(default_factory=dict)

    def follow(self, names: Array, times: Array, values: Array) -> Past:
        """For the next rows, whose series and times are all readable."""
        places, runs = np.empty(len(times), np.int64), []
        count, members = 0, rows_by_series(names)
        for name, rows in members.items():
            if not self.clock.goes_on(times[rows[:-1]], times[rows[1:]]).all():
                rows = rows[np.argsort(times[rows], kind="stable")]
            before = self._before(name, times[rows[0]], values.shape[1])
            run = np.concatenate([before, np.column_stack([times[rows], values[rows]])])
            places[rows] = count + np.arange(len(before), len(run))
            count += len(run)
            runs.append(run)
            self.endings[name] = run[-MEMORY:].copy()
        history = self._history(list(members), runs, values.shape[1])
        return Past(history, places, {name: self.endings[name] for name in members})

    def _before(self, name: str, time: float, width: int) -> Array:
        ending = self.endings.get(name, self.start.get(name, np.zeros((0, 1 + width))))
        if self.clock.goes_on(ending[-1:, 0], np.array([time])).all():
            return ending
        return np.asarray(ending[ending[:, 0] < time])

    def _history(self, names: list[str], runs: list[Array], width: int) -> History:
        rows = np.concatenate([np.zeros((0, 1 + width)), *runs])
        lengths = np.array([len(run) for run in runs], int)
        begins = np.diff(rows[:, 0], prepend=-np.inf) > self.clock.longest_wait
        begins[np.cumsum(lengths) - lengths] = True
        places = np.arange(len(rows))
        return History(
            values=rows[:, 1:],
            times=rows[:, 0],
            names=np.repeat(object_array(names), lengths),
            series=np.repeat(np.array([self.numbers.get(n, UNSEEN) for n in names], int), lengths),
            depth=places - np.maximum.accumulate(places * begins),
        )


#: Where a chunk's items hold its `Past`. No column can have this name, which is not trimmed.
PAST = " past"
#: Rows that are out of order are sorted in memory, up to this many.
MOST_UNSORTED = 2_000_000
_LARGEST_CHUNK = 100_000
#: A usual step that differs by this factor from the fit's gets a warning.
_OTHER_PACE = 1.9


class Timed(NamedTuple):
    """A chunk, and the series and time of those of its rows that are readable."""

    records: Records
    names: Array
    times: Array


@dataclass(eq=False)
class SeriesReader(Rows):
    table: TableKind
    clock: Clock
    #: The column that tells the series apart.
    series: str | None

    def __post_init__(self) -> None:
        self.columns, self.roles = self.table.columns, self.table.roles

    @property
    def own_columns(self) -> list[Column]:
        return [self.clock.column, *([] if self.series is None else [CategoryColumn(self.series)])]

    def timed(self, source: Source) -> Iterator[Timed]:
        name = self.clock.column.name
        for chunk in self.table.adapt(source, self.own_columns).chunks_with_ids():
            with naming(source):
                times = self.clock.read(chunk.items[name], chunk.form)
            problems = {
                row: f"{name} is empty"
                if np.isnan(times[row])
                else f"{name} = {as_text(chunk.items[name][row])[:40]!r} is not a time"
                for row in np.flatnonzero(~np.isfinite(times)).tolist()
            }
            chunk = chunk.with_problems(problems)
            rows = chunk.readable
            names = np.full(len(rows), "", object)
            if self.series is not None:
                names = map_distinct(chunk.items[self.series][rows], plain_form, object)
            yield Timed(chunk, names, times[rows])

    def chunks(self, source: Source, tracker: Tracker) -> Iterator[Records]:
        """In the source's order, whether or not that is the order of time."""
        is_sorted = self._is_sorted(source)
        for place, alike in enumerate(_gathered(self.timed(source), is_sorted)):
            with naming(source):
                values = np.concatenate([self.table.prepare(each.records).values for each in alike])
            records, names, times = _joined(alike)
            past = tracker.follow(names, times, values)
            if not place:
                self._warn_of_pace(past, source.title)
            places = np.zeros(len(records), np.int64)
            places[records.readable] = past.rows
            yield replace(records, items=records.items | {PAST: replace(past, rows=places)})

    def _is_sorted(self, source: Source) -> bool:
        """Within each series. One chunk counts as sorted, since the tracker puts it in order."""
        last: dict[str, Array] = {}
        is_sorted, count = True, 0
        with without_warnings():  # the reading that follows gives them
            if source.length is not None and len(source.first() or ()) == source.length:
                return True
            for chunk in self.timed(source):
                count += len(chunk.records)
                for name, rows in rows_by_series(chunk.names).items() if is_sorted else ():
                    times = np.append(last.get(name, []), chunk.times[rows])
                    is_sorted &= bool(self.clock.goes_on(times[:-1], times[1:]).all())
                    last[name] = times[-1:].copy()
                if not is_sorted and count > MOST_UNSORTED:
                    raise InputError(
                        f"{source.title} is not in the order of {self.clock.column.name!r}, and "
                        f"oodit sorts at most {MOST_UNSORTED:,} rows. Sort it, oldest first."
                    )
        return is_sorted

    def _warn_of_pace(self, past: Past, title: str) -> None:
        waits = past.times - past.history.times[past.history.earlier(1, past.rows)]
        if np.sum(waits > 0) < 20:
            return
        step = float(np.median(waits[waits > 0]))
        if not 1 / _OTHER_PACE < step / self.clock.step < _OTHER_PACE:
            warn(
                f"{title}: its rows are usually {self.clock.show_wait(step)} apart, and those of "
                f"the fit {self.clock.show_wait(self.clock.step)}. The false-alarm rate will not "
                "hold. Resample it, or fit again."
            )


def _gathered(chunks: Iterable[Timed], is_sorted: bool) -> Iterator[list[Timed]]:
    """Every chunk carries the past of each of its series, so many series need long chunks."""
    gathered: list[Timed] = []
    names: set[str] = set()
    count = 0
    for chunk in chunks:
        gathered.append(chunk)
        names.update(chunk.names)
        count += len(chunk.records)
        if is_sorted and count >= min(MEMORY * (len(names) - 1), _LARGEST_CHUNK):
            yield gathered
            gathered, names, count = [], set(), 0
    if gathered:
        yield gathered


def _joined(chunks: Sequence[Timed]) -> Timed:
    if len(chunks) == 1:
        return chunks[0]
    records, names, times = zip(*chunks, strict=True)
    items = {n: joined_cells([each.items[n] for each in records]) for n in records[0].items}
    tables = [each.table or {} for each in records]
    shared = [name for name in tables[0] if all(name in each for each in tables)]
    table = {n: joined_cells([each[n] for each in tables]) for n in shared}
    whole = replace(Records.join(records), items=items, table=table, form=records[0].form)
    return Timed(whole, np.concatenate(names), np.concatenate(times))
