"""What recurs on certain days of the month, such as a billing run on the first."""

import numpy as np
import pandas as pd

from oodit.core import Array, History
from oodit.numerics.series.cycles import DAY, HOUR

_HOURS, _FEWEST_MONTHS = 31 * 24, 3
#: In standard deviations: three months in four must be this far out, on one side.
_FAR = 3


def _months(local: Array) -> Array:
    return local.astype("datetime64[s]").astype("datetime64[M]")


def hour_of_month(local: Array) -> Array:
    """The last day of any month counts as the 31st."""
    month = _months(local)
    start, end = (each.astype("datetime64[s]").astype(float) for each in (month, month + 1))
    since = np.where(end - local <= DAY, 31 * DAY - (end - local), local - start)
    return np.asarray(since // HOUR, int).clip(0, _HOURS - 1)


def fit(history: History, values: Array, count: int) -> Array:
    """(series, hours of a month): what is added then. It is empty if nothing ever is."""
    seen = ~np.isnan(values)
    if np.ptp(history.local) < 28 * _FEWEST_MONTHS * DAY or not seen.any():
        return np.zeros((0, 0))
    local, series, rest = history.local[seen], history.series[seen], pd.Series(values[seen])
    month = _months(local).astype(int)
    for key in (month, local // HOUR % (7 * 24)):
        rest -= rest.groupby([series, key]).transform("median")
    spread = rest.abs().groupby(series).quantile(0.9) / 1.645
    by_month = rest.groupby([series, hour_of_month(local), month]).mean().groupby(level=[0, 1])
    low, middle, high = (by_month.quantile(share) for share in (0.25, 0.5, 0.75))
    far = _FAR * spread[middle.index.get_level_values(0)].to_numpy()
    found = middle[(by_month.size() >= _FEWEST_MONTHS) & ((low > far) | (high < -far))]
    if not len(found):
        return np.zeros((0, 0))
    table = np.zeros((count + 1, _HOURS), np.float32)
    table[found.index.get_level_values(0), found.index.get_level_values(1)] = found
    return table
