"""Which columns differ between earlier and later rows."""

import numpy as np

from oodit.core import Array
from oodit.kinds.table.columns.base import Column

#: A column is named if this share of its rows would have to move, beyond what chance gives.
_LEAST_SHARE = 0.1


def drifting_columns(columns: list[Column], earlier: Array, later: Array) -> list[str]:
    """The most changed first."""
    chance = 1.5 * np.sqrt(1 / len(earlier) + 1 / len(later))
    distances = {
        column.name: _distance(first, second, column.is_measure)
        for column, first, second in zip(columns, earlier.T, later.T, strict=True)
    }
    ranked = sorted(distances, key=lambda name: -distances[name])
    return [name for name in ranked if distances[name] > _LEAST_SHARE + chance]


def _distance(first: Array, second: Array, is_measure: bool) -> float:
    """Kolmogorov and Smirnov's, or else the share of the later rows whose category is new."""
    if not is_measure:
        _, counts = np.unique(first, return_counts=True)
        return float(np.mean(~np.isin(second, first)) - np.sum(counts == 1) / len(first))
    both = np.concatenate([first, second])
    shares = [np.searchsorted(np.sort(side), both, "right") / len(side) for side in (first, second)]
    return float(np.abs(shares[0] - shares[1]).max())
