"""Scorers that model each class as a Gaussian with one covariance for all."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Encoding, fitted
from oodit.methods.scorers.base import Scorer, required
from oodit.numerics.formulas import as_latent, looked_up, nearest, whitened
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.subspace import Whitening, spectrum
from oodit.numerics.wild_values import ordinary_rows


@dataclass(eq=False)
class Mahalanobis(Scorer):
    """The distance to the nearest class mean, in standard deviations.

    One covariance for all classes (Lee et al. 2018), shrunk by Ledoit and Wolf's rule. Without
    labels there is one class.
    """

    name = "mahalanobis"
    symptom = "far from the centre of every known class"

    whitening: Whitening = fitted()
    means: Neighbours = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        self.whitening = Whitening.fit(training.latent, labels)
        classes = np.zeros(len(training), int) if labels is None else labels
        members = (training.latent[classes == label] for label in np.unique(classes))
        means = np.array([each[ordinary_rows(each)].mean(axis=0, dtype=float) for each in members])
        self.means = Neighbours(as_latent(self.whitening.apply(means)))

    def score(self, encoding: Encoding) -> Array:
        return nearest(as_latent(whitened(encoding.latent, self.whitening)), self.means, 1)[0][:, 0]


@dataclass(eq=False)
class RelativeMahalanobis(Mahalanobis):
    """How much better one Gaussian over all the inputs fits than the nearest class does.

    The squared Mahalanobis distance to the nearest class, minus that to the mean of everything
    (Ren et al. 2021). Directions in which the classes do not differ cancel out.
    """

    name = "relative-mahalanobis"
    needs = frozenset({"labels"})
    symptom = "no closer to any one class than to known inputs in general"

    #: Of the space that `whitening` gives.
    background: Whitening = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        super().fit(training, labels, seed)
        # The overall covariance is that within the classes plus that between them. Estimated
        # apart, the two would be shrunk unequally, and on few inputs nothing would cancel.
        sizes = np.unique(required(labels), return_counts=True)[1]
        means = self.means.reference.astype(np.float64)
        centre = np.average(means, axis=0, weights=sizes)
        between, directions = spectrum((means - centre) * np.sqrt(sizes / sizes.mean())[:, None])
        self.background = Whitening(
            centre, np.ascontiguousarray(directions), (1 + between) ** -0.5, 1.0
        )

    def score(self, encoding: Encoding) -> Array:
        points = as_latent(whitened(encoding.latent, self.whitening))
        mean = looked_up(nearest(points, self.means, 1)[1][:, 0], self.means.reference)
        within, overall = points - mean.astype(float), whitened(points, self.background)
        difference: Array = np.square(within).sum(axis=1) - np.square(overall).sum(axis=1)
        return difference
