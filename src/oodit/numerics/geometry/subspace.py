"""Principal directions, and whitening by a shrunk covariance."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Stateful
from oodit.numerics.wild_values import ordinary_rows

#: Directions are estimated from an even sample of at most this many rows.
_ROWS, _ROWS_IF_WIDE = 20_000, 3000
_BLOCK, _EXACT_RANK = 4096, 800


def _sample(rows: int, width: int) -> Array:
    most = _ROWS if width <= _ROWS_IF_WIDE else _ROWS_IF_WIDE
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def spectrum(centred: Array) -> tuple[Array, Array]:
    """The variances, falling, and the (width, rank) directions of all that have any."""
    rows, width = centred.shape
    gram = centred.T @ centred if rows >= width else centred @ centred.T
    variances, vectors = np.linalg.eigh(gram / rows)
    kept = np.flatnonzero(variances > max(variances[-1], 0) * 1e-13)[::-1]
    variances, vectors = variances[kept], vectors[:, kept]
    if rows < width:
        vectors = centred.T @ vectors / np.sqrt(variances * rows)
    # LAPACK builds differ in the signs that they choose.
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(kept))])
    return variances, vectors * signs


def _leading(centred: Array, count: int) -> tuple[Array, Array]:
    """At least the first `count` of `spectrum`. For a few of very many, by random projection."""
    if min(centred.shape) <= max(_EXACT_RANK, 4 * count):
        return spectrum(centred)
    from sklearn.utils.extmath import randomized_svd

    _, lengths, directions = randomized_svd(centred, count, n_iter=3, random_state=0)
    kept = lengths > lengths[0] * 1e-6
    return lengths[kept] ** 2 / len(centred), directions[kept].T


def class_means(values: Array, labels: Array) -> tuple[Array, Array]:
    """The mean of each class that occurs, and each row's place among them."""
    _, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    order, starts = np.argsort(places, kind="stable"), np.cumsum(counts) - counts
    return np.add.reduceat(values[order], starts, dtype=np.float64) / counts[:, None], places


@dataclass(eq=False)
class Subspace(Stateful):
    """Products are taken in float64, so that a row's result does not depend on its batch."""

    centre: Array
    #: (width, components)
    basis: Array

    @classmethod
    def fit(cls, values: Array, components: int | None, most: int = 32) -> "Subspace":
        """Without `components`: enough for 95% of the variance, but no more than `most` or half
        the rows, and always leaving a residual."""
        sample = values[_sample(*values.shape)]
        sample = sample[ordinary_rows(sample)].astype(np.float64)
        centre = sample.mean(axis=0)
        sample -= centre
        variances, directions = _leading(sample, components or most)
        if components is None:
            total = np.einsum("ij,ij->", sample, sample) / len(sample)
            enough = 1 + int(np.searchsorted(np.cumsum(variances), 0.95 * total))
            components = min(enough, most, len(sample) // 2, values.shape[1] - 1)
        basis = (
            directions[:, : max(components, 1)] if len(variances) else np.zeros((len(centre), 1))
        )
        return cls(centre, basis.astype(np.float32, order="C"))

    def split(self, values: Array) -> tuple[Array, Array]:
        """Each row's coordinates in the subspace, and its distance from it."""
        basis = self.basis.astype(np.float64)
        inside, outside = np.empty((len(values), basis.shape[1])), np.empty(len(values))
        for start in range(0, len(values), _BLOCK):
            rows = slice(start, start + _BLOCK)
            centred = values[rows] - self.centre
            inside[rows] = centred @ basis
            squares = np.einsum("ij,ij->i", centred, centred)
            # The basis is orthonormal only to float32, so less than this is no residual at all.
            outside[rows] = squares * (1 - 1e-6) - np.einsum("ij,ij->i", inside[rows], inside[rows])
        return inside, np.sqrt(np.maximum(outside, 0))


@dataclass(eq=False)
class Whitening(Stateful):
    """Makes the spread within classes a unit sphere.

    With fewer rows than columns the covariance is `rest` times the identity outside a few
    directions, so no width x width matrix is ever built.
    """

    centre: Array
    #: (width, rank), and the factor applied along each.
    directions: Array
    factors: Array
    #: The factor for all other directions.
    rest: float

    @classmethod
    def fit(cls, values: Array, labels: Array | None, least_shrinkage: float = 0.0) -> "Whitening":
        """Shrinks towards a sphere as Ledoit and Wolf (2004) prescribe."""
        chosen = _sample(*values.shape)
        chosen = chosen[ordinary_rows(values[chosen])]
        sample = values[chosen].astype(np.float64)
        rows, width = sample.shape
        centre = sample.mean(axis=0)
        residuals = sample - centre
        # Classes of one or two rows would show no spread to speak of.
        if labels is not None and rows >= 2 * len(np.unique(labels[chosen])):
            means, places = class_means(sample, labels[chosen])
            within = sample - means[places]
            residuals = (
                within if np.abs(within).max() > 1e-9 * np.abs(residuals).max() else residuals
            )
        variances, directions = spectrum(residuals)
        if not len(variances):
            return cls(centre, np.zeros((width, 0), np.float32), np.zeros(0), 1.0)
        sphere, squares = variances.sum() / width, np.sum(variances**2)
        noise = (np.mean(np.einsum("ij,ij->i", residuals, residuals) ** 2) - squares) / rows
        distance = squares - width * sphere**2
        shrinkage = np.clip(noise / distance if distance > 0 else 1, max(least_shrinkage, 1e-6), 1)
        factors = ((1 - shrinkage) * variances + shrinkage * sphere) ** -0.5
        return cls(
            centre, directions.astype(np.float32, order="C"), factors, (shrinkage * sphere) ** -0.5
        )

    def apply(self, values: Array) -> Array:
        directions = self.directions.astype(np.float64)
        centred = values - self.centre
        along = centred @ directions
        if directions.shape[1] == directions.shape[0]:
            whitened: Array = along * self.factors
            return whitened
        return np.asarray(centred * self.rest + (along * (self.factors - self.rest)) @ directions.T)

    @property
    def log_determinant(self) -> float:
        """Of the map, which is minus half that of the covariance."""
        others = len(self.centre) - len(self.factors)
        return float(np.log(self.factors).sum() + others * np.log(self.rest))

    def pull_back(self, vectors: Array) -> Array:
        """Columns `v` in the whitened space as columns `u`, with `x @ u` equal to `apply(x) @ v`
        up to a constant."""
        if self.directions.shape[1] == self.directions.shape[0]:
            pulled: Array = (self.directions * self.factors) @ vectors
            return pulled
        return self.apply(vectors.T + self.centre).T
