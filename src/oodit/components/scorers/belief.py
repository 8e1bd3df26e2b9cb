from dataclasses import dataclass

import numpy as np
from scipy.special import softmax, xlogy

from oodit.arrays import Array
from oodit.components.scorers.local_counts import LocalEvidence
from oodit.data.encoding import Encoding
from oodit.numerics.uncertainty.measures import ClassPrediction

#: No single neighbour is ever taken as proof. The value is Denoeux's.
_RELIABILITY = 0.95


@dataclass(eq=False)
class Belief(LocalEvidence):
    """The ignorance left after combining each neighbour's testimony by Dempster's rule.

    Evidential k-NN (Denoeux 1995), with one reach for all classes. Epistemic is the
    non-specificity, m(any class) log(classes), and aleatoric the discord, -sum m(c) log BetP(c)
    (Hoarau et al. 2024).
    """

    name = "belief"

    def masses(self, encoding: Encoding) -> Array:
        """The mass on each class, and last on "any class"."""
        weights, classes = self.weights(encoding)
        # Weights of evidence add up within a class; its mass is then e^w - 1 times the ignorance.
        evidence = self.by_class(-np.log1p(-_RELIABILITY * weights), classes)
        with np.errstate(divide="ignore"):
            log_odds = evidence + np.log(-np.expm1(-evidence))
        return np.asarray(softmax(np.column_stack([log_odds, np.zeros(len(weights))]), axis=1))

    def compute_prediction(self, encoding: Encoding) -> ClassPrediction:
        masses = self.masses(encoding)
        pignistic = masses[:, :-1] + masses[:, -1:] / self.classes
        discord = 0.0 - xlogy(masses[:, :-1], pignistic).sum(axis=1)
        return ClassPrediction(pignistic, discord, masses[:, -1] * np.log(self.classes))
