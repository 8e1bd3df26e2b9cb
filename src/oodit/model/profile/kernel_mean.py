"""Where inputs lie in a latent as a whole, in a size that does not grow with their number.

It is their mean under random Fourier features (Rahimi and Recht 2007). The distance between two
such means is the maximum mean discrepancy under a Gaussian kernel (Gretton et al. 2012).
"""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Batch, Encoding, Features, Stateful
from oodit.model.profile.variation import Order, Variation

_FREQUENCIES, _WIDEST = 128, 512


@dataclass(eq=False)
class Latent(Stateful):
    """Where to read one."""

    #: The spec of its representation. None stands for the input itself.
    key: str | None = None
    #: The field that it is of, if any.
    column: str | None = None
    #: For the input itself, where its kind needs them.
    features: Features | None = None

    def read(self, batch: Batch, encodings: dict[str, Encoding]) -> Array:
        if self.key is not None:
            return encodings[self.key].latent
        if self.features is not None:
            return self.features.apply(batch.values)
        return batch.of_field(self.column).flat


@dataclass(eq=False)
class KernelMean(Stateful):
    latent: Latent
    centre: Array
    #: A wide latent is first summed, with these signs, onto fewer axes.
    signs: Array
    frequencies: Array
    #: Of the known inputs' features: their mean, and the eigenvalues of their covariance, falling.
    mean: Array
    eigenvalues: Array
    count: float
    variation: Variation | None = None

    @classmethod
    def fit(cls, where: Latent, latent: Array, order: Order | None, seed: int) -> "KernelMean":
        random, width = np.random.default_rng(seed), latent.shape[1]
        some = latent[random.integers(len(latent), size=(2, 200))].astype(np.float64)
        distances = np.linalg.norm(some[0] - some[1], axis=1)
        bandwidth = np.median(distances[distances > 0]) if distances.any() else 1.0
        signs = (random.choice([-1, 1], width) / bandwidth).astype(np.float32)
        frequencies = random.normal(size=(min(width, _WIDEST), _FREQUENCIES)).astype(np.float32)
        centre, empty = np.median(some[0], axis=0), np.zeros(0)
        found = cls(where, centre, signs, frequencies, empty, empty, len(latent))
        features = found.features(latent)
        found.mean = features.mean(axis=0, dtype=np.float64)
        features -= found.mean
        covariance = (features.T @ features).astype(np.float64) / max(len(features) - 1, 1)
        found.eigenvalues = np.linalg.eigvalsh(covariance)[::-1].clip(0)
        found.variation = Variation.fit(features, order)
        return found

    def features(self, latent: Array) -> Array:
        """Each row has length 1."""
        points = np.zeros((len(latent), len(self.frequencies)), np.float32)
        for start in range(0, latent.shape[1], _WIDEST):
            axes = slice(start, start + _WIDEST)
            block = ((latent[:, axes] - self.centre[axes]) * self.signs[axes]).clip(-1e6, 1e6)
            points[:, : block.shape[1]] += block
        angles = points @ self.frequencies
        features: Array = np.hstack([np.cos(angles), np.sin(angles)]) / _FREQUENCIES**0.5
        return features
