from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from oodit.arrays import Array
from oodit.components.scorers.base import Scorer, required
from oodit.data.encoding import Encoding
from oodit.numerics.geometry.subspace import Whitening, class_means
from oodit.numerics.uncertainty.measures import ClassPrediction
from oodit.state import fitted


@dataclass(eq=False)
class Fuzzy(Scorer):
    """How little it belongs even to its best class, by graded membership.

    1 / (1 + d_c^2 / eta_c), with d_c the whitened distance to the class mean and eta_c its mean
    square in that class (Krishnapuram and Keller 1993). Epistemic is 1 minus the largest
    membership; aleatoric is the second largest, the degree to which it is in two classes.
    """

    name = "fuzzy"
    needs = frozenset({"labels"})
    symptom = "belongs only faintly to any known class"
    predicts_classes = True

    whitening: Whitening = fitted()
    #: For each class that occurs: its number, its whitened mean, and eta.
    numbers: Array = fitted()
    means: Array = fitted()
    spreads: Array = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        self.whitening, self.numbers = (
            Whitening.fit(training.latent, labels),
            np.unique(required(labels)),
        )
        points = self.whitening.apply(training.latent)
        self.means, places = class_means(points, required(labels))
        squares = np.square(points - self.means[places]).sum(axis=1)
        # One more member of average spread keeps a class of one from having none.
        self.spreads = (np.bincount(places, squares) + (squares.mean() or 1)) / (
            np.bincount(places) + 1
        )

    def memberships(self, encoding: Encoding) -> Array:
        squares = cdist(self.whitening.apply(encoding.latent), self.means, "sqeuclidean")
        graded = np.zeros((len(encoding), self.numbers[-1] + 1))
        graded[:, self.numbers] = 1 / (1 + squares / self.spreads)
        return graded

    def compute_prediction(self, encoding: Encoding) -> ClassPrediction:
        graded = self.memberships(encoding)
        second, first = np.sort(np.pad(graded, ((0, 0), (1, 0))), axis=1)[:, -2:].T
        # Memberships are not probabilities. Sharpened by the width, they rank as a Student t does.
        sharp = (graded / first[:, None]) ** max(1, self.means.shape[1] / 2)
        return ClassPrediction(sharp / sharp.sum(axis=1, keepdims=True), second, 1 - first)
