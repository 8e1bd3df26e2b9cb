"""The simulated data of section 3.1, with its exact density."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from oodit.core import Array

CLASSES, WIDTH, RANK = 3, 100, 5


@dataclass(frozen=True)
class Mixture:
    """Equally likely classes N(mean, A A' + noise^2 I), with `factors` holding each A."""

    means: Array
    factors: Array
    noises: Array

    @classmethod
    def draw(
        cls, random: np.random.Generator, mean_scale: float, noise: float, spread_ratio: float
    ) -> "Mixture":
        """Each class is `spread_ratio` times as wide as the one before."""
        spreads = spread_ratio ** (np.arange(CLASSES) - 1.0)
        means = mean_scale * random.normal(size=(CLASSES, WIDTH))
        factors = random.normal(size=(CLASSES, WIDTH, RANK)) * spreads[:, None, None]
        return cls(means, factors, noise * spreads)

    def sample(self, random: np.random.Generator, count: int) -> tuple[Array, Array]:
        labels = random.integers(CLASSES, size=count)
        signal = np.einsum("nwr,nr->nw", self.factors[labels], random.normal(size=(count, RANK)))
        noise = self.noises[labels, None] * random.normal(size=(count, WIDTH))
        return self.means[labels] + signal + noise, labels

    def log_densities(self, points: Array) -> tuple[Array, Array]:
        """The exact log density, and that of each point's place in its own class's 5 directions."""
        whole, signal = np.empty((2, len(points), CLASSES))
        for c, noise in enumerate(self.noises):
            directions, lengths, _ = np.linalg.svd(self.factors[c], full_matrices=False)
            variances, centred = lengths**2 + noise**2, points - self.means[c]
            inside = centred @ directions
            outside = np.square(centred).sum(axis=1) - np.square(inside).sum(axis=1)
            signal[:, c] = -(inside**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1) / 2
            rest = outside / noise**2 + (WIDTH - RANK) * np.log(2 * np.pi * noise**2)
            whole[:, c] = signal[:, c] - rest / 2
        own = signal[np.arange(len(points)), whole.argmax(axis=1)]
        return logsumexp(whole, axis=1) - np.log(CLASSES), own
