"""The training inputs that neighbour scorers compare with."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.scorers.base import Scorer, required
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.scaling import as_latent, unit_rows
from oodit.numerics.geometry.subspace import Whitening
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.builder import Value
from oodit.state import Stateful, fitted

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
        points = latent if self.whitening is None else self.whitening.apply(latent)
        points = points if self.origin is None else points - self.origin
        return as_latent(unit_rows(points) if self.cosine else points)

    def nearest(self, encoding: Encoding, k: int) -> tuple[Array, Array]:
        distances, indices = encoding.shared(
            self, lambda: self.neighbours.nearest(self.place(encoding.latent), self.depth)
        )
        return distances[:, :k], indices[:, :k]

    def place_graph(self, latent: Value) -> Value:
        points = latent if self.whitening is None else graphs.whiten(self.whitening, latent)
        points = points if self.origin is None else points - self.origin
        return graphs.as_latent(graphs.unit_rows(points) if self.cosine else points)

    def nearest_graph(self, encoding: GraphEncoding, k: int) -> tuple[Value, Value]:
        def search() -> tuple[Value, Value]:
            return graphs.nearest(self.neighbours, self.place_graph(encoding.latent), self.depth)

        distances, indices = encoding.latent.graph.shared(self, search)
        return distances.columns(0, k), indices.columns(0, k)

    def own_nearest(self, k: int) -> tuple[Array, Array]:
        """The same for each reference row, among the others."""
        distances, indices = self.neighbours.nearest(self.neighbours.reference, k + 1)
        skip = int(distances.shape[1] > 1)
        return distances[:, skip:], indices[:, skip:]


@dataclass(eq=False)
class NeighbourScorer(Scorer):
    stores_examples = True

    k: int = option(10, "neighbours", 1, 1000)
    metric: Metric = option("euclidean", "centred-cosine takes angles about the training mean")
    whiten: bool = option(False, "first centre, and whiten by the covariance within classes")
    max_reference: int = option(MAX_REFERENCE, "keep at most this many training inputs", 1)

    reference: Reference = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        def whitening() -> Whitening:
            return Whitening.fit(training.latent, labels, _LEAST_SHRINKAGE)

        def build() -> Reference:
            rows = self.kept_rows(len(training), labels, seed)
            shared = training.shared("whitening", whitening) if self.whiten else None
            centred = self.metric == "centred-cosine" and not self.whiten
            origin = training.latent.mean(axis=0, dtype=np.float64) if centred else None
            reference = Reference(shared, self.metric in ("cosine", "centred-cosine"), origin)
            points = reference.place(training.latent[rows])
            reference.neighbours = Neighbours(points, "l1" if self.metric == "manhattan" else "l2")
            reference.labels = None if labels is None else labels[rows].astype(np.int32)
            return reference

        self.reference = training.shared((self.metric, self.whiten, self.max_reference), build)
        self.reference.depth = max(self.reference.depth, self.k)

    def kept_rows(self, rows: int, labels: Array | None, seed: int) -> Array:
        """Which of that many training inputs form its reference."""
        return reference_rows(rows, labels, self.max_reference, seed)

    def nearest(self, encoding: Encoding) -> Array:
        """The place in the reference of each input's nearest neighbour."""
        return self.reference.nearest(encoding, 1)[1][:, 0]

    def nearest_classes(self, encoding: Encoding) -> Array:
        classes: Array = required(self.reference.labels)[self.nearest(encoding)]
        return classes

    def nearest_classes_graph(self, encoding: GraphEncoding) -> Value:
        nearest = self.reference.nearest_graph(encoding, 1)[1].last_column()
        return nearest.graph.op("Gather", self.reference.labels, nearest)
