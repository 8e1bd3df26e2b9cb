"""Giving each row the rows before it, from one chunk to the next."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from oodit.arrays import Array
from oodit.data.cells import object_array
from oodit.data.series.clock import Clock
from oodit.numerics.series.past import MEMORY, UNSEEN, History, Past

#: The last rows of each series, by its name. A row is its time and then its values.
Endings = dict[str, Array]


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

    def __post_init__(self) -> None:
        self.endings: Endings = {}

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
        return Past(self._history(list(members), runs, values.shape[1]), places)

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
