from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.scorers.head import HeadScorer
from oodit.components.scorers.reference import MAX_REFERENCE, reference_rows
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.scaling import as_latent, unit_rows
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.builder import Value
from oodit.state import fitted


@dataclass(eq=False)
class NnGuide(HeadScorer):
    """The classifier's confidence, times the similarity to confident training inputs.

    -e(x) mean of the k largest e(t) cos(x, t) over training inputs t, where e is log sum exp of
    the logits (Park, Jung and Teoh 2023).
    """

    name = "nnguide"
    stores_examples = True

    k: int = option(10, "neighbours", 1, 1000)
    max_reference: int = option(MAX_REFERENCE, "keep at most this many training inputs", 1)

    #: Each has one more coordinate that gives all the same length, so that the nearest have the
    #: largest inner product.
    bank: Neighbours = fitted()
    length: float = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        super().fit(training, labels, seed)
        rows = reference_rows(len(training), labels, self.max_reference, seed)
        directions, confidence = self._directions_and_confidence(training.take(rows))
        scaled = directions * confidence[:, None]
        squares = np.square(scaled).sum(axis=1)
        self.length = float(np.sqrt(squares.max()))
        self.bank = Neighbours(
            as_latent(np.column_stack([scaled, np.sqrt(squares.max() - squares)]))
        )

    def _directions_and_confidence(self, encoding: Encoding) -> tuple[Array, Array]:
        features = self.head.features(encoding.latent)
        return unit_rows(features), logsumexp(self.head.logits(features), axis=1)

    def score(self, encoding: Encoding) -> Array:
        directions, confidence = self._directions_and_confidence(encoding)
        distances = self.bank.nearest(as_latent(np.pad(directions, [(0, 0), (0, 1)])), self.k)[0]
        both = np.square(directions).sum(axis=1) + self.length**2
        score: Array = confidence * (np.square(distances).mean(axis=1) - both) / 2
        return score

    def score_graph(self, encoding: GraphEncoding) -> Value:
        features = self.head.features_graph(encoding.latent)
        directions = graphs.unit_rows(features)
        confidence = graphs.log_sum_exp(self.head.logits_graph(features))
        distances = graphs.nearest(self.bank, directions.op("Pad", [0, 0, 0, 1]), self.k)[0]
        both = directions.reduce("SumSquare") + self.length**2
        return confidence * ((distances * distances).reduce("Mean") - both) / 2.0
