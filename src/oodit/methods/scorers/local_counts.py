"""Scorers that reason from how many training inputs of each class lie near."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax, xlogy

from oodit.core import Array, Encoding, fitted
from oodit.methods.part import option
from oodit.methods.scorers.base import required
from oodit.methods.scorers.neighbours import NeighbourScorer
from oodit.numerics.uncertainty.measures import ClassPrediction, entropy


@dataclass(eq=False)
class LocalEvidence(NeighbourScorer):
    """A neighbour at the distance d weighs exp(-(d / reach)^2), where `reach` is how far training
    inputs usually are from their own neighbours."""

    needs = frozenset({"labels"})
    predicts_classes = True
    saturates = True
    symptom = "too few known inputs lie near it to say its class"

    reach: float = fitted()
    classes: int = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        super().fit(training, labels, seed)
        self.classes = int(required(labels).max()) + 1
        self.reach = float(self.reference.own_distances(self.k).mean()) or 1.0

    def weights(self, encoding: Encoding) -> tuple[Array, Array]:
        """Each neighbour's weight, and its class."""
        distances, indices = self.reference.nearest(encoding, self.k)
        return np.exp(-np.square(distances / self.reach)), required(self.reference.labels)[indices]

    def by_class(self, amounts: Array, classes: Array) -> Array:
        sums = np.zeros((len(amounts), self.classes))
        np.add.at(sums, (np.arange(len(amounts))[:, None], classes), amounts)
        return sums

    def counts(self, encoding: Encoding) -> Array:
        return self.by_class(*self.weights(encoding))


def _shares(counts: Array) -> Array:
    padded = counts + 1e-300
    return np.asarray(padded / padded.sum(axis=1, keepdims=True))


@dataclass(eq=False)
class RelativeLikelihood(LocalEvidence):
    """How plausible it is both that the leading class is right and that it is wrong.

    With support(c) = sup over t of min(L(t) / max L, 2 t - 1) for the local class counts: epistemic
    is the smaller support, and aleatoric 1 minus the larger (Nguyen, Shaker and Hüllermeier 2022).
    """

    name = "relative-likelihood"

    def compute_prediction(self, encoding: Encoding) -> ClassPrediction:
        counts = self.counts(encoding)
        leading = counts.max(axis=1)
        others = np.maximum(counts.sum(axis=1) - leading, 0)
        both = support(leading, others), support(others, leading)
        return ClassPrediction(_shares(counts), 1 - np.maximum(*both), np.minimum(*both))


def support(votes_for: Array, votes_against: Array) -> Array:
    def log_likelihood(chance: Array) -> Array:
        return np.asarray(xlogy(votes_for, chance) + xlogy(votes_against, 1 - chance))

    likeliest = _shares(np.column_stack([votes_for, votes_against]))[:, 0]
    peak = log_likelihood(np.clip(likeliest, 1e-15, 1 - 1e-15))
    # Past its peak the likelihood falls while 2 t - 1 rises: the supremum is where they cross.
    low, high = np.maximum(likeliest, 0.5), np.ones(len(likeliest))
    for _ in range(45):
        middle = (low + high) / 2
        above = np.exp(log_likelihood(middle) - peak) > 2 * middle - 1
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    return np.asarray(2 * low - 1)


@dataclass(eq=False)
class Credal(LocalEvidence):
    """The width, in entropy, of the set of class probabilities that the nearby inputs allow.

    Walley's imprecise Dirichlet model bounds each by n_c / (n + s) and (n_c + s) / (n + s).
    Aleatoric is the least entropy in that set, and epistemic the greatest minus the least
    (Abellán, Klir and Moral 2006).
    """

    name = "credal"

    caution: float = option(2.0, "s: how many unseen inputs to allow for", 1e-3, 1e3)

    def bounds(self, encoding: Encoding) -> tuple[Array, Array]:
        """The lower and the upper probability of each class."""
        counts = self.counts(encoding)
        total = counts.sum(axis=1, keepdims=True) + self.caution
        return counts / total, (counts + self.caution) / total

    def compute_prediction(self, encoding: Encoding) -> ClassPrediction:
        lower = self.bounds(encoding)[0]
        least, greatest = entropy_bounds(lower)
        return ClassPrediction(_shares(lower), least, greatest - least)


def entropy_bounds(lower: Array) -> tuple[Array, Array]:
    """Over all the distributions that lie above `lower`."""
    ordered, free = np.sort(lower, axis=1), 1 - lower.sum(axis=1, keepdims=True)
    # The least heaps the free mass on the likeliest class. The greatest levels the least likely.
    heaped = np.column_stack([ordered[:, :-1], ordered[:, -1:] + free])
    levels = (np.cumsum(ordered, axis=1) + free) / np.arange(1, lower.shape[1] + 1)
    return entropy(heaped), entropy(np.maximum(ordered, levels.min(axis=1, keepdims=True)))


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
