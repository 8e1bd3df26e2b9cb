"""Daily, weekly and other cycles: whether a channel has one, and its usual value through it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from oodit.core import Array

HOUR, DAY, WEEK = 3600, 86_400, 604_800
#: A cycle is looked for only in data that spans this many.
_FEWEST_PERIODS = 2.5
#: What share of the variance must be left at most, for a first cycle and then for a finer one.
_FIRST_GAIN, _FINER_GAIN = 0.8, 0.9
_MOST_VALUES, _MOST_FOR_RHYTHM = 2_000_000, 20_000
_OWN_PERIODS, _MOST_SLIP = 6, 1.25


class Cycle(NamedTuple):
    #: In seconds or the times' own unit, and 0 for none.
    period: float = 0
    #: The profile has a value at this many even steps through the period.
    knots: int = 1

    def phases(self, times: Array) -> Array:
        return np.asarray(times / self.period % 1 * self.knots)


def usual_values(profile: Array, cycle: Cycle, series: Array, times: Array) -> Array:
    """`profile` is (series, knots)."""
    if not cycle.period:
        return np.asarray(profile[series, 0])
    phases = cycle.phases(times)
    before = np.floor(phases).astype(int)
    left, right = (profile[series, knot % cycle.knots] for knot in (before, before + 1))
    return np.asarray(left + (phases - before) * (right - left))


def fit_profile(values: Array, cycle: Cycle, series: Array, times: Array, count: int) -> Array:
    """(series, knots): medians, so that one incident does not become the custom. `values` are
    finite, and without their trend."""
    profile = np.full((count, cycle.knots), np.nan)
    if cycle.period:
        knots = np.rint(cycle.phases(times)).astype(int) % cycle.knots
        medians = pd.Series(values).groupby(series * cycle.knots + knots).median()
        profile.flat[medians.index.to_numpy()] = medians.to_numpy()
    everywhere = np.arange(cycle.knots)
    for row in profile:
        seen = np.flatnonzero(~np.isnan(row))
        row[:] = np.interp(everywhere, seen, row[seen], period=cycle.knots) if len(seen) else 0
    return profile


def without_trend(values: Array, period: float, series: Array, times: Array) -> Array:
    """Less a line through the mean of each whole period. A trend would pass for a sawtooth."""
    from scipy.interpolate import make_interp_spline

    found = np.empty(len(values))
    for rows in pd.Series(series).groupby(series).indices.values():
        ages = (times[rows].max() - times[rows]) / period
        turns = ages.astype(int)
        counts = np.bincount(turns)
        whole = np.flatnonzero(counts >= 0.8 * counts.max())
        means, middles = (
            np.bincount(turns, x)[whole] / counts[whole] for x in (values[rows], ages)
        )
        trend = make_interp_spline(middles, means, 1)(ages) if len(whole) > 1 else means[0]
        found[rows] = values[rows] - trend
    return found


def find_cycle(values: Array, series: Array, times: Array, step: float) -> Cycle:
    """The coarsest that foretells alternate periods from the others clearly best."""
    spans = pd.Series(times).groupby(series).agg(np.ptp)
    best, least, count = Cycle(), _FIRST_GAIN / _FINER_GAIN, series.max() + 1
    flat = without_trend(values, DAY, series, times) if spans.median() >= 2 * DAY else values
    for period in (DAY, WEEK):
        if spans.median() < _FEWEST_PERIODS * period or step > period / 4:
            continue
        if period == WEEK:  # a day's trend would take the weekend with it
            flat = without_trend(values, WEEK, series, times)
            least = min(_left(flat, best, series, times), _FIRST_GAIN / _FINER_GAIN)
        for spacing in sorted({max(step, s) for s in (HOUR, 900, 300)}, reverse=True):
            cycle = Cycle(period, round(period / spacing))
            if count * cycle.knots > _MOST_VALUES:
                break
            if (left := _left(flat, cycle, series, times)) < _FINER_GAIN * least:
                best, least = cycle, left
    return best


def rhythm_of(values: Array) -> tuple[int, float]:
    """The first lag, in rows, at which the autocorrelation has about its most prominent peak, and
    that prominence. It is 2 for a pure wave."""
    from scipy.signal import fftconvolve, find_peaks

    values = values[-_MOST_FOR_RHYTHM:] - values[-_MOST_FOR_RHYTHM:].mean()
    likeness = fftconvolve(values, values[::-1])[len(values) - 1 :][: min(len(values) // 4, 1500)]
    if not len(likeness) or likeness[0] <= 0:
        return 0, 0.0
    lags, peaks = find_peaks(likeness / likeness[0], prominence=0.1)
    if not len(lags):
        return 0, 0.0
    first = np.argmax(peaks["prominences"] >= 0.8 * peaks["prominences"].max())
    return int(lags[first]), float(peaks["prominences"][first])


def find_own_cycle(values: Array, series: Array, times: Array, step: float) -> Cycle:
    """For times that are plain numbers. A rhythm such as a heartbeat slips, so a cycle must
    foretell the last rows from the first about as well as each turn from those beside it."""
    best, least, (rows, _) = Cycle(), _FIRST_GAIN, rhythm_of(values)
    early, late = np.quantile(times, [1 / 3, 2 / 3])
    is_end = (times <= early) | (times >= late)
    for knots in (rows - 1, rows, rows + 1, 7 * rows) if rows > 2 else ():
        if np.ptp(times) < _OWN_PERIODS * knots * step:
            continue
        cycle = Cycle(knots * step, knots)
        flat = without_trend(values, cycle.period, series, times)
        left = _left(flat, cycle, series, times)
        ends = flat[is_end], cycle, series[is_end], times[is_end], times[is_end] >= late
        if left < _FINER_GAIN * least and _left(*ends) < _MOST_SLIP * left:
            best, least = cycle, left
    return best


def _left(
    values: Array, cycle: Cycle, series: Array, times: Array, halves: Array | None = None
) -> float:
    """The share of the variance that the cycle does not foretell, for each half from the other.
    By default those are alternate turns."""
    if not cycle.period or not values.any():
        return 1.0
    is_odd, errors = times // cycle.period % 2 == 1 if halves is None else halves, 0.0
    for seen in (is_odd, ~is_odd):
        profile = fit_profile(values[seen], cycle, series[seen], times[seen], series.max() + 1)
        usual = usual_values(profile, cycle, series[~seen], times[~seen])
        errors += np.square(values[~seen] - usual).sum()
    return float(errors / np.square(values).sum())
