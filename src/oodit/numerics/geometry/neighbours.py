"""Exact nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from oodit.core import Array, Stateful, runtime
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


_QUERIES, _REFERENCES = 256, 512  # a block of products stays in the second-level cache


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
        queries = np.require(queries, np.float32, ["C", "W"])
        shape = (len(queries), min(k, len(self.reference)))
        if runtime.on_cuda():
            return self._nearest_with_torch(queries, shape[1])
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
        slack = np.finfo(np.float32).eps * (8 + 2 * rows.shape[1] ** 0.5)
        lifted[:, -2] = np.einsum("ij,ij->i", centred, centred, dtype=np.float64) * (1 - slack)
        return lifted

    def _search_l2(self, queries: Array, squares: Array, indices: Array) -> None:
        lifted = self._lift(queries)
        step = _REFERENCES * _QUERIES // len(queries)
        for first in range(0, len(self.reference), step):
            bounds = lifted @ self._columns[:, first : first + step]
            keep_nearest_l2(bounds, queries, self.reference, first, squares, indices)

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
