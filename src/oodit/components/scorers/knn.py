from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.scorers.reference import NeighbourScorer
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.graphs.builder import Value
from oodit.numerics.wild_values import tame_mean
from oodit.state import fitted

_TIE_MARGIN, _LEAST_WEIGHT = 0.01, 1e-3


@dataclass(eq=False)
class Knn(NeighbourScorer):
    """The distance to the k-th nearest training input.

    Exact search. With `metric=cosine` it is the score of Sun et al. (2022).
    """

    name = "knn"
    exportable = True
    symptom = "far from every known input"

    k: int = option(5, "neighbours", 1, 1000)
    average: bool = option(False, "use the mean distance to all k neighbours")

    def score(self, encoding: Encoding) -> Array:
        distances = self.reference.nearest(encoding, self.k)[0]
        return distances.mean(axis=1) if self.average else distances[:, -1]

    def score_graph(self, encoding: GraphEncoding) -> Value:
        distances = self.reference.nearest_graph(encoding, self.k)[0]
        return distances.reduce("Mean") if self.average else distances.last_column()


@dataclass(eq=False)
class LocalKnn(NeighbourScorer):
    """The distance to the nearest training inputs, relative to how far apart those lie.

    d(x) / (mean of d over its neighbours + half the overall mean of d), with d the mean distance
    to k neighbours. A simplified local outlier factor (Breunig et al. 2000); the second term stops
    a clump of near-copies from making all around it look strange.
    """

    name = "local-knn"
    exportable = True
    symptom = "farther from its nearest known inputs than they are from each other"

    spacing: Array = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        super().fit(training, labels, seed)
        self.reference.depth = max(self.reference.depth, self.k + 1)
        own = self.reference.own_nearest(self.k)[0].mean(axis=1)
        self.spacing = (own + (0.5 * tame_mean(own) or 1.0)).astype(np.float32)

    def score(self, encoding: Encoding) -> Array:
        distances, indices = self.reference.nearest(encoding, self.k + 1)
        near, beyond = distances[:, : self.k], distances[:, -1:]
        # A neighbour that ties with the first one left out is in by rounding alone. It fades, so
        # that the score does not jump with the hardware.
        weights = np.clip((beyond - near) / (_TIE_MARGIN * beyond + 1e-30), _LEAST_WEIGHT, 1)
        around = np.average(self.spacing[indices[:, : self.k]], axis=1, weights=weights)
        ratio: Array = near.mean(axis=1) / around
        return ratio

    def score_graph(self, encoding: GraphEncoding) -> Value:
        distances, indices = self.reference.nearest_graph(encoding, self.k + 1)
        near, beyond = distances.columns(0, self.k), distances.last_column().widened()
        weights = ((beyond - near) / (beyond * _TIE_MARGIN + 1e-30)).clip(_LEAST_WEIGHT, 1)
        spacing = near.graph.double(self.spacing).op("Gather", indices.columns(0, self.k))
        return near.reduce("Mean") * weights.reduce("Sum") / (spacing * weights).reduce("Sum")
