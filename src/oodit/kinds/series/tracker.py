"""Giving each row its past, from one chunk or call to the next."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from oodit.core import Array, Endings, History, Past
from oodit.core.cells import object_array
from oodit.core.past import MEMORY, TRACKED, UNSEEN
from oodit.kinds.series.clock import Clock
from oodit.numerics.series.following import Follower

#: Before a series' name, it names the ending that a lone late row made. No name has such padding.
_ASIDE = " late "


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
    follower: Follower | None = None
    endings: Endings = field(default_factory=dict)

    def follow(self, names: Array, times: Array, local: Array, values: Array) -> Past:
        """For the next rows, whose series and times are all readable."""
        channels = 0 if self.follower is None else len(self.follower.signals.places)
        table = np.column_stack([times, values, local])
        own, width = table.shape[1], table.shape[1] + TRACKED * channels
        places, runs, keys, is_new = np.empty(len(times), np.int64), [], [], []
        befores = []
        count, changed = 0, Endings()
        for name, rows in rows_by_series(names).items():
            if not self.clock.goes_on(times[rows[:-1]], times[rows[1:]]).all():
                rows = rows[np.argsort(times[rows], kind="stable")]
            for key, before, some in self._pieces(name, times[rows], changed):
                is_tracked = before.shape[1] == width
                before = before if is_tracked else _widened(before, values.shape[1], width)
                befores.append((count, before[:, own:].reshape(len(before), TRACKED, channels)))
                runs.append(np.concatenate([before[:, :own], table[rows[some]]]))
                is_new.append(np.arange(len(runs[-1])) >= len(before) * is_tracked)
                places[rows[some]] = count + np.arange(len(before), len(runs[-1]))
                count += len(runs[-1])
                keys.append(key)
        table, lengths = np.concatenate([table[:0], *runs]), [len(run) for run in runs]
        history = self._history(table, keys, np.array(lengths, int), values.shape[1], channels)
        if self.follower is not None and runs:
            for first, known in befores:
                history.tracked[first : first + len(known)] = known
            self.follower.follow(history, np.flatnonzero(np.concatenate(is_new)))
        history.names = np.repeat(object_array([k.removeprefix(_ASIDE) for k in keys]), lengths)
        tracked = history.tracked.reshape(len(table), width - own)
        for key, length, stop in zip(keys, lengths, np.cumsum(lengths), strict=True):
            last = slice(stop - min(length, MEMORY), stop)
            changed[key] = np.hstack([table[last], tracked[last]])
        self.endings |= changed
        return Past(history, places, changed)

    def _pieces(self, name: str, times: Array, changed: Endings) -> list[tuple[str, Array, slice]]:
        """Each has the key of its ending, the rows before it, and which of the times it holds.

        One row from the past may be late or misdated, so it is set aside. If the next one follows
        on from it, the series has gone back.
        """
        ending, aside = (
            self.endings.get(key, self.start.get(key, np.zeros((0, 1))))
            for key in (name, _ASIDE + name)
        )
        # Only those before the first that goes on: the autumn hour comes after it.
        late = int(np.append(self.clock.goes_on(ending[-1:, :1], times).all(axis=0), True).argmax())
        if len(aside):
            changed[_ASIDE + name] = aside[:0]
            if late and 0 < times[0] - aside[-1, 0] <= self.clock.longest_wait:
                return [(name, aside, slice(None))]
        pieces: list[tuple[str, Array, slice]] = []
        for at in range(late):
            earlier = ending[ending[:, 0] < times[at]]
            if at + 1 < late and times[at + 1] - times[at] <= self.clock.longest_wait:
                return [*pieces, (name, earlier, slice(at, None))]
            pieces.append((_ASIDE + name, earlier, slice(at, at + 1)))
        return pieces + [(name, ending, slice(len(pieces), None))] * (len(pieces) < len(times))

    def _history(
        self, rows: Array, keys: list[str], lengths: Array, width: int, channels: int
    ) -> History:
        begins = np.diff(rows[:, 0], prepend=-np.inf) > self.clock.longest_wait
        begins[np.cumsum(lengths) - lengths] = True
        places = np.arange(len(rows))
        numbers = [self.numbers.get(key.removeprefix(_ASIDE), UNSEEN) for key in keys]
        fields = 0 if self.follower is None else TRACKED
        return History(
            values=rows[:, 1 : 1 + width].copy(),
            times=rows[:, 0].copy(),
            names=np.repeat(object_array(keys), lengths),
            series=np.repeat(np.array(numbers, int), lengths),
            depth=places - np.maximum.accumulate(places * begins),
            local=rows[:, 1 + width].copy(),
            tracked=np.zeros((len(rows), fields, channels)),
        )


def _widened(rows: Array, values: int, width: int) -> Array:
    """For an ending that holds only times and values, or that another model tracked."""
    wide = np.zeros((len(rows), width))
    if len(rows):
        wide[:, : 1 + values] = rows[:, : 1 + values]
        wide[:, 1 + values] = rows[:, 1 + values if rows.shape[1] > 1 + values else 0]
    return wide
