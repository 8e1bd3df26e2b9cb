"""Nearest neighbours among a fixed number of candidates, however large the reference is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oodit.core import Array, fitted, runtime
from oodit.numerics.compiled import for_kernel
from oodit.numerics.geometry.neighbours import Neighbours

CANDIDATES = 512
#: A region has about this many rows of its own. Its other candidates lie around it.
_OWN_ROWS = 192
#: Up to this many rows, regions would save little.
_FEW_ROWS = 4096
#: Further repeats of one row come last, or they would crowd out the rows around it.
_MOST_REPEATS = 32
#: With so many queries for each region, it pays to sort them and multiply matrices.
_WORTH_A_PRODUCT = 4
_ROUNDS, _QUERIES = 3, 512


@dataclass(eq=False)
class RegionalNeighbours(Neighbours):
    """k-means cuts the space into regions, and a query meets only the candidates of its own.

    They are the rows that lie least far outside that region. So a neighbour that is missed has
    another, a little farther off, in its place, and no query depends on its batch.
    """

    centres: Neighbours = fitted()
    #: (regions, candidates): places in the reference.
    candidates: Array = fitted()

    @staticmethod
    def fit(reference: Array, seed: int) -> Neighbours:
        """An exact search, if the reference is small."""
        if len(reference) <= _FEW_ROWS:
            return Neighbours(reference)
        is_surplus = _are_surplus(reference)
        centres = _k_means(reference[~is_surplus], seed)
        found = RegionalNeighbours(reference)
        found.centres = Neighbours(centres)
        to_own, wide = found.centres.nearest(reference, 1)[0][:, 0], reference.astype(np.float64)
        squares = np.einsum("ij,ij->i", wide, wide)

        def around(centre: Array) -> Array:
            away = np.sqrt(np.maximum(squares - 2 * (wide @ centre) + centre @ centre, 0))
            # Not quite all of it, so that a region's own rows come in order too.
            outside = np.where(is_surplus, np.inf, away - 0.99 * to_own)
            nearest = np.argpartition(outside, CANDIDATES)[:CANDIDATES]
            return nearest[np.argsort(outside[nearest], kind="stable")]

        found.candidates = np.array([around(c) for c in centres.astype(np.float64)], np.int32)
        return found

    def after_load(self) -> None:
        """The kernel trusts every index, so a damaged file must stop here."""
        super().after_load()
        places, centres = self.candidates, self.centres.reference
        sound = (
            places.dtype == np.int32
            and places.shape == (len(centres), CANDIDATES)
            and centres.shape[1] == self.reference.shape[1]
            and np.all((places >= 0) & (places < len(self.reference)))
        )
        if not sound:
            raise ValueError("a region points outside its reference")

    @cached_property
    def _rows(self) -> Array:
        return np.ascontiguousarray(self._columns.T)

    def nearest(self, queries: Array, k: int) -> tuple[Array, Array]:
        queries, k = for_kernel(queries, np.float32), min(k, CANDIDATES)
        regions = self.centres.nearest(queries, 1)[1].ravel()
        if len(queries) < _WORTH_A_PRODUCT * len(self.candidates):
            return self._among(queries, self.candidates, regions, k)
        order = np.argsort(regions.astype(np.uint16), kind="stable")  # by radix; it only groups
        regions, queries = regions[order], queries.take(order, axis=0)
        lifted, shape = self._lift(queries), (len(queries), k)
        squares, indices = np.full(shape, np.inf), np.zeros(shape, np.int64)

        def search(rows: slice) -> None:
            near = self._rows.take(self.candidates[regions[rows.start]], axis=0)
            points = queries[rows], self.reference, self.candidates, regions[rows]
            self._merge(lifted[rows] @ near.T, lifted[rows], points, (squares[rows], indices[rows]))

        is_first = np.append(True, regions[1:] != regions[:-1])
        is_first[::_QUERIES] = True
        starts = np.flatnonzero(is_first).tolist()
        runtime.products_in_threads(search, list(map(slice, starts, [*starts[1:], None])))
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return np.sqrt(squares.take(back, axis=0)), indices.take(back, axis=0)


def _are_surplus(rows: Array) -> Array:
    whole = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
    order = np.argsort(whole, kind="stable")
    is_surplus = np.zeros(len(rows), bool)
    is_surplus[order[_MOST_REPEATS:]] = (
        whole[order[_MOST_REPEATS:]] == whole[order[:-_MOST_REPEATS]]
    )
    return is_surplus


def _k_means(rows: Array, seed: int) -> Array:
    """From random rows, so that the regions are smaller where the rows are denser."""
    from scipy.sparse import csr_array

    count = len(rows)
    centres: Array = rows[np.random.default_rng(seed).choice(count, -(-count // _OWN_ROWS), False)]
    for _ in range(_ROUNDS):
        owners = np.unique(Neighbours(centres).nearest(rows, 1)[1][:, 0], return_inverse=True)[1]
        members = csr_array((np.ones(count), (owners, np.arange(count))))
        centres = (members @ rows / members.sum(axis=1)[:, None]).astype(np.float32)
    return centres
