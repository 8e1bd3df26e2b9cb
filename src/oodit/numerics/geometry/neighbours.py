"""Exact nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from oodit import runtime
from oodit.arrays import Array
from oodit.numerics.geometry.search_kernels import keep_nearest_l1, keep_nearest_l2
from oodit.state import Stateful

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
