"""Scorers that use the weights of a classifier's last layer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from oodit.core import Array, Encoding, LinearHead, fitted
from oodit.errors import InputError
from oodit.methods.part import option
from oodit.methods.scorers.logits import LogitScorer
from oodit.methods.scorers.neighbours import MAX_REFERENCE, reference_rows
from oodit.numerics.formulas import as_latent, log_sum_exp, looked_up, nearest
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.scaling import unit_rows


@dataclass(eq=False)
class HeadScorer(LogitScorer):
    head: LinearHead = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        if training.head is None:
            raise InputError(
                f"{self.name} needs the input of the network's last linear layer as its latent. "
                "Pass the network as network=, or name that layer in TorchModule."
            )
        self.head = training.head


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
    def slopes(self) -> Array:
        """(winners, classes): from a gap between logits to its share of the mean distance."""
        gaps = cdist(self.head.weights.T, self.head.weights.T) * (len(self.head.bias) - 1)
        slopes: Array = np.divide(1, gaps, out=np.zeros_like(gaps), where=gaps > 0)
        return slopes

    def score(self, encoding: Encoding) -> Array:
        features = self.head.features(encoding.latent)
        logits = self.head.logits(features)
        slopes = looked_up(logits.argmax(axis=1), self.slopes)
        margins = (logits.max(axis=1, keepdims=True) - logits) * slopes
        spread = np.maximum(np.linalg.norm(features - self.centre, axis=1), 1e-8)
        score: Array = -margins.sum(axis=1) / spread
        return score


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
        return unit_rows(features), log_sum_exp(self.head.logits(features))

    def score(self, encoding: Encoding) -> Array:
        directions, confidence = self._directions_and_confidence(encoding)
        distances = nearest(as_latent(np.pad(directions, [(0, 0), (0, 1)])), self.bank, self.k)[0]
        both = np.square(directions).sum(axis=1) + self.length**2
        score: Array = confidence * (np.square(distances).mean(axis=1) - both) / 2
        return score
