"""What the known rows of a table look like, column by column and as one Gaussian."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oodit.core import Array, Stateful
from oodit.kinds.table.columns.base import Column
from oodit.numerics.wild_values import is_tame, tame_limits

#: A value or a category is rare below this share of the known rows.
RARE = 0.01
#: Combinations are sought among this many columns, on this many rows.
_COMBINED_COLUMNS, _COMBINED_ROWS = 64, 20_000
_LEVELS, _AXES = 8, 256


@dataclass(eq=False)
class ColumnProfile(Stateful):
    """What the known rows look like."""

    columns: list[Column]
    #: (columns, 4): the minimum, the two ends of the usual range, the maximum. NaN for categories.
    #: Wild values are left out.
    ranges: Array
    spread: Array
    missing_share: Array
    category_shares: list[Array]
    #: A Gaussian over the numbers and common categories: for each of its axes the column and the
    #: category's code (-1 for a number), then its mean and its precision matrix.
    axes: Array
    mean: Array
    precision: Array
    #: Of cells that do not hold what their column does.
    word_share: Array

    @classmethod
    def fit(cls, values: Array, columns: list[Column]) -> Self:
        ranges, spread = np.full((len(columns), 4), np.nan), np.ones(len(columns))
        shares, axes = [], []
        levels = min(_LEVELS, _AXES // min(len(columns), _COMBINED_COLUMNS))
        for place, column in enumerate(columns):
            cells = values[np.isfinite(values[:, place]), place]
            codes = cells.astype(int) if column.vocabulary else np.zeros(0, int)
            shares.append(np.bincount(codes, minlength=len(column.vocabulary)) / len(values))
            if not column.vocabulary and len(cells):
                cells = cells[is_tame(cells, tame_limits(cells[:, None]))]
                ranges[place] = np.quantile(cells, [0, RARE, 1 - RARE, 1], method="nearest")
                spread[place] = cells.std() if np.ptp(cells) else max(1e-4 * abs(cells[0]), 1e-9)
            if place < _COMBINED_COLUMNS:
                common = np.argsort(-shares[-1], kind="stable")[:levels]
                axes += [(place, code) for code in (common if column.vocabulary else [-1])]
        empty = np.zeros(0)
        profile = cls(
            columns,
            ranges,
            spread,
            np.isnan(values).mean(axis=0),
            shares,
            np.array(axes),
            empty,
            empty,
            np.isinf(values).mean(axis=0),
        )
        points = profile._points(values[:: 1 + len(values) // _COMBINED_ROWS])
        present = is_tame(points, tame_limits(points))
        profile.mean = np.where(present, points, 0).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
        centred = np.where(present, points - profile.mean, 0)
        profile.precision = np.linalg.inv(
            centred.T @ centred / len(points) + 0.01 * np.eye(len(axes))
        )
        return profile

    def _points(self, values: Array) -> Array:
        places, codes = self.axes.T
        cells = values[:, places]
        return np.asarray(np.where(codes < 0, cells / self.spread[places], 2.0 * (cells == codes)))

    def standard_scores(self, rows: Array) -> Array:
        """For each of the first columns, how far its cell is from what the Gaussian predicts."""
        offsets = np.nan_to_num(self._points(rows) - self.mean, posinf=0)
        scores = np.abs(offsets @ self.precision.T) / np.sqrt(np.diag(self.precision))
        starts = np.unique(self.axes[:, 0], return_index=True)[1]
        return np.asarray(np.maximum.reduceat(scores, starts, axis=1))
