"""Classes by a linear head: that of the user's network, or one that is fitted to an embedding."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from oodit.core import Array, LinearHead, Stateful
from oodit.numerics.geometry.scaling import unit_rows
from oodit.numerics.geometry.subspace import Whitening
from oodit.numerics.uncertainty.measures import ClassPrediction, entropy

_BLOCK_LOGITS = 500_000
#: The bias of a class number that does not occur.
_NEVER = -1e4


def fit_logistic(features: Array, labels: Array, penalty: float) -> LinearHead:
    """Minimises the summed cross-entropy plus penalty |W|^2 / 2."""
    from scipy.optimize import minimize

    present, targets = np.unique(labels, return_inverse=True)
    points = np.column_stack([features, np.ones(len(features))]).astype(np.float32)
    shape = (points.shape[1], len(present))
    step = max(1, _BLOCK_LOGITS // len(present))

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(shape).astype(np.float32)
        gradient = penalty * flat.reshape(shape)
        gradient[-1] = 0  # the bias is free
        loss = float(np.square(gradient).sum() / penalty / 2)
        for start in range(0, len(points), step):
            block, wanted = points[start : start + step], targets[start : start + step]
            logits = block @ weights
            logits -= logits.max(axis=1, keepdims=True)
            right = (np.arange(len(block)), wanted)
            loss -= logits[right].sum(dtype=np.float64)
            errors = np.exp(np.maximum(logits, -60, out=logits), out=logits)
            sums = errors.sum(axis=1, keepdims=True)
            loss += np.log(sums).sum(dtype=np.float64)
            errors /= sums
            errors[right] -= 1
            gradient += block.T @ errors
        return loss, gradient.ravel()

    options = {"maxiter": 100, "ftol": 1e-4}
    found = minimize(
        loss_and_gradient, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    every = np.zeros((shape[0], present[-1] + 1), np.float32)
    every[-1] = _NEVER
    every[:, present] = found.x.reshape(shape)
    return LinearHead(every[:-1].copy(), every[-1].copy())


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
