"""Scorers that reshape a classifier's last features before they take the energy."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from oodit.core import Array, Encoding, fitted
from oodit.methods.part import option
from oodit.methods.scorers.head import HeadScorer

#: Features that can be negative may sum to nearly 0, and the exponential of a ratio would overflow.
LARGEST_EXPONENT = 30.0


@dataclass(eq=False)
class ShapingScorer(HeadScorer):
    """The free energy of the logits that the head gives for reshaped features."""

    def shaped(self, features: Array) -> Array:
        raise NotImplementedError

    def score(self, encoding: Encoding) -> Array:
        logits = self.head.logits(self.shaped(self.head.features(encoding.latent)))
        energy: Array = -logsumexp(logits, axis=1)
        return energy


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
        return values, places, np.exp(ratio.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))[:, None]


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


@dataclass(eq=False)
class Ash(SharpeningScorer):
    """The energy after pruning the small features and scaling up the rest.

    ASH-S: the largest features are multiplied by exp(sum of all / sum of those), and the others
    become 0 (Djurisic et al. 2023).
    """

    name = "ash"

    def shaped(self, features: Array) -> Array:
        values, places, factor = self.largest(features)
        pruned = np.zeros_like(features)
        np.put_along_axis(pruned, places, values * factor, axis=1)
        return pruned


@dataclass(eq=False)
class Scale(SharpeningScorer):
    """The energy after scaling up features of which few dominate.

    Every feature is multiplied by exp(sum of all / sum of the largest), and none is pruned (Xu et
    al. 2024).
    """

    name = "scale"

    def shaped(self, features: Array) -> Array:
        scaled: Array = features * self.largest(features)[2]
        return scaled
