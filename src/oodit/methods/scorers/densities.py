"""Scorers that model where the known inputs lie."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from oodit.core import Array, Encoding, fitted
from oodit.methods.part import option
from oodit.methods.scorers.base import Scorer, required
from oodit.methods.scorers.neighbours import MAX_REFERENCE, reference_rows
from oodit.numerics.geometry.density import log_density, usual_bandwidth
from oodit.numerics.geometry.subspace import Whitening, class_means
from oodit.numerics.uncertainty.measures import ClassPrediction, entropy


@dataclass(eq=False)
class Kde(Scorer):
    """The negative log of a Gaussian kernel density estimate.

    -log mean of N(z; z_i, bandwidth^2 I) over the training inputs.
    """

    name = "kde"
    symptom = "lies where known inputs are sparse"
    stores_examples = True

    bandwidth: float | None = option(None, "in the latent's units; auto: Scott's rule", 1e-12, 1e12)
    max_reference: int = option(MAX_REFERENCE, "keep at most this many training inputs", 1)

    points: Array = fitted()
    kernel_width: float = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        # Without labels, which would tilt the sample, and so the density, towards rare classes.
        self.points = training.latent[reference_rows(len(training), None, self.max_reference, seed)]
        self.kernel_width = self.bandwidth or usual_bandwidth(self.points)

    def score(self, encoding: Encoding) -> Array:
        return np.negative(log_density(encoding.latent, self.points, self.kernel_width))


@dataclass(eq=False)
class Gmm(Scorer):
    """The negative log density under one Gaussian for each class.

    As in DDU (Mukhoti et al. 2023), with each covariance shrunk towards that of all classes. The
    aleatoric uncertainty is the entropy of the class posterior. Without labels there is one class.
    """

    name = "gmm"
    symptom = "improbable under every known class"
    predicts_classes = True

    pooled: Whitening = fitted()
    #: By class number, in the space of `pooled`. None for a class that did not occur.
    gaussians: list[Whitening | None] = fitted()
    shares: Array = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        classes = np.zeros(len(training), int) if labels is None else labels
        self.pooled = Whitening.fit(training.latent, labels)
        self.shares, self.gaussians = np.bincount(classes) / len(classes), []
        for number, share in enumerate(self.shares):
            points = self.pooled.apply(training.latent[classes == number])
            # Ledoit and Wolf's rule itself needs data: for two points it sees no noise at all.
            shrinkage = 2 / max(len(points), 2)
            self.gaussians.append(Whitening.fit(points, None, shrinkage) if share else None)

    def compute_prediction(self, encoding: Encoding) -> ClassPrediction:
        points = self.pooled.apply(encoding.latent)
        constant = self.pooled.log_determinant - points.shape[1] * np.log(2 * np.pi) / 2
        joint = np.full((len(points), len(self.shares)), -np.inf)
        for number, gaussian in enumerate(self.gaussians):
            if gaussian is not None:
                peak = np.log(self.shares[number]) + gaussian.log_determinant + constant
                joint[:, number] = peak - np.square(gaussian.apply(points)).sum(axis=1) / 2
        posterior = softmax(joint, axis=1)
        return ClassPrediction(posterior, entropy(posterior), -logsumexp(joint, axis=1))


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
        self.whitening = Whitening.fit(training.latent, labels)
        self.numbers = np.unique(required(labels))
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
