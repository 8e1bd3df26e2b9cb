"""What a fit must settle about a series before it can give any row a past."""

from dataclasses import replace

import numpy as np
import pandas as pd

from oodit.core import Array, Past, Source, naming
from oodit.core.cells import map_distinct, plain_form, sample_of_filled
from oodit.errors import InputError, listed, warn, without_warnings
from oodit.kinds.series.clock import Clock
from oodit.kinds.series.reading import PAST, SeriesReader
from oodit.kinds.series.tracker import Tracker
from oodit.kinds.table.cache import CachedTable
from oodit.kinds.table.counters import is_named_as_id, is_named_as_number, is_named_as_period
from oodit.kinds.table.inference import choose_columns, recognised_type
from oodit.kinds.table.kind import TableKind
from oodit.kinds.table.left_out import LeftOut
from oodit.kinds.table.matching import never_empty
from oodit.numerics.series.channels import Channels, varying_columns
from oodit.numerics.series.following import Follower
from oodit.numerics.series.signals import Signals
from oodit.options import Options, named_columns
from oodit.sources.roles import Roles, find_column, match_column

#: If more rows than this repeat a time, they are probably of several series.
_MOST_REPEATED = 0.3
#: The channels are studied on about this many rows, in runs of this many.
_ROWS_STUDIED, _RUN = 100_000, 1024


def open_series(source: Source, options: Options) -> tuple[SeriesReader, Source]:
    """A reader whose clock does not yet know its steps, and the source to read from now on."""
    title = source.title
    if options.time is None:
        raise InputError("A series needs --time COLUMN (time= in Python).")
    if options.text or options.kind not in (None, "table", "series"):
        raise InputError(
            f"--time is for a table of numbers and categories, which {title} is not read as."
        )
    if options.group is not None:
        raise InputError("With --time, rows are held out by their time. Use --series, not --group.")
    cached = CachedTable(source)
    time = find_column(cached, options.time, title)
    series = [find_column(cached, name, title) for name in options.series or ()]
    if time in series:
        raise InputError(f"The column {time!r} cannot be both the time and the series.")
    if not series and (found := _column_of_series(cached, time, options)) is not None:
        warn(
            f"{title} has a row for each {found!r} at each time, so each is read as a series. To "
            "choose another column, pass --series (series= in Python)."
        )
        options = replace(options, series=(series := [found]))
    with naming(source):
        clock = Clock.fit(time, cached[time], cached.form)
        choice = choose_columns(cached, options, title)
        if meters := [
            name for name, why in choice.left_out.items() if _may_be_meter(name, why, cached)
        ]:
            options = replace(options, keep=[*(options.keep or ()), *meters])
            choice = choose_columns(cached, options, title)
    table = TableKind(
        choice.columns, choice.left_out, Roles.of(options), filled=never_empty(cached)
    )
    if table.fields():
        raise InputError(
            f"A series cannot hold text, vectors or images, as {next(iter(table.fields()))!r} does."
        )
    if not choice.columns:
        raise InputError(f"{title} has no column to fit on, beside its time.")
    choice.in_order = []  # a channel may well keep rising
    choice.warn_of_guesses()
    return SeriesReader(table, clock, series), cached.source


def _may_be_meter(name: str, why: LeftOut, table: CachedTable) -> bool:
    """What a table takes for a serial number. Unless its name says so, its rate is a signal."""
    is_named = is_named_as_id(name) or is_named_as_period(name) or is_named_as_number(name)
    if why is not LeftOut.SERIAL or is_named:
        return False
    return recognised_type(sample_of_filled(table[name]), table.form).type == "number"


def _column_of_series(table: CachedTable, time: str, options: Options) -> str | None:
    """If times repeat, the first column whose every value has most of those times, once each."""

    def codes(name: str) -> Array:
        return np.asarray(pd.factorize(map_distinct(table[name], plain_form, object))[0])

    times = codes(time)
    count = times.max() + 1
    if 1 - count / len(times) <= _MOST_REPEATED:
        return None
    named = {match_column(table, name) for name in named_columns(options)}
    for name in (name for name in table if name not in named):
        values = codes(name)
        pairs = len(np.unique(values * count + times))
        if pairs >= 0.99 * len(times) and 2 * pairs > (values.max() + 1) * count:
            return name
    return None


def survey(reader: SeriesReader, source: Source) -> tuple[Clock, list[str]]:
    """The clock with its steps, and the names of the series."""
    numbers: dict[str, int] = {}
    series, times = [], []
    with without_warnings():  # the reading that fits gives them
        for chunk in reader.timed(source):
            codes, names = pd.factorize(chunk.names)
            known = [numbers.setdefault(name, len(numbers)) for name in names]
            series.append(np.array(known, np.int32)[codes])
            times.append(chunk.times)
    each, when = np.concatenate(series), np.concatenate(times)
    order = np.lexsort((when, each))
    waits = np.diff(when[order])[np.diff(each[order]) == 0]
    name = reader.clock.column.name
    if not np.any(waits > 0):
        within = f" within any {listed(reader.series)}" if reader.series else ""
        raise InputError(f"{source.title}: {name!r} never changes{within}, so no row has a past.")
    if np.mean(waits == 0) > _MOST_REPEATED:
        warn(
            f"{source.title}: {np.mean(waits == 0):.0%} of the rows repeat a value of {name!r}. "
            "They are taken in the file's order. If they are of several machines, name the column "
            "that tells those apart with --series (series= in Python)."
        )
    return reader.clock.with_waits(waits), list(numbers)


def study(reader: SeriesReader, source: Source, numbers: dict[str, int]) -> Follower:
    """What sort of signal each channel is, from runs of rows all along the data."""
    share, clock = min(_ROWS_STUDIED / source.counted(), 1), reader.clock
    pieces, counts = [], np.zeros(len(numbers), int)
    for chunk in reader.chunks(source, Tracker(clock, numbers, {})):
        past = chunk.items[PAST][chunk.readable]
        past = past[np.argsort(past.rows)]
        before = counts[past.series] + pd.Series(past.series).groupby(past.series).cumcount()
        counts += np.bincount(past.series, minlength=len(counts))
        # Steps of the golden ratio spread the runs evenly, and keep time with no cycle.
        rows = past[np.flatnonzero(before // _RUN * 0.618034 % 1 < share)].alone()
        pieces.append((rows.names, rows.times, rows.local, rows.values))
    columns = [*map(np.concatenate, zip(*pieces, strict=True))]
    # By name, so that it does not matter which series the file begins with.
    order = np.argsort(pd.factorize(columns[0], sort=True)[0], kind="stable")
    history = Tracker(clock, numbers, {}).follow(*(each[order] for each in columns)).history
    sizes = [len(column.vocabulary) for column in reader.columns]
    pace = len(numbers), clock.step, clock.has_calendar
    signals = Signals.fit(history, varying_columns(history.values, sizes), *pace)
    history.tracked = signals.of(history)[:, None]
    past = Past(history, np.arange(len(history.times)))
    return Follower.fit(signals, Channels.fit(past, sizes, *pace), past, clock.has_calendar)
