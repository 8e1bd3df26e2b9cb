"""What sort of signal each column of a series is.

It is settled once, on all the training rows. The folds of a calibration then differ only in what
they measure, and not in what they take for evidence.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from oodit.core import Array, History, Past, Stateful
from oodit.core.past import SIGNAL
from oodit.numerics.normal_scores import CERTAIN, score_of_share
from oodit.numerics.series.cycles import (
    Cycle,
    find_cycle,
    find_own_cycle,
    fit_profile,
    rhythm_of,
    usual_values,
    without_trend,
)
from oodit.numerics.wild_values import tame_limits

#: A channel drifts if this share of its variance lies between this many stretches of a series.
_DRIFT_SHARE, _STRETCHES = 0.35, 8
#: A channel has shapes if its rhythm is this strong, or else if each slope is this like the last.
_RHYTHMIC, _SMOOTH = 0.5, 0.3
_SHORTEST_RHYTHM, _SHORTEST_WINDOW, LONGEST_WINDOW = 16, 48, 256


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
    #: In rows: the window that suits the channels' shapes, or 0 if most have none.
    window: int = 0

    @classmethod
    def fit(
        cls, past: Past, vocabulary_sizes: list[int], series: int, step: float, has_calendar: bool
    ) -> "Channels":
        """`past` has all the rows of its history, whose signals are tracked."""
        cells = past.history.values[past.rows]
        finite = pd.DataFrame(np.where(np.isfinite(cells), cells, np.nan))
        is_measure = np.array(vocabulary_sizes) == 0
        places, signals = varying_columns(cells, vocabulary_sizes), past.history.tracked[:, SIGNAL]
        varies = np.isin(np.arange(len(is_measure)), places)
        shares = np.array([np.isnan(cells).mean(axis=0), np.isinf(cells).mean(axis=0)])
        before, lengths = past.progress()
        channels = cls(
            places=places,
            drifts=np.zeros(len(places), bool),
            cycles=np.tile(np.array(Cycle(), float), (len(places), 1)),
            limits=tame_limits(signals),
            spread=np.ones(len(places)),
            faults=np.where(shares > 0, score_of_share(shares), CERTAIN),
            constants=np.where(is_measure & ~varies, finite.max(), np.nan),
            categories=list(map(_surprises, cells.T, vocabulary_sizes)),
            origin=float(past.local.min()),
            step=step,
            series=series,
            length=int(np.median(lengths)),
        )
        stretches = past.series * _STRETCHES + before * _STRETCHES // lengths
        windows = []
        for channel, values in enumerate(signals.clip(*channels.limits).T):
            if (seen := ~np.isnan(values)).any():
                rows = values[seen], past.series[seen], past.local[seen] - channels.origin
                windows.append(channels._learn(channel, *rows, stretches[seen], has_calendar))
        if 2 * np.count_nonzero(windows) >= len(windows) > 0:
            channels.window = int(np.median([each for each in windows if each]))
        return channels

    def _learn(
        self,
        channel: int,
        values: Array,
        series: Array,
        times: Array,
        stretches: Array,
        has_calendar: bool,
    ) -> int:
        """It gives the window for the channel's shapes, or 0."""
        by_series = pd.Series(values).groupby(series)
        centred = values - by_series.transform("mean").to_numpy()
        rounding = 1e-9 * np.abs(values).max()  # an even counter's rate varies by no more
        self.spread[channel] = max(centred.std() or values.std(), rounding) or 1
        spreads = by_series.transform("std").fillna(0).to_numpy()
        standard = centred / np.where(spreads > 0, spreads, 1)
        cycle = (find_cycle if has_calendar else find_own_cycle)(standard, series, times, self.step)
        if cycle.period:
            flat = without_trend(standard, cycle.period, series, times)
            profile = fit_profile(flat, cycle, series, times, self.series)
            standard = standard - usual_values(profile, cycle, series, times)
            standard -= pd.Series(standard).groupby(series).transform("mean").to_numpy()
        means = pd.Series(standard).groupby(stretches).transform("mean")
        self.cycles[channel] = cycle
        self.drifts[channel] = np.square(means).sum() > _DRIFT_SHARE * np.square(standard).sum()
        if cycle.period and has_calendar:  # the baseline has its shape
            return 0
        rows, strength = rhythm_of(standard)
        slopes = np.diff(standard)
        is_smooth = slopes[1:] @ slopes[:-1] > _SMOOTH * (slopes @ slopes)
        is_rhythmic = strength > _RHYTHMIC and rows >= _SHORTEST_RHYTHM
        if is_rhythmic or (is_smooth and not cycle.period and not self.drifts[channel]):
            return int(np.clip(rows, _SHORTEST_WINDOW, LONGEST_WINDOW))
        return 0

    def cycle(self, channel: int) -> Cycle:
        return Cycle(self.cycles[channel, 0], int(self.cycles[channel, 1]))

    def read(self, history: History) -> Array:
        """The channels' signals, with NaN for whatever is no number."""
        is_tracked = history.tracked.shape[1] > SIGNAL
        values = history.tracked[:, SIGNAL] if is_tracked else history.values[:, self.places]
        values = values.copy()  # side by side, which is faster to search
        values[np.isinf(values)] = np.nan
        return np.asarray(values)

    def surprises(self, cells: Array) -> Array:
        """For every cell, as a normal score: of a gap, a word, a category or a changed constant."""
        changed = np.abs(cells - self.constants) > 1e-6 * np.abs(self.constants)
        found = np.select([np.isnan(cells), np.isinf(cells), changed], [*self.faults, CERTAIN])
        for place, surprises in enumerate(self.categories):
            if len(surprises):
                found[:, place] = surprises[cells[:, place].astype(int)]
        return found


def varying_columns(cells: Array, vocabulary_sizes: list[int]) -> Array:
    finite = pd.DataFrame(np.where(np.isfinite(cells), cells, np.nan))
    return np.flatnonzero((finite.max() > finite.min()) & (np.array(vocabulary_sizes) == 0))


def _surprises(codes: Array, categories: int) -> Array:
    """The last is for new ones, which are about as common as those seen once (Good-Turing)."""
    if not categories:
        return np.zeros(0)
    counts = np.bincount(codes.astype(int), minlength=categories + 1)
    once = np.sum(counts == 1)
    counts[counts == 0] = once if once > 1 else 0
    return np.where(counts > 0, score_of_share(counts / len(codes)), CERTAIN)
