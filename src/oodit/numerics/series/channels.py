"""What sort of signal each column of a series is.

It is settled once, on all the training rows. The folds of a calibration then differ only in what
they measure, and not in what they take for evidence.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from oodit.core import Array, Past, Stateful
from oodit.numerics.normal_scores import CERTAIN, score_of_share
from oodit.numerics.series.cycles import Cycle, find_cycle, fit_profile, usual_values, without_trend
from oodit.numerics.wild_values import tame_limits

#: A channel drifts if this share of its variance lies between this many stretches of a series.
_DRIFT_SHARE, _STRETCHES = 0.35, 8


@dataclass(eq=False)
class Channels(Stateful):
    #: The columns that are measures and that vary, and for each of them:
    places: Array
    #: Whether its level wanders, so that only its changes are evidence.
    drifts: Array
    #: Its `Cycle`, as (channels, 2).
    cycles: Array
    #: Values beyond these are wild, and no statistic takes them as they are. As (2, channels).
    limits: Array
    #: Its standard deviation within a series.
    spread: Array
    #: For every column, how surprising a gap and a word are, as (2, columns).
    faults: Array
    #: For every column: its value if it never varied, and each category's surprise if it has those.
    constants: Array
    categories: list[Array]
    #: A cycle's knots are counted from this time, so that regular rows fall on them.
    origin: float
    #: The usual time between two rows.
    step: float
    #: How many series there are, and how many rows the usual one has.
    series: int
    length: int

    @classmethod
    def fit(
        cls, past: Past, vocabulary_sizes: list[int], series: int, step: float, has_calendar: bool
    ) -> "Channels":
        cells = past.history.values[past.rows]
        finite = pd.DataFrame(np.where(np.isfinite(cells), cells, np.nan))
        is_measure = np.array(vocabulary_sizes) == 0
        varies = (finite.max() > finite.min()).to_numpy()
        places = np.flatnonzero(is_measure & varies)
        shares = np.array([np.isnan(cells).mean(axis=0), np.isinf(cells).mean(axis=0)])
        before, lengths = past.progress()
        channels = cls(
            places=places,
            drifts=np.zeros(len(places), bool),
            cycles=np.tile(np.array(Cycle(), float), (len(places), 1)),
            limits=tame_limits(cells)[:, places],
            spread=np.ones(len(places)),
            faults=np.where(shares > 0, score_of_share(shares), CERTAIN),
            constants=np.where(is_measure & ~varies, finite.max(), np.nan),
            categories=list(map(_surprises, cells.T, vocabulary_sizes)),
            origin=float(past.times.min()),
            step=step,
            series=series,
            length=int(np.median(lengths)),
        )
        stretches = past.series * _STRETCHES + before * _STRETCHES // lengths
        for channel, values in enumerate(channels.read(cells).clip(*channels.limits).T):
            seen = ~np.isnan(values)
            rows = values[seen], past.series[seen], past.times[seen] - channels.origin
            channels._learn(channel, *rows, stretches[seen], has_calendar)
        return channels

    def _learn(
        self,
        channel: int,
        values: Array,
        series: Array,
        times: Array,
        stretches: Array,
        has_calendar: bool,
    ) -> None:
        by_series = pd.Series(values).groupby(series)
        centred = values - by_series.transform("mean").to_numpy()
        self.spread[channel] = centred.std() or values.std() or 1
        spreads = by_series.transform("std").fillna(0).to_numpy()
        standard = centred / np.where(spreads > 0, spreads, 1)
        cycle = find_cycle(standard, series, times, self.step) if has_calendar else Cycle()
        if cycle.period:
            flat = without_trend(standard, cycle.period, series, times)
            profile = fit_profile(flat, cycle, series, times, self.series)
            standard = standard - usual_values(profile, cycle, series, times)
            standard -= pd.Series(standard).groupby(series).transform("mean").to_numpy()
        means = pd.Series(standard).groupby(stretches).transform("mean")
        self.cycles[channel] = cycle
        self.drifts[channel] = np.square(means).sum() > _DRIFT_SHARE * np.square(standard).sum()

    def cycle(self, channel: int) -> Cycle:
        return Cycle(self.cycles[channel, 0], int(self.cycles[channel, 1]))

    def read(self, cells: Array) -> Array:
        """The channels among all the columns, with NaN for whatever is no number."""
        values = cells[:, self.places]
        return np.where(np.isfinite(values), values, np.nan)

    def surprises(self, cells: Array) -> Array:
        """For every cell, as a normal score: of a gap, a word, a category or a changed constant."""
        changed = np.abs(cells - self.constants) > 1e-6 * np.abs(self.constants)
        found = np.select([np.isnan(cells), np.isinf(cells), changed], [*self.faults, CERTAIN])
        for place, surprises in enumerate(self.categories):
            if len(surprises):
                found[:, place] = surprises[cells[:, place].astype(int)]
        return found


def _surprises(codes: Array, categories: int) -> Array:
    """The last is for new ones, which are about as common as those seen once (Good-Turing)."""
    if not categories:
        return np.zeros(0)
    counts = np.bincount(codes.astype(int), minlength=categories + 1)
    once = np.sum(counts == 1)
    counts[counts == 0] = once if once > 1 else 0
    return np.where(counts > 0, score_of_share(counts / len(codes)), CERTAIN)
