"""Joining the flags of one incident."""

import heapq
from collections.abc import Mapping

import numpy as np
import pandas as pd

from oodit.core import Array, Episode, Kind, StreamState
from oodit.core.past import WARM_UP
from oodit.kinds.abilities import InTime

#: Only this many ended episodes are remembered, the strangest.
_MOST_KEPT = 2000


class Episodes:
    """A flag joins the last episode of its series, unless `WARM_UP` steps have passed without one.

    Numbers count from 1, and a later row never changes one.
    """

    def __init__(self, step: float, state: StreamState) -> None:
        self.reach, self.state = WARM_UP * step, state
        self._ended: list[Episode] = []

    @classmethod
    def of(cls, kind: Kind, state: StreamState) -> "Episodes | None":
        return cls(kind.time_channels().step, state) if isinstance(kind, InTime) else None

    @property
    def count(self) -> int:
        return self.state.n_episodes

    def add(self, found: Mapping[str, Array], flagged: Array) -> Array:
        """Each of the findings' number, which is 0 if it is not flagged."""
        numbers, rows = np.zeros(len(flagged), np.int64), np.flatnonzero(flagged)
        times = found["time"][rows]
        if len(rows) > 1 and (pd.Series(times).groupby(found["series"][rows]).diff() < 0).any():
            rows = rows[np.argsort(times, kind="stable")]
        columns = (found[name][rows] for name in ("series", "time", "score", "column", "suspicion"))
        for row, series, time, score, column, reason in zip(rows, *columns, strict=True):
            episode = self._joined_at(series, time)
            episode.start, episode.end = min(episode.start, time), max(episode.end, time)
            episode.flagged += 1
            if score > episode.score:
                episode.score, episode.column, episode.reason = float(score), column, reason
            numbers[row] = episode.number
        if len(self._ended) > 2 * _MOST_KEPT:
            self._ended = _strangest(self._ended)
        return numbers

    def _joined_at(self, series: str, time: float) -> Episode:
        episode = self.state.episodes.get(series)
        if episode is None or not episode.start - self.reach <= time <= episode.end + self.reach:
            self._ended += [episode] if episode else []
            self.state.n_episodes += 1
            episode = self.state.episodes[series] = Episode(self.count, series, time, time)
        return episode

    def strangest(self) -> list[Episode]:
        return _strangest([*self._ended, *self.state.episodes.values()])


def _strangest(episodes: list[Episode]) -> list[Episode]:
    return heapq.nlargest(_MOST_KEPT, episodes, key=lambda episode: episode.score)
