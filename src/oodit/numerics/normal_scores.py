"""How far out a value is in its own column, in the units of a normal distribution.

Within the known range that follows from its rank, so no wild value can squeeze the others. Beyond
the range it rises as fast as the column's last few values thin out.
"""

import numpy as np

from oodit.core import Array
from oodit.numerics.wild_values import is_tame

#: The score of what a person would call certain. Noise does not reach it in any number of columns.
CERTAIN = 100.0
_KNOTS = 33
_TAIL_VALUES = 10
#: Beyond the range, there are knots at these multiples of the tail's scale.
_TAIL_STEPS = np.array([1, 4, 16, 64, 512, 5000])
#: It takes this many values without a negative one to make the first of those certain.
_ENOUGH_FOR_A_SIGN = 100
_ROUNDING = 1e-6
#: New categories are usual in a column if over this share of its cells occur only once.
LONG_TAIL = 0.02

Curve = tuple[Array, Array]


def score_of_share(share: Array | float) -> Array:
    """The size of normal score that is exceeded as seldom."""
    from scipy.special import ndtri

    return np.asarray(-ndtri(np.minimum(share, 1) / 2))


def number_curve(cells: Array, limits: Array) -> Curve:
    """Knots and heights, from a column's training cells and its `tame_limits`."""
    from scipy.special import ndtr, ndtri

    ordered = np.sort(cells[np.isfinite(cells)]).astype(np.float64)
    if not len(ordered):
        return np.zeros(1), np.array([CERTAIN])
    count = len(ordered)
    if ordered[0] == ordered[-1]:
        steps = (_ROUNDING * abs(ordered[0]) or 1e-30) * np.array([-2, -1, 1, 2])
        return ordered[0] + steps, CERTAIN * np.array([-1, 0, 0, 1])
    tame = ordered[is_tame(ordered, limits)]
    edge = float(score_of_share(1 / (count + 1)))
    ranks = (ndtr(np.linspace(-edge, edge, _KNOTS)) * count).astype(int)
    knots = np.unique(np.concatenate([ordered[ranks], ordered[[0, -1]], tame[[0, -1]]]))
    ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, side="right")
    heights = ndtri((ranks + 1) / (2 * count + 2))

    gaps = np.diff(tame)
    step = float(np.median(gaps[gaps > 0]))
    upper = _tail(tame, ordered[-1], limits[1], step, edge)
    lower = _tail(-tame[::-1], -ordered[0], -limits[0], step, edge)
    knots = np.concatenate([knots, upper[0], -lower[0]])
    heights = np.concatenate([heights, upper[1], -lower[1]])
    if ordered[0] >= 0 and _stops_at_zero(tame):
        return _with_wall_at_zero(knots, heights, _ROUNDING * tame.mean())
    return knots, heights


def _tail_scale(ordered: Array) -> float:
    """The mean excess of the highest few values, which is the scale of an exponential tail."""
    top = ordered[-1 - max(1, min(_TAIL_VALUES, len(ordered) // 3)) :]
    return float(np.mean(top[1:] - top[0]))


def _tail(tame: Array, highest: float, limit: float, step: float, edge: float) -> Curve:
    """Above the tame values. Any wild ones are an island in it."""
    offsets = max(_tail_scale(tame), step) * _TAIL_STEPS
    heights = np.sqrt(edge**2 + 2 * _TAIL_STEPS).clip(max=CERTAIN)
    knots = tame[-1] + offsets
    if np.isinf(limit):
        return knots, heights
    near = knots < limit
    island = [limit, 2 * highest - limit]
    return np.append(knots[near], island), np.append(heights[near], [CERTAIN, CERTAIN])


def _stops_at_zero(ordered: Array) -> bool:
    """Whether values that are never negative stop short, rather than thin out towards zero."""
    if len(ordered) < _ENOUGH_FOR_A_SIGN:
        return False
    scale = _tail_scale(-ordered[::-1])
    # A normal distribution's tail has a scale of about a third of its standard deviation.
    return bool(scale < 0.1 * ordered.std() or ordered[0] > 4 * scale)


def _with_wall_at_zero(knots: Array, heights: Array, rounding: float) -> Curve:
    order = np.argsort(knots)
    at_wall = np.interp(-rounding, knots[order], heights[order])
    kept = knots > -rounding
    return (
        np.append(knots[kept], [-rounding, -2 * rounding]),
        np.append(heights[kept], [at_wall, -CERTAIN]),
    )


def category_curve(codes: Array) -> Curve:
    """The rarer a category, the higher. A code that did not occur is -1 or above the others."""
    counts = np.append(np.bincount(codes.astype(int) + 1), 0)
    ordered = np.sort(counts)
    as_rare = np.cumsum(ordered)[np.searchsorted(ordered, counts, side="right") - 1]
    # Good-Turing: new values will be about as common as those that were seen exactly once.
    once = np.sum(counts == 1)
    heights = score_of_share(np.where(counts > 0, as_rare, once + 0.5) / len(codes))
    # Where they are common, a score of their own would tie many rows at the top. That tie moves
    # with the number of training rows, so cross-fitted scores would not calibrate it.
    if once <= max(1, LONG_TAIL * len(codes)):
        heights[counts == 0] = 2 * heights[0] if once else CERTAIN
    return np.arange(-1.0, len(counts) - 1), heights
