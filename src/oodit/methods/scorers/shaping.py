"""Scorers that reshape a classifier's last features before they take the energy."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Encoding, fitted
from oodit.methods.part import option
from oodit.methods.scorers.head import HeadScorer
from oodit.numerics.formulas import log_sum_exp

#: Features that can be negative may sum to nearly 0, and the exponential of a ratio would overflow.
_LARGEST_EXPONENT = 30.0


@dataclass(eq=False)
class ShapingScorer(HeadScorer):
    """The free energy of the logits that the head gives for reshaped features."""

    def shaped(self, features: Array) -> Array:
        raise NotImplementedError

    def score(self, encoding: Encoding) -> Array:
        return -log_sum_exp(self.head.logits(self.shaped(self.head.features(encoding.latent))))


@dataclass(eq=False)
class SharpeningScorer(ShapingScorer):
    """For those that scale by exp(the sum of all features / the sum of the largest)."""

    percentile: float = option(0.65, "the share of features that do not count as large", 0, 0.999)

    @property
    def large(self) -> int:
        width = len(self.head.weights)
        return max(1, width - round(width * self.percentile))

    def shaped(self, features: Array) -> Array:
        largest = -np.sort(-features, axis=1)[:, : self.large]
        ratio = features.sum(axis=1) / np.maximum(largest.sum(axis=1), 1e-30)
        scaled: Array = (
            features * np.exp(ratio.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT))[:, None]
        )
        return scaled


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
        ranks = np.argsort(np.argsort(-features, axis=1, kind="stable"), axis=1)
        return np.where(ranks < self.large, super().shaped(features), 0.0)


@dataclass(eq=False)
class Scale(SharpeningScorer):
    """The energy after scaling up features of which few dominate.

    Every feature is multiplied by exp(sum of all / sum of the largest), and none is pruned (Xu et
    al. 2024).
    """

    name = "scale"
