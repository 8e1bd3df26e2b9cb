"""Scorers that compare an input with the nearest training inputs."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from oodit.core import Array, Encoding, Stateful, fitted
from oodit.methods.part import option
from oodit.methods.scorers.base import Scorer
from oodit.numerics.formulas import as_latent, looked_up, nearest, whitened
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.regions import RegionalNeighbours
from oodit.numerics.geometry.scaling import unit_rows
from oodit.numerics.geometry.subspace import Whitening
from oodit.numerics.wild_values import tame_mean

Metric = Literal["euclidean", "manhattan", "cosine", "centred-cosine"]
MAX_REFERENCE = 20_000
#: Whitening stretches no direction by more than about three times the average.
_LEAST_SHRINKAGE = 0.1


def reference_rows(rows: int, labels: Array | None, most: int, seed: int) -> Array:
    """All the rows, or a random `most` of them. Up to half are shared equally between the classes
    first, so that a rare class is not thinned out."""
    if rows <= most:
        return np.arange(rows)
    order = np.random.default_rng(seed).permutation(rows)
    if labels is not None:
        shuffled, counts = labels[order], np.bincount(labels)
        rank = np.empty(rows, np.int64)
        rank[np.argsort(shuffled, kind="stable")] = np.arange(rows) - np.repeat(
            np.cumsum(counts) - counts, counts
        )
        order = order[np.argsort(rank >= most / 2 / np.count_nonzero(counts), kind="stable")]
    return np.sort(order[:most])


@dataclass(eq=False)
class Reference(Stateful):
    whitening: Whitening | None
    #: Whether points become unit vectors, and about which origin if not 0.
    cosine: bool
    origin: Array | None
    #: The most neighbours that any of its scorers asks for. One search serves them all.
    depth: int = 1
    neighbours: Neighbours = fitted()
    labels: Array | None = fitted()

    def place(self, latent: Array) -> Array:
        points = latent if self.whitening is None else whitened(latent, self.whitening)
        points = points if self.origin is None else points - self.origin
        return as_latent(unit_rows(points) if self.cosine else points)

    def nearest(self, encoding: Encoding, k: int) -> tuple[Array, Array]:
        distances, indices = encoding.shared(
            self, lambda: nearest(self.place(encoding.latent), self.neighbours, self.depth)
        )
        return distances[:, :k], indices[:, :k]

    def own_distances(self, k: int) -> Array:
        """From each reference row to its nearest among the others."""
        distances = self.neighbours.nearest(self.neighbours.reference, k + 1)[0]
        return distances[:, int(distances.shape[1] > 1) :]


@dataclass(eq=False)
class NeighbourScorer(Scorer):
    stores_examples = True

    k: int = option(10, "neighbours", 1, 1000)
    metric: Metric = option("euclidean", "centred-cosine takes angles about the training mean")
    whiten: bool = option(False, "first centre, and whiten by the covariance within classes")
    max_reference: int = option(MAX_REFERENCE, "keep at most this many training inputs", 1)
    exact: bool = option(True, "false: search a large reference only near the input")

    reference: Reference = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        def whitening() -> Whitening:
            return Whitening.fit(training.latent, labels, _LEAST_SHRINKAGE)

        def build() -> Reference:
            rows = reference_rows(len(training), labels, self.max_reference, seed)
            shared = training.shared("whitening", whitening) if self.whiten else None
            centred = self.metric == "centred-cosine" and not self.whiten
            origin = training.latent.mean(axis=0, dtype=np.float64) if centred else None
            reference = Reference(shared, self.metric in ("cosine", "centred-cosine"), origin)
            points = reference.place(training.latent[rows])
            if self.metric == "manhattan":
                reference.neighbours = Neighbours(points, "l1")
            else:
                regions = not self.exact and RegionalNeighbours.fit(points, seed)
                reference.neighbours = regions or Neighbours(points)
            reference.labels = None if labels is None else labels[rows].astype(np.int32)
            return reference

        settings = self.metric, self.whiten, self.max_reference, self.exact
        self.reference = training.shared(settings, build)
        self.reference.depth = max(self.reference.depth, self.k)


_TIE_MARGIN, _LEAST_WEIGHT = 0.01, 1e-3


@dataclass(eq=False)
class Knn(NeighbourScorer):
    """The distance to the k-th nearest training input.

    Exact search. With `metric=cosine` it is the score of Sun et al. (2022).
    """

    name = "knn"
    symptom = "far from every known input"

    k: int = option(5, "neighbours", 1, 1000)
    average: bool = option(False, "use the mean distance to all k neighbours")

    def score(self, encoding: Encoding) -> Array:
        distances = self.reference.nearest(encoding, self.k)[0]
        return distances.mean(axis=1) if self.average else distances[:, -1]


@dataclass(eq=False)
class LocalKnn(NeighbourScorer):
    """The distance to the nearest training inputs, relative to how far apart those lie.

    d(x) / (mean of d over its neighbours + half the overall mean of d), with d the mean distance
    to k neighbours. A simplified local outlier factor (Breunig et al. 2000); the second term stops
    a clump of near-copies from making all around it look strange.
    """

    name = "local-knn"
    symptom = "farther from its nearest known inputs than they are from each other"

    spacing: Array = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        super().fit(training, labels, seed)
        self.reference.depth = max(self.reference.depth, self.k + 1)
        own = self.reference.own_distances(self.k).mean(axis=1)
        self.spacing = (own + (0.5 * tame_mean(own) or 1.0)).astype(np.float32)

    def score(self, encoding: Encoding) -> Array:
        distances, indices = self.reference.nearest(encoding, self.k + 1)
        near, beyond = distances[:, : self.k], distances[:, -1:]
        # A neighbour that ties with the first one left out is in by rounding alone. It fades, so
        # that the score does not jump with the hardware.
        weights = ((beyond - near) / (_TIE_MARGIN * beyond + 1e-30)).clip(_LEAST_WEIGHT, 1)
        around = (looked_up(indices[:, : self.k], self.spacing) * weights).sum(axis=1)
        ratio: Array = near.mean(axis=1) / (around / weights.sum(axis=1))
        return ratio
