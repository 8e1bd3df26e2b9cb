"""Exact nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from oodit.core import Array, Stateful, runtime
from oodit.numerics.compiled import for_kernel, kernel, summing_kernel
from oodit.numerics.lanes import RUN, bit_count, bits_below, lower_to

#: The queries, the reference, rows of candidates in it, and for each query its row of those.
Points = tuple[Array, Array, Array, Array]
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
def _bits_below(values: Array, start: np.uint64, bound: np.float32) -> np.uint32:
    """The last run may be short."""
    if start + _u(RUN) <= _u(len(values)):
        return np.uint32(bits_below(values, start, bound))
    bits = np.uint32(0)
    for j in range(_u(len(values)) - start):
        bits = np.uint32(bits | (np.uint32(values[start + j] < bound) << j))
    return bits


@kernel
def _lowest_bit(bits: np.uint32) -> tuple[np.uint64, np.uint32]:
    """Its place, and the other bits."""
    below = np.uint32(bits - np.uint32(1))
    return _u(bit_count(np.uint32(below & ~bits))), np.uint32(bits & below)


@kernel
def _ceiling(values: Array, k: int, least: Array) -> float:
    """At least k of the values are no higher, and seldom many more. It takes no branch: it is the
    k-th among the least values of each lane."""
    if k > RUN or len(values) < RUN:
        return np.inf
    least[:] = np.inf
    for start in range(0, len(values) - RUN + 1, RUN):
        lower_to(least, values, _u(start))
    found = np.float32(0)
    for own in least:
        found = max(found, own if bit_count(bits_below(least, _u(0), own)) < k else np.float32(0))
    return float(found)


@summing_kernel
def _squared_distance(a: Array, b: Array) -> float:
    total = 0.0
    for k in range(len(a)):
        total += (np.float64(a[k]) - np.float64(b[k])) ** 2
    return total


@kernel
def _measure_all(points: Points, distances: Array, indices: Array) -> None:
    queries, reference, candidates, groups = points
    for i in range(len(queries)):
        query, best = queries[i], distances[i]
        best[:] = np.inf
        for place in candidates[groups[i]]:
            square = _squared_distance(query, reference[_u(place)])
            if square < best[-1]:
                _insert(best, indices[i], square, place)
        for j in range(len(best)):
            best[j] = np.sqrt(best[j])


@kernel
def _keep_nearest_l2(
    bounds: Array,
    errors: tuple[Array, float],
    points: Points,
    found: tuple[Array, Array],
    scratch: Array,
) -> None:
    """Merge the reference's `candidates[groups[i]]` into the nearest so far of each query i.

    `bounds[i, j]` is a cheap lower bound on a squared distance. Only pairs that it cannot rule out
    are measured, and those exactly, so the rounding of a matrix product never reaches a result.
    A bound is short by at most the first of `errors`, for its query, and the second as a share.
    """
    (queries, reference, candidates, groups), (squares, indices) = points, found
    for i in range(len(queries)):
        row, best, most = bounds[i], squares[i], squares[i, -1]
        if most == np.inf:
            most = (_ceiling(row, len(best), scratch) + errors[0][i]) * (1 + errors[1]) + 1e-30
        worst = np.float32(most * 1.000001)
        for start in range(_u(0), _u(len(row)), _u(RUN)):
            bits = _bits_below(row, _u(start), worst)
            while bits and worst > 0:
                j, bits = _lowest_bit(bits)
                if row[start + j] < worst:
                    place = candidates[groups[i], start + j]
                    square = _squared_distance(queries[i], reference[_u(place)])
                    _insert(best, indices[i], square, place)
                    worst = min(worst, np.float32(best[-1] * 1.000001))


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
            for start in range(_u(0), _u(len(sums)), _u(RUN)):
                bits = _bits_below(sums, _u(start), np.float32(distances[i, -1]))
                while bits:
                    j, bits = _lowest_bit(bits)
                    place = first + int(np.int64(start + j))
                    _insert(distances[i], indices[i], np.float64(sums[start + j]), place)


_QUERIES, _REFERENCES = 256, 512  # a block of products stays in the second-level cache
#: A search with fewer terms takes less time than it does to set up threads and BLAS for it.
_TINY = 2**16


@dataclass(eq=False)
class Neighbours(Stateful):
    #: (rows, width), float32.
    reference: Array
    norm: Literal["l1", "l2"] = "l2"

    def after_load(self) -> None:
        if (
            self.reference.ndim != 2
            or self.reference.dtype != np.float32
            or not self.reference.size
        ):
            raise ValueError("the reference of a neighbour search is not a float32 matrix")

    def nearest(self, queries: Array, k: int) -> tuple[Array, Array]:
        """The distances to each query's `k` nearest rows, rising, and those rows' indices."""
        if queries.shape[1] != self.reference.shape[1]:
            raise ValueError(f"cannot compare {queries.shape} with {self.reference.shape}")
        queries = for_kernel(queries, np.float32)
        shape = (len(queries), min(k, len(self.reference)))
        if runtime.on_cuda():
            return self._nearest_with_torch(queries, shape[1])
        if self.norm == "l2" and len(queries) * self.reference.size <= _TINY:
            everything = np.arange(len(self.reference), dtype=np.int32)[None]
            return self._among(queries, everything, np.zeros(len(queries), np.int64), shape[1])
        distances, indices = np.full(shape, np.inf), np.zeros(shape, np.int64)
        search = self._search_l1 if self.norm == "l1" else self._search_l2
        runtime.products_in_threads(
            lambda rows: search(queries[rows], distances[rows], indices[rows]),
            runtime.even_slices(len(queries), _QUERIES),
        )
        return (distances if self.norm == "l1" else np.sqrt(distances)), indices

    @cached_property
    def _centre(self) -> Array:
        centre: Array = self.reference.mean(axis=0, dtype=np.float64).astype(np.float32)
        return centre

    @cached_property
    def _columns(self) -> Array:
        """The reference transposed; for l2, lifted to pair with `_lift`ed queries."""
        if self.norm == "l1":
            return np.ascontiguousarray(self.reference.T)
        lifted = self._lift(self.reference)
        return np.ascontiguousarray(
            np.vstack([-2 * lifted[:, :-2].T, lifted[:, -1], lifted[:, -2]])
        )

    def _lift(self, rows: Array) -> Array:
        """[x, |x|^2, 1], so that one product gives |q - r|^2. The squares are lowered by more than
        float32 can err, which makes that product a lower bound."""
        lifted = np.ones((len(rows), rows.shape[1] + 2), np.float32)
        centred = np.subtract(rows, self._centre, out=lifted[:, :-2])
        squares = np.einsum("ij,ij->i", centred, centred, dtype=np.float64)
        lifted[:, -2] = squares * (1 - self._slack)
        return lifted

    @cached_property
    def _slack(self) -> float:
        return float(np.finfo(np.float32).eps * (8 + 2 * self.reference.shape[1] ** 0.5))

    def _among(
        self, queries: Array, candidates: Array, groups: Array, k: int
    ) -> tuple[Array, Array]:
        """`nearest` for a few queries, each among the `candidates` of its group."""
        distances, indices = np.empty((len(queries), k)), np.zeros((len(queries), k), np.int64)
        _measure_all((queries, self.reference, candidates, groups), distances, indices)
        return distances, indices

    def _search_l2(self, queries: Array, squares: Array, indices: Array) -> None:
        lifted, groups = self._lift(queries), np.zeros(len(queries), np.int64)
        step = _REFERENCES * _QUERIES // len(queries)
        for first in range(0, len(self.reference), step):
            bounds = lifted @ self._columns[:, first : first + step]
            places = np.arange(first, first + bounds.shape[1], dtype=np.int32)[None]
            self._merge(
                bounds, lifted, (queries, self.reference, places, groups), (squares, indices)
            )

    def _merge(
        self, bounds: Array, lifted: Array, points: Points, found: tuple[Array, Array]
    ) -> None:
        # A bound is short by under twice the slack of |q|^2 + |r|^2, and |r| <= |q| + |q - r|.
        errors = lifted[:, -2] * (8 * self._slack), 8 * self._slack
        _keep_nearest_l2(bounds, errors, points, found, np.empty(RUN, np.float32))

    def _search_l1(self, queries: Array, distances: Array, indices: Array) -> None:
        keep_nearest_l1(
            self._columns, queries, np.empty(_REFERENCES, np.float32), distances, indices
        )

    def _nearest_with_torch(self, queries: Array, k: int) -> tuple[Array, Array]:
        import torch

        with runtime.torch_session() as device:
            # float64, because cdist's matrix product would otherwise round away small distances.
            reference = torch.tensor(self.reference - self._centre.astype(float), device=device)
            found = [
                torch.cdist(block.to(device), reference, p=int(self.norm[1])).topk(k, largest=False)
                for block in torch.tensor(queries - self._centre.astype(float)).split(1024)
            ]
        distances, indices = (torch.cat(part).cpu().numpy() for part in zip(*found, strict=True))
        return distances, indices
