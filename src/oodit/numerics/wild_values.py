"""Values that lie far beyond all the others of their column, such as a -9999 that marks a gap."""

import numpy as np

from oodit.core import Array

#: More of a column than this, on one side, is a second population.
_MOST_WILD = 0.1
_FEWEST_VALUES = 20
#: The empty stretch before a wild value is this many times the width of the middle 80%, and this
#: many times the way from the median. A long tail seldom skips that much.
_WIDTHS, _WAYS = 4, 2
_SCREENED_ROWS = 2000
#: A distance is wild at this many times a high one among the others.
_FAR = 20


def tame_limits(values: Array) -> Array:
    """(2, columns): a value below the first or above the second is wild. Most are infinite."""
    limits = np.tile([[-np.inf], [np.inf]], values.shape[1])
    if len(values) < _FEWEST_VALUES:
        return limits
    for column in _suspect_columns(values):
        cells = values[:, column]
        ordered = np.sort(cells[np.isfinite(cells)]).astype(np.float64)
        if len(ordered) >= _FEWEST_VALUES:
            limits[:, column] = -_upper_limit(-ordered[::-1]), _upper_limit(ordered)
    return limits


def is_tame(values: Array, limits: Array) -> Array:
    """False for a gap too."""
    return np.asarray((values > limits[0]) & (values < limits[1]))


def _suspect_columns(values: Array) -> Array:
    """A quick look, so that only a few columns need sorting."""
    sample = np.sort(values[:: 1 + len(values) // _SCREENED_ROWS], axis=0)
    low, high = sample[len(sample) // 4], sample[-1 - len(sample) // 4]
    with np.errstate(invalid="ignore"):
        span = values.max(axis=0).astype(np.float64) - values.min(axis=0)
        return np.flatnonzero(~(span <= (_WIDTHS + 1) * (high - low)))


def _upper_limit(ordered: Array) -> float:
    outer = int(_MOST_WILD * len(ordered))
    top = ordered[-1 - outer :]
    width = top[0] - ordered[outer]
    steps = np.diff(top)
    is_gap = (steps > _WIDTHS * width) & (steps > _WAYS * (top[:-1] - ordered[len(ordered) // 2]))
    if not width or not is_gap.any():
        return np.inf
    first = is_gap.argmax()
    return float(top[first] + steps[first] / 2)


def ordinary_rows(values: Array) -> Array:
    """Without the few rows that are so far out that they would own a covariance."""
    centre = np.median(values[:: 1 + len(values) // 200], axis=0)
    lengths = np.linalg.norm(values - centre, axis=1)
    usual = np.quantile(lengths, 0.99, method="lower")  # more than 1% could be a rare class
    return np.flatnonzero((lengths <= _FAR * usual) | (usual == 0))


def tame_mean(sizes: Array) -> float:
    """The mean of distances or the like, in which a few wild ones count only so much."""
    usual = np.quantile(sizes, 1 - _MOST_WILD)
    return float(np.minimum(sizes, _FAR * usual or np.inf).mean())
