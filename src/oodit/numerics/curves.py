"""One piecewise-linear curve for each column of a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Stateful
from oodit.numerics.compiled import for_kernel, kernel

_BLOCK = 64
_u = np.uint64  # unsigned indices spare numba its check for negative ones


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
        given = for_kernel(values, np.float64)
        places = np.empty(_BLOCK, np.uint64)
        _interpolate(given, self.starts, self.knots, self.heights, heights, places)
        return heights


@kernel
def _interpolate(
    values: Array, starts: Array, knots: Array, heights: Array, found: Array, places: Array
) -> None:
    """The searches of a block of rows go in step, so that none waits for its own last load."""
    for first in range(0, len(values), _BLOCK):
        block, results = values[first : first + _BLOCK], found[first : first + _BLOCK]
        for column in range(values.shape[1]):
            start, last = _u(starts[column]), _u(starts[column + 1] - 1)
            places[: len(block)], count = start, last - start
            while count > 1:
                half = count >> _u(1)
                for row in range(len(block)):
                    places[row] += half * _u(knots[places[row] + half] <= block[row, column])
                count -= half
            for row in range(len(block)):
                low, high = places[row], min(places[row] + _u(1), last)
                share = (block[row, column] - knots[low]) / (knots[high] - knots[low])
                share = min(share, 1.0) if share > 0 else 0.0
                results[row, column] = heights[low] * (1 - share) + heights[high] * share
