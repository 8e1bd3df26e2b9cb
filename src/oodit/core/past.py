"""Rows in time, each with the rows before it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from oodit.core.arrays import Array

#: No result looks further back than this many rows, so a history need carry no more.
MEMORY = 300
#: A row with fewer than this before it is said to lack a past.
WARM_UP = 32
UNSEEN = -1
#: What is tracked for each channel. The signal is what views read. The rest are in standard
#: deviations: how far it is from what was expected, how far the level and the time of day have
#: moved since the fit, and the logarithm of the noise's growth. A run counts the rows for which the
#: level or the noise has been far off. The wander is how far a drifting level has lately gone.
SIGNAL, DEPARTURE, LEVEL, SEASON, NOISE, LEVEL_RUN, NOISE_RUN, WANDER, TRACKED = range(9)
#: The last rows of each series, by its name. A row is its time and its values, and then perhaps its
#: local time and what is tracked.
Endings = dict[str, Array]


@dataclass(eq=False)
class History:
    """Runs of rows. A run is of one series, in order, and has no gap."""

    #: (rows, columns), as a table's `Batch.values`.
    values: Array
    #: In seconds, if the series has a calendar.
    times: Array
    #: The name of each row's series, and its number among those of the fit, or `UNSEEN`.
    names: Array
    series: Array
    #: How many rows of its run come before each.
    depth: Array
    #: The times as a clock on the wall shows them. Cycles follow these.
    local: Array
    #: (rows, `TRACKED`, channels). It has no fields if the model follows nothing.
    tracked: Array

    def arrays(self) -> list[Array]:
        return [getattr(self, entry.name) for entry in fields(self)]

    def starts(self) -> Array:
        """For each row, the place of the first of its series, even across gaps."""
        is_first = np.append(True, self.names[1:] != self.names[:-1])[: len(self.names)]
        return np.maximum.accumulate(np.arange(len(is_first)) * is_first)

    def of_channels(self, field: int) -> Array | float:
        return self.tracked[:, field] if self.tracked.shape[1] > field else 0.0

    def earlier(self, lag: int | Array, rows: Array | None = None) -> Array:
        """The place of the row that far back, or else of the first in the run."""
        rows = np.arange(len(self.depth)) if rows is None else rows
        return np.asarray(rows - np.minimum(self.depth[rows], lag))

    def filled(self, values: Array) -> Array:
        """Each NaN replaced by the last value before it, if that is recent."""
        if not np.isnan(values).any():
            return values
        rows = np.arange(len(values))[:, None]
        last = np.maximum.accumulate(np.where(np.isnan(values), -1, rows), axis=0)
        is_recent = last >= self.earlier(WARM_UP)[:, None]
        return np.where(is_recent, np.take_along_axis(values, last, axis=0), np.nan)


@dataclass(eq=False)
class Past:
    """Some rows of a history. Choosing among them leaves each its whole past."""

    history: History
    rows: Array
    #: Of the series in the history, once all of its rows have gone by.
    endings: Endings = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: Array) -> "Past":
        return Past(self.history, self.rows[places], self.endings)

    @property
    def times(self) -> Array:
        return np.asarray(self.history.times[self.rows])

    @property
    def local(self) -> Array:
        return np.asarray(self.history.local[self.rows])

    @property
    def names(self) -> Array:
        return np.asarray(self.history.names[self.rows])

    @property
    def series(self) -> Array:
        return np.asarray(self.history.series[self.rows])

    @staticmethod
    def join(pieces: Sequence["Past"]) -> "Past":
        histories = [piece.history for piece in pieces]
        starts = np.cumsum([0, *(len(history.times) for history in histories[:-1])])
        joined = map(np.concatenate, zip(*(history.arrays() for history in histories), strict=True))
        rows = [start + piece.rows for start, piece in zip(starts, pieces, strict=True)]
        return Past(History(*joined), np.concatenate(rows))

    def alone(self) -> History:
        """Only these rows, for what needs no earlier ones. It may share the history's arrays."""
        rows: Array | slice = self.rows
        if 2 * len(self) > len(self.history.times) and np.all(np.diff(self.rows) == 1):
            rows = slice(self.rows[0], self.rows[-1] + 1)
        return History(*(array[rows] for array in self.history.arrays()))

    def trimmed(self, back: int = MEMORY) -> "Past":
        """Without the rest of the history, if none of these rows looks further `back`."""
        count = len(self.history.depth) + 1
        opens, closes = self.history.earlier(back, self.rows), self.rows + 1
        edges = np.bincount(opens, minlength=count) - np.bincount(closes, minlength=count)
        kept = np.flatnonzero(edges.cumsum())
        history, places = Past(self.history, kept).alone(), np.arange(len(kept))
        since_cut = places - np.maximum.accumulate(places * (np.diff(kept, prepend=-1) > 1))
        history.depth = np.minimum(history.depth, since_cut)
        return Past(history, np.searchsorted(kept, self.rows))

    def separated(self) -> "Past":
        """Each row with a past of its own, which can be changed without changing another's."""
        lengths = np.minimum(self.history.depth[self.rows], MEMORY) + 1
        ends = np.cumsum(lengths)
        depth = np.arange(ends[-1]) - np.repeat(ends - lengths, lengths)
        places = np.repeat(self.rows - lengths + 1, lengths) + depth
        history = History(*(array[places] for array in self.history.arrays()))
        history.depth = depth
        return Past(history, ends - 1)

    def progress(self) -> Array:
        """For each row: how many of these rows of its series come before it, and in all."""
        order = np.lexsort((self.times, self.series))
        counts = np.unique(self.series, return_counts=True)[1]
        found = np.empty((2, len(self)), np.int64)
        found[0, order] = np.arange(len(self)) - np.repeat(np.cumsum(counts) - counts, counts)
        found[1, order] = np.repeat(counts, counts)
        return found
