"""Joining the flags of one incident."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oodit.arrays import Array
from oodit.numerics.series.past import WARM_UP

#: Only this many ended episodes are remembered, the strangest.
_MOST_KEPT = 2000


@dataclass
class Episode:
    number: int
    series: str
    start: float
    end: float
    flagged: int = 0
    #: Of its strangest row.
    score: float = -np.inf
    column: str = ""
    reason: str = ""


class Episodes:
    """A flag joins the last episode of its series, unless `WARM_UP` steps have passed without one.

    Numbers count from 1, and a later row never changes one.
    """

    def __init__(self, step: float) -> None:
        self.reach = WARM_UP * step
        self.count = 0
        self._latest: dict[str, Episode] = {}
        self._ended: list[Episode] = []

    def add(self, found: Mapping[str, Array], flagged: Array) -> Array:
        """Each of the findings' number, which is 0 if it is not flagged."""
        numbers, rows = np.zeros(len(flagged), np.int64), np.flatnonzero(flagged)
        if len(rows) > 1:
            times = found["time"][rows]
            if (pd.Series(times).groupby(found["series"][rows]).diff() < 0).any():
                rows = rows[np.argsort(times, kind="stable")]
        columns = (found[name][rows] for name in ("series", "time", "score", "column", "suspicion"))
        for row, series, time, score, column, reason in zip(rows, *columns, strict=True):
            episode = self._latest.get(series)
            if (
                episode is None
                or not episode.start - self.reach <= time <= episode.end + self.reach
            ):
                self._ended += [episode] if episode else []
                self.count += 1
                episode = self._latest[series] = Episode(self.count, series, time, time)
            episode.start, episode.end = min(episode.start, time), max(episode.end, time)
            episode.flagged += 1
            if score > episode.score:
                episode.score, episode.column, episode.reason = float(score), column, reason
            numbers[row] = episode.number
        if len(self._ended) > 2 * _MOST_KEPT:
            self._ended = _strangest(self._ended)
        return numbers

    def forget(self, series: list[str]) -> None:
        for name in series:
            self._latest.pop(name, None)

    def strangest(self) -> list[Episode]:
        return _strangest([*self._ended, *self._latest.values()])


def _strangest(episodes: list[Episode]) -> list[Episode]:
    return heapq.nlargest(_MOST_KEPT, episodes, key=lambda episode: episode.score)
