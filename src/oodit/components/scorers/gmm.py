from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from oodit.arrays import Array
from oodit.components.scorers.base import Scorer
from oodit.data.encoding import Encoding
from oodit.numerics.geometry.subspace import Whitening
from oodit.numerics.uncertainty.measures import ClassPrediction, entropy
from oodit.state import fitted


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
            self.gaussians.append(
                Whitening.fit(points, None, 2 / len(points) if len(points) > 2 else 1)
                if share
                else None
            )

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
