"""The usual value of each channel, for a series and a time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from oodit.core import Array, History, Past, Stateful
from oodit.numerics.series.channels import Channels
from oodit.numerics.series.cycles import fit_profile, usual_values, without_trend

#: A series with fewer training rows counts as never seen.
FEWEST_ROWS = 16
#: In standard deviations. Further out is no stranger, and sums of squares must not overflow.
_FARTHEST = 1e6


@dataclass(eq=False)
class Baseline(Stateful):
    """Arrays by series have one more row, the last, which stands for a series never seen."""

    channels: Channels
    is_seen: Array
    #: (series, channels)
    centre: Array
    scale: Array
    #: For each channel, as (series, knots).
    profiles: list[Array]

    @classmethod
    def fit(cls, channels: Channels, past: Past) -> "Baseline":
        count = channels.series + 1
        sizes = np.bincount(past.series, minlength=count)
        is_seen = sizes >= min(FEWEST_ROWS, sizes.max())
        values = channels.read(past.alone()).clip(*channels.limits)
        profiles = []
        for channel, column in enumerate(values.T):
            cycle, seen = channels.cycle(channel), ~np.isnan(column)
            series, times = past.series[seen], past.local[seen] - channels.origin
            flat = (
                without_trend(column[seen], cycle.period, series, times) if cycle.period else column
            )
            profile = fit_profile(flat, cycle, series, times, count)
            profile[~is_seen] = np.median(profile[is_seen], axis=0)
            column[seen] -= usual_values(profile, cycle, series, times)
            profiles.append(profile.astype(np.float32))
        by_series = pd.DataFrame(values).groupby(past.series)
        centre, scale = (
            each.reindex(np.flatnonzero(is_seen)).reindex(range(count))
            for each in (by_series.mean(), by_series.std(ddof=0))
        )
        scale = scale.where(scale > 1e-6 * channels.spread)
        scale = scale.fillna(scale.median()).fillna(pd.Series(channels.spread))
        centre = centre.fillna(centre.median()).fillna(0)
        return cls(channels, is_seen, centre.to_numpy(float), scale.to_numpy(float), profiles)

    def usual(self, series: Array, times: Array) -> Array:
        usual: Array = self.centre.take(series, axis=0)
        for channel in np.flatnonzero(self.channels.cycles[:, 0]).tolist():
            cycle, profile = self.channels.cycle(channel), self.profiles[channel]
            usual[:, channel] += usual_values(profile, cycle, series, times - self.channels.origin)
        return usual

    def deviations(self, history: History) -> Array:
        """For each row of it, in standard deviations. NaN for a cell that is no number."""
        values = self.channels.read(history) - self.usual(history.series, history.local)
        values /= self.scale.take(history.series, axis=0)
        return np.asarray(values.clip(-_FARTHEST, _FARTHEST, out=values))

    def has_level(self, series: Array) -> Array:
        """(rows, channels): whether the level is evidence."""
        return np.outer(self.is_seen, ~self.channels.drifts).take(series, axis=0)
