"""A few rows that an empty stretch parts from all the others.

To take the end of a long tail for such rows would raise the false alarms, so the stretch must be
one that even a very heavy tail seldom leaves.
"""

import numpy as np

from oodit.core import Array
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.scaling import as_latent
from oodit.numerics.sampling import sample_of

#: Fewer cannot vouch for each other. More than this share are a second population.
_FEWEST, _MOST = 4, 0.06
#: Real tables often have a few percent of wild values among other far ones. Those belong there.
_MOST_WILD = 0.01
#: Under Cauchy's tail, k rows are g times as far out as the next with a chance of 1 / g^k.
_LEAST_CHANCE = 1e-3
#: Counts and grades leave gaps by nature, but only near the others. The unit is a column's width.
_LEAST_GAP, _LEAST_DISTANCE = 1.5, 2.5
_REFERENCE = 200


def far_rows(values: Array, seed: int) -> Array:
    """Whether each row is among them, by one wild value or by all its values together."""
    most = int(_MOST * len(values))
    if most < _FEWEST or not values.size:
        return np.zeros(len(values), bool)
    rows = sample_of(np.arange(len(values)), _REFERENCE, seed)
    points, is_wild = _in_widths(values, rows), np.zeros(len(values), bool)
    if not points.size:
        return is_wild
    sizes = np.abs(points)
    for column in np.flatnonzero(np.sum(sizes >= _LEAST_DISTANCE, axis=0) >= _FEWEST):
        is_wild |= _beyond_gap(sizes[:, column], most)
    # To a neighbour that lies past any such cluster.
    distances = Neighbours(points[rows]).nearest(points, round(2 * _MOST * len(rows)))[0][:, -1]
    is_wild &= is_wild.mean() <= _MOST_WILD
    return np.asarray(_beyond_gap(distances, most) | is_wild)


def _in_widths(values: Array, rows: Array) -> Array:
    """Of the middle 80% of those rows. A rare flag has none, and is left out. A gap becomes 0."""
    sample = np.sort(np.where(np.isfinite(values[rows]), values[rows], np.nan), axis=0)
    ranks = np.outer([0.1, 0.5, 0.9], np.isfinite(sample).sum(axis=0)).astype(int)
    low, middle, high = np.take_along_axis(sample.astype(np.float64), ranks, axis=0)
    wide = np.flatnonzero(high > low)
    points = (values[:, wide] - middle[wide]) / (high - low)[wide]
    return as_latent(np.where(np.isfinite(points), points, 0))


def _beyond_gap(distances: Array, most: int) -> Array:
    """As a ratio, the gap must also be wider than the way from the usual distance up to it."""
    falling = np.sort(distances)[::-1]
    counts, usual = np.arange(_FEWEST, most + 1), max(falling[len(falling) // 2], 1)
    edges, before = falling[counts - 1], np.maximum(falling[counts], 1)
    least = np.maximum(_LEAST_CHANCE ** (-1 / counts), (before / usual).clip(_LEAST_GAP))
    is_clear = (edges >= least * before) & (edges >= _LEAST_DISTANCE)
    return np.asarray(distances >= edges[is_clear].min(initial=np.inf))
