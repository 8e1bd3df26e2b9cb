"""Classes by a linear head: that of the user's network, or one that is fitted to an embedding."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from oodit.arrays import Array
from oodit.numerics.geometry.scaling import unit_rows
from oodit.numerics.geometry.subspace import Whitening
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.builder import Value
from oodit.numerics.linear_head import LinearHead
from oodit.numerics.logistic import fit_logistic
from oodit.numerics.uncertainty.measures import ClassPrediction, entropy
from oodit.state import Stateful

#: Past this many classes a fit takes minutes.
MOST_CLASSES = 1000
USUAL_PENALTY = 0.05
_DRAWS = 4


@dataclass(eq=False)
class LinearClassifier(Stateful):
    """The probabilities are the head's. The uncertainties come from variants of it.

    A class's weights are known about as well as its mean, so its logit has the variance
    |x|^2 / n, for a whitened input x and a class of n inputs.
    """

    head: LinearHead
    #: If there is one, the head reads the direction of the latent from here.
    origin: Array | None
    whitening: Whitening
    #: (variants, classes): standard normal draws, each divided by the root of its class's size.
    noise: Array

    @classmethod
    def around(
        cls, head: LinearHead, latent: Array, labels: Array, seed: int, origin: Array | None = None
    ) -> "LinearClassifier":
        classes = len(head.bias)
        sizes = np.bincount(labels, minlength=classes)[:classes].clip(1)
        draws = np.random.default_rng(seed).normal(size=(_DRAWS, classes)) / np.sqrt(sizes)
        return cls(head, origin, Whitening.fit(latent, None, 0.1), np.concatenate([draws, -draws]))

    @classmethod
    def fit(
        cls, latent: Array, labels: Array, seed: int, penalty: float = USUAL_PENALTY
    ) -> "LinearClassifier":
        origin = latent.mean(axis=0, dtype=np.float64)
        head = fit_logistic(unit_rows(latent - origin), labels, penalty)
        return cls.around(head, latent, labels, seed, origin)

    def logits(self, latent: Array) -> Array:
        features = self.head.features(latent)
        return self.head.logits(
            features if self.origin is None else unit_rows(features - self.origin)
        )

    def logits_graph(self, latent: Value) -> Value:
        features = self.head.features_graph(latent)
        if self.origin is not None:
            features = graphs.unit_rows(features - self.origin)
        return self.head.logits_graph(features)

    def predict_classes(self, latent: Array) -> ClassPrediction:
        logits = self.logits(latent)
        length = np.linalg.norm(self.whitening.apply(latent), axis=1, keepdims=True)
        mean, entropies = np.zeros_like(logits), np.zeros(len(logits))
        for draw in self.noise:
            variant = softmax(logits + length * draw, axis=1)
            mean += variant / len(self.noise)
            entropies += entropy(variant) / len(self.noise)
        epistemic = np.maximum(entropy(mean) - entropies, 0)
        return ClassPrediction(softmax(logits, axis=1), entropies, epistemic)
