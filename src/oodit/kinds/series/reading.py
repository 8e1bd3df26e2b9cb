"""From a table's chunks to rows that have their series, their time and their past."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oodit.core import Array, Past, Records, Source, naming
from oodit.core.cells import as_text, joined_cells, map_distinct, plain_form
from oodit.core.past import MEMORY
from oodit.errors import InputError, warn, without_warnings
from oodit.kinds.series.clock import Clock
from oodit.kinds.series.tracker import Tracker, rows_by_series
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.columns.category import CategoryColumn
from oodit.kinds.table.kind import TableKind
from oodit.kinds.table.rows import Rows

#: Where a chunk's items hold its `Past`. No column can have this name, which is not trimmed.
PAST = " past"
#: Rows that are out of order are sorted in memory, up to this many.
MOST_UNSORTED = 2_000_000
_LARGEST_CHUNK = 100_000
#: A usual step that differs by this factor from the fit's gets a warning.
_OTHER_PACE = 1.9
_BETWEEN_KEYS = " / "


class Timed(NamedTuple):
    """A chunk, and the series and time of those of its rows that are readable."""

    records: Records
    names: Array
    times: Array
    local: Array


@dataclass(eq=False)
class SeriesReader(Rows):
    table: TableKind
    clock: Clock
    #: The columns that tell the series apart.
    series: list[str]

    def __post_init__(self) -> None:
        self.columns, self.roles = self.table.columns, self.table.roles

    @property
    def own_columns(self) -> list[Column]:
        return [self.clock.column, *map(CategoryColumn, self.series)]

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
            for place, key in enumerate(self.series):
                keys = map_distinct(chunk.items[key][rows], plain_form, object)
                names = names + _BETWEEN_KEYS + keys if place else keys
            local = self.clock.local(
                chunk.items[name][rows], times[rows], chunk.form.zones.get(name)
            )
            yield Timed(chunk, names, times[rows], local)

    def chunks(self, source: Source, tracker: Tracker) -> Iterator[Records]:
        """In the source's order, whether or not that is the order of time."""
        if source.is_live:
            groups = ([run] for chunk in self.timed(source) for run in self._runs(chunk))
        else:
            groups = (each for each in _gathered(self.timed(source), self._is_sorted(source)))
        for place, alike in enumerate(groups):
            with naming(source):
                values = np.concatenate([self.table.prepare(each.records).values for each in alike])
            records, names, times, local = _joined(alike)
            past = tracker.follow(names, times, local, values)
            if not place:
                self._warn_of_pace(past, source.title)
            places = np.zeros(len(records), np.int64)
            places[records.readable] = past.rows
            yield replace(records, items=records.items | {PAST: replace(past, rows=places)})

    def _runs(self, chunk: Timed) -> Iterator[Timed]:
        """Cut before each row that goes back in its series, so that the tracker sorts nothing."""
        cuts, readable = {0, len(chunk.records)}, chunk.records.readable
        for rows in rows_by_series(chunk.names).values():
            times = chunk.times[rows]
            cuts.update(readable[rows[1:][~self.clock.goes_on(times[:-1], times[1:])]].tolist())
        if len(cuts) == 2:
            yield chunk
            return
        for start, stop in itertools.pairwise(sorted(cuts)):
            places = slice(*np.searchsorted(readable, [start, stop]))
            records = chunk.records.take(np.arange(start, stop))
            yield Timed(records, *(each[places] for each in chunk[1:]))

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
    records, *timing = zip(*chunks, strict=True)
    items = {n: joined_cells([each.items[n] for each in records]) for n in records[0].items}
    tables = [each.table or {} for each in records]
    shared = [name for name in tables[0] if all(name in each for each in tables)]
    table = {n: joined_cells([each[n] for each in tables]) for n in shared}
    whole = replace(Records.join(records), items=items, table=table, form=records[0].form)
    return Timed(whole, *map(np.concatenate, timing))
