"""One piecewise-linear curve for each column of a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Stateful
from oodit.numerics.compiled import kernel


@dataclass(eq=False)
class Curves(Stateful):
    """Each is linear between its knots, which rise, and flat beyond them."""

    #: Where each column's knots start, and then where the last one's end.
    starts: Array
    knots: Array
    heights: Array

    @classmethod
    def of(cls, curves: Sequence[tuple[Array, Array]]) -> "Curves":
        """From each column's knots and heights. Of equal knots, the first counts."""
        firsts = [np.unique(knots, return_index=True)[1] for knots, _ in curves]
        knots, heights = (
            np.concatenate([side[first] for side, first in zip(sides, firsts, strict=True)])
            for sides in zip(*curves, strict=True)
        )
        return cls(
            np.cumsum([0, *map(len, firsts)]), knots.astype(np.float64), heights.astype(np.float32)
        )

    def after_load(self) -> None:
        """The kernel trusts every index, so a damaged file must stop here."""
        sound = (
            self.starts.dtype == np.int64
            and self.starts.ndim == 1
            and self.starts[0] == 0
            and np.all(np.diff(self.starts) > 0)
            and self.knots.shape == self.heights.shape == (self.starts[-1],)
        )
        if not sound:
            raise ValueError("a curve points outside its arrays")

    def apply(self, values: Array) -> Array:
        """NaN gets the height of the first knot."""
        if values.shape[1] != len(self.starts) - 1:
            raise ValueError(
                f"there are {len(self.starts) - 1} curves for {values.shape[1]} columns"
            )
        heights = np.empty(values.shape)
        given = np.require(values, np.float64, ["C", "W"])
        _interpolate(given, self.starts, self.knots, self.heights, heights)
        return heights


@kernel
def _interpolate(values: Array, starts: Array, knots: Array, heights: Array, found: Array) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value, low, last = values[row, column], starts[column], starts[column + 1] - 1
            if not value > knots[low] or value >= knots[last]:
                found[row, column] = heights[last if value >= knots[last] else low]
                continue
            count = last - low
            while count > 1:
                half = count >> 1
                low += half * (knots[low + half] <= value)
                count -= half
            share = (value - knots[low]) / (knots[low + 1] - knots[low])
            found[row, column] = heights[low] * (1 - share) + heights[low + 1] * share
