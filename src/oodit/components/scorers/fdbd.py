from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from oodit.arrays import Array
from oodit.components.scorers.head import HeadScorer
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.graphs.builder import Value
from oodit.state import fitted


@dataclass(eq=False)
class Fdbd(HeadScorer):
    """How near the decision boundaries lie, relative to the distance from the training mean.

    Minus the mean over the other classes c of (logit of the winner - logit of c) / |w of the
    winner - w of c|, divided by |h - mean h| (Liu and Qin 2024).
    """

    name = "fdbd"
    symptom = "close to the classifier's decision boundaries"

    centre: Array = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        super().fit(training, labels, seed)
        self.centre = self.head.features(training.latent).mean(axis=0)

    @cached_property
    def _slopes(self) -> Array:
        """(winners, classes): from a gap between logits to its share of the mean distance."""
        gaps = cdist(self.head.weights.T, self.head.weights.T) * (len(self.head.bias) - 1)
        slopes: Array = np.divide(1, gaps, out=np.zeros_like(gaps), where=gaps > 0)
        return slopes

    def score(self, encoding: Encoding) -> Array:
        features = self.head.features(encoding.latent)
        logits = self.head.logits(features)
        margins = (logits.max(axis=1, keepdims=True) - logits) * self._slopes[logits.argmax(axis=1)]
        spread = np.maximum(np.linalg.norm(features - self.centre, axis=1), 1e-8)
        score: Array = -margins.sum(axis=1) / spread
        return score

    def score_graph(self, encoding: GraphEncoding) -> Value:
        features = self.head.features_graph(encoding.latent)
        logits = self.head.logits_graph(features)
        slopes = logits.graph.op("Gather", self._slopes, logits.op("ArgMax", axis=1, keepdims=0))
        margins = (logits - logits.reduce("Max", keep=True)) * slopes
        spread = (features - self.centre).reduce("SumSquare").op("Sqrt").clip(1e-8)
        return margins.reduce("Sum") / spread
