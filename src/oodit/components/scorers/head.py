"""What the scorers that use a classifier's last layer have in common."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.scorers.logits import LogitScorer
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.errors import InputError
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.builder import Value
from oodit.numerics.linear_head import LinearHead
from oodit.state import fitted

#: Features that can be negative may sum to nearly 0, and the exponential of a ratio would overflow.
_LARGEST_EXPONENT = 30.0


@dataclass(eq=False)
class HeadScorer(LogitScorer):
    exportable = True

    head: LinearHead = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        if training.head is None:
            raise InputError(
                f"{self.name} needs the input of the network's last linear layer as its latent. "
                "Pass the network as network=, or name that layer in TorchModule."
            )
        self.head = training.head


@dataclass(eq=False)
class ShapingScorer(HeadScorer):
    """The free energy of the logits that the head gives for reshaped features."""

    def shaped(self, features: Array) -> Array:
        raise NotImplementedError

    def shaped_graph(self, features: Value) -> Value:
        raise NotImplementedError

    def score(self, encoding: Encoding) -> Array:
        logits = self.head.logits(self.shaped(self.head.features(encoding.latent)))
        energy: Array = -logsumexp(logits, axis=1)
        return energy

    def score_graph(self, encoding: GraphEncoding) -> Value:
        shaped = self.shaped_graph(self.head.features_graph(encoding.latent))
        return 0.0 - graphs.log_sum_exp(self.head.logits_graph(shaped))


@dataclass(eq=False)
class SharpeningScorer(ShapingScorer):
    """For those that scale by exp(the sum of all features / the sum of the largest)."""

    percentile: float = option(0.65, "the share of features that do not count as large", 0, 0.999)

    @property
    def large(self) -> int:
        width = len(self.head.weights)
        return max(1, width - round(width * self.percentile))

    def largest(self, features: Array) -> tuple[Array, Array, Array]:
        """Their values, their places, and the factor to scale by."""
        places = np.argsort(-features, axis=1, kind="stable")[:, : self.large]
        values = np.take_along_axis(features, places, axis=1)
        ratio = features.sum(axis=1) / np.maximum(values.sum(axis=1), 1e-30)
        return values, places, np.exp(ratio.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT))[:, None]

    def largest_graph(self, features: Value) -> tuple[Value, Value, Value]:
        values, places = features.graph.several(2, "TopK", features, [self.large])
        ratio = features.reduce("Sum", keep=True) / values.reduce("Sum", keep=True).clip(1e-30)
        return values, places, ratio.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT).op("Exp")
