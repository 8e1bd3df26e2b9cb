"""The inner loops of neighbour search."""

import numpy as np

from oodit.arrays import Array
from oodit.numerics.compiled import kernel, summing_kernel

_RUN = 64  # candidates checked at once, with vector instructions, before any is looked at alone
_u = np.uint64  # unsigned indices spare numba its check for negative ones


@kernel
def _insert(distances: Array, indices: Array, distance: float, index: int) -> None:
    place = len(distances) - 1
    if distance >= distances[place]:
        return
    while place > 0 and distances[place - 1] > distance:
        distances[place], indices[place] = distances[place - 1], indices[place - 1]
        place -= 1
    distances[place], indices[place] = distance, index


@kernel
def _any_below(values: Array, start: int, stop: int, bound: np.float32) -> bool:
    found = False
    for j in range(_u(start), _u(stop)):
        found |= values[j] < bound
    return found


@summing_kernel
def _squared_distance(a: Array, b: Array) -> float:
    total = 0.0
    for k in range(len(a)):
        total += (np.float64(a[k]) - np.float64(b[k])) ** 2
    return total


@kernel
def keep_nearest_l2(
    bounds: Array, queries: Array, reference: Array, first: int, squares: Array, indices: Array
) -> None:
    """Merge `reference[first:]` into each query's nearest so far.

    `bounds[i, j]` is a cheap lower bound on a squared distance. Only pairs that it cannot rule out
    are measured, and those exactly, so the rounding of a matrix product never reaches a result.
    """
    for i in range(len(queries)):
        row, best = bounds[i], squares[i]
        worst = np.float32(best[-1] * 1.000001)
        for start in range(0, len(row), _RUN):
            stop = min(start + _RUN, len(row))
            if worst > 0 and _any_below(row, start, stop, worst):
                for j in range(start, stop):
                    if row[_u(j)] < worst:
                        square = _squared_distance(queries[i], reference[first + j])
                        _insert(best, indices[i], square, first + j)
                        worst = np.float32(best[-1] * 1.000001)


@kernel
def _l1_distances(columns: Array, first: int, query: Array, sums: Array) -> None:
    width = len(query)
    sums[:] = 0
    for k in range(0, width - 1, 2):
        a, b, one, two = query[k], query[k + 1], columns[k, first:], columns[k + 1, first:]
        for j in range(len(sums)):
            sums[j] += abs(one[j] - a) + abs(two[j] - b)
    if width % 2:
        a, one = query[width - 1], columns[width - 1, first:]
        for j in range(len(sums)):
            sums[j] += abs(one[j] - a)


@kernel
def keep_nearest_l1(
    columns: Array, queries: Array, scratch: Array, distances: Array, indices: Array
) -> None:
    """Fill each query's nearest from the transposed reference, a `scratch`ful of it at a time."""
    for first in range(0, columns.shape[1], len(scratch)):
        sums = scratch[: columns.shape[1] - first]
        for i in range(len(queries)):
            _l1_distances(columns, first, queries[i], sums)
            for start in range(0, len(sums), _RUN):
                stop = min(start + _RUN, len(sums))
                if _any_below(sums, start, stop, np.float32(distances[i, -1])):
                    for j in range(start, stop):
                        if sums[_u(j)] < distances[i, -1]:
                            _insert(distances[i], indices[i], np.float64(sums[_u(j)]), first + j)
