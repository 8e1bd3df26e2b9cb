from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.scorers.head import ShapingScorer
from oodit.data.encoding import Encoding
from oodit.numerics.graphs.builder import Value
from oodit.state import fitted


@dataclass(eq=False)
class React(ShapingScorer):
    """The energy after clipping unusually large features.

    -log sum exp(W min(h, c) + b), where c is a percentile of all the training features (Sun, Guo
    and Li 2021).
    """

    name = "react"

    percentile: float = option(0.9, "the share of training features that are not clipped", 0, 1)

    ceiling: float = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        super().fit(training, labels, seed)
        self.ceiling = float(np.quantile(self.head.features(training.latent), self.percentile))

    def shaped(self, features: Array) -> Array:
        return np.minimum(features, self.ceiling)

    def shaped_graph(self, features: Value) -> Value:
        return features.op("Min", self.ceiling)
