"""A series drawn against time, in a size that does not grow with it."""

from typing import Any

import numpy as np
import pandas as pd

from oodit.core import Array, Episode
from oodit.errors import without_warnings
from oodit.jobs.score.results import Findings
from oodit.jobs.score.stream import ResultStream
from oodit.kinds.loading import batches

_MOST_SERIES, _MOST_CHANNELS = 4, 8
#: Each keeps its lowest and its highest value, so that no peak is lost.
_BUCKETS = 600


class Timeline:
    """Watches a stream's findings go by, and then reads the strangest series again to draw them."""

    def __init__(self, stream: ResultStream) -> None:
        stream.observers.append(self._add)
        self.stream = stream
        self.kind: Any = stream.model.kind  # it is `InTime`
        #: The first and the last time of each series.
        self.spans: dict[str, tuple[float, float]] = {}
        #: What the wall's clock showed at some times.
        self.local: dict[float, float] = {}

    def _shown(self, time: float) -> str:
        return str(self.kind.show_time(time, self.local.get(time, np.nan)))

    def _add(self, found: Findings) -> None:
        ends = pd.Series(found["time"]).groupby(found["series"]).agg(["min", "max"]).dropna()
        for name, first, last in ends.itertuples():
            known = self.spans.get(name, (first, last))
            self.spans[name] = min(first, known[0]), max(last, known[1])

    def listed(self, episodes: list[Episode]) -> list[dict[str, Any]]:
        return [
            {
                "episode": episode.number,
                "series": episode.series,
                "start": self._shown(episode.start),
                "end": self._shown(episode.end),
                "flagged": episode.flagged,
                "score": episode.score,
                "column": episode.column,
                "reason": episode.reason,
            }
            for episode in episodes
        ]

    def charts(self, episodes: list[Episode]) -> list[dict[str, Any]]:
        """`episodes` has the strangest first, and so do the series and their channels."""
        channels = self.kind.time_channels()
        columns = list(self.kind.summary()["columns"])
        varying = [columns[place] for place in channels.places]
        names = list(dict.fromkeys([*(e.series for e in episodes), *self.spans]))[:_MOST_SERIES]
        shown = {}
        for name in names:
            blamed = [e.column for e in episodes if e.series == name and e.column in varying]
            shown[name] = [*dict.fromkeys(blamed + varying)][:_MOST_CHANNELS]
        extremes = self._extremes({n: [*map(columns.index, each)] for n, each in shown.items()})
        return [
            {
                "series": name,
                "n_series": len(self.spans),
                "n_channels": len(varying),
                "ends": [self._shown(time) for time in self.spans[name]],
                "channels": [
                    {"name": column, **_drawn(extremes[name][..., place])}
                    | {"marks": self._marks(episodes, name, column)}
                    for place, column in enumerate(shown[name])
                ],
            }
            for name in names
        ]

    def _shares(self, name: str, times: Array) -> Array:
        first, last = self.spans[name]
        return np.asarray((times - first) / (last - first or 1))

    def _extremes(self, places: dict[str, list[int]]) -> dict[str, Array]:
        """For each series: (lowest and highest, buckets, channels)."""
        found = {name: np.full((2, _BUCKETS, len(each)), np.nan) for name, each in places.items()}
        with without_warnings():  # the reading that scored gave them
            for batch in (b for source in self.stream.sources for b in batches(source, self.kind)):
                assert batch.past is not None
                for name, (lowest, highest) in found.items():
                    rows = batch.past.names == name
                    shares = self._shares(name, batch.past.times[rows])
                    buckets = np.rint(shares * (_BUCKETS - 1)).astype(int)
                    values = batch.values[rows][:, places[name]]
                    values[np.isinf(values)] = np.nan
                    np.fmin.at(lowest, buckets, values)
                    np.fmax.at(highest, buckets, values)
        return found

    def _marks(self, episodes: list[Episode], name: str, column: str) -> list[list[Any]]:
        """Each one's start and width in shares, and whether it is this channel's."""
        marks = set()
        for episode in (each for each in episodes if each.series == name):
            shares = self._shares(name, np.array([episode.start, episode.end]))
            start, end = shares.round(3).tolist()
            marks.add((start, round(end - start, 3), episode.column == column))
        return [list(mark) for mark in sorted(marks)]


def _drawn(extremes: Array) -> dict[str, Any]:
    """An SVG path in a box of `_BUCKETS` by 100, which breaks at a long gap."""
    buckets = np.flatnonzero(~np.isnan(extremes[0]))
    if not len(buckets):
        return {"path": "", "low": None, "high": None}
    low, high = float(np.nanmin(extremes)), float(np.nanmax(extremes))
    heights = np.rint(100 - 100 * (extremes[:, buckets] - low) / (high - low or 1)).astype(int)
    steps = np.diff(buckets, prepend=-_BUCKETS)
    pens = np.where(steps > max(3 * np.median(steps), 3), "M", "L")
    pens[0] = "M"
    parts = (f"{p}{x} {a}V{b}" for p, x, a, b in zip(pens, buckets, *heights, strict=True))
    return {"path": "".join(parts), "low": low, "high": high}
