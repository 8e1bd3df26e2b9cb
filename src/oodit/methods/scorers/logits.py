"""Scorers that read a classifier's logits."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Encoding, fitted
from oodit.methods.part import option
from oodit.methods.scorers.base import Scorer, required
from oodit.methods.scorers.neighbours import MAX_REFERENCE, reference_rows
from oodit.numerics.formulas import log_sum_exp, softmax
from oodit.numerics.geometry.subspace import Subspace
from oodit.numerics.uncertainty.linear_classifier import USUAL_PENALTY, LinearClassifier
from oodit.numerics.uncertainty.measures import ClassPrediction


@dataclass(eq=False)
class LogitScorer(Scorer):
    needs = frozenset({"logits"})
    symptom = "the classifier recognises no class in it"


def _logits(encoding: Encoding) -> Array:
    return required(encoding.logits).astype(np.float64)


@dataclass(eq=False)
class Msp(LogitScorer):
    """How unsure the classifier is of its best class.

    The maximum softmax probability p (Hendrycks and Gimpel 2017), as log((1 - p) / p), which ranks
    alike and does not round to a tie when p nears 1.
    """

    name = "msp"

    def score(self, encoding: Encoding) -> Array:
        ordered = np.sort(_logits(encoding), axis=1)
        if ordered.shape[1] == 1:
            return np.zeros(len(ordered))
        odds: Array = log_sum_exp(ordered[:, :-1]) - ordered[:, -1]
        return odds


@dataclass(eq=False)
class MaxLogit(LogitScorer):
    """Minus the largest logit.

    Hendrycks et al. (2022).
    """

    name = "max-logit"

    def score(self, encoding: Encoding) -> Array:
        score: Array = -_logits(encoding).max(axis=1)
        return score


@dataclass(eq=False)
class Energy(LogitScorer):
    """The free energy of the logits.

    -T log sum exp(logit / T) (Liu et al. 2020).
    """

    name = "energy"

    temperature: float = option(1.0, "T", 1e-3, 1e6)

    def score(self, encoding: Encoding) -> Array:
        return -self.temperature * log_sum_exp(_logits(encoding) / self.temperature)


@dataclass(eq=False)
class Vim(LogitScorer):
    """Energy, plus the latent's residual as the logit of one more class.

    alpha * residual - log sum exp(logit), where alpha matches the mean residual to the size of the
    mean largest logit (Wang et al. 2022). The subspace passes through the latents' mean: the
    paper's origin comes from the last layer's weights, which not every representation has.
    """

    name = "vim"

    components: int | None = option(None, "of the principal subspace; auto: half the latent", 1)

    subspace: Subspace = fitted()
    alpha: float = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        half = max(1, min(training.latent.shape) // 2)
        self.subspace = Subspace.fit(training.latent, self.components or half)
        residual = self.subspace.split(training.latent)[1].mean()
        self.alpha = float(abs(_logits(training).max(axis=1).mean()) / (residual or 1.0))

    def score(self, encoding: Encoding) -> Array:
        virtual = self.alpha * self.subspace.split(encoding.latent)[1]
        return virtual - log_sum_exp(_logits(encoding))


@dataclass(eq=False)
class Gen(LogitScorer):
    """A generalised entropy, which small probabilities move a lot.

    The sum of (p (1 - p))^gamma over the likeliest classes (Liu, Lochman and Zach 2023).
    """

    name = "gen"

    gamma: float = option(0.1, "the exponent", 1e-3, 100)
    top: int = option(100, "how many of the likeliest classes count", 1)

    def score(self, encoding: Encoding) -> Array:
        falling = -np.sort(-softmax(_logits(encoding)), axis=1)
        # For the likeliest class, 1 - p would round to 0.
        rest = np.column_stack([falling[:, 1:].sum(axis=1), 1 - falling[:, 1:]])
        entropy: Array = ((falling * rest)[:, : self.top] ** self.gamma).sum(axis=1)
        return entropy


@dataclass(eq=False)
class Logistic(Scorer):
    """Minus the largest logit of a linear classifier that is fitted to the latent.

    Logistic regression on each latent's direction from the training mean.
    """

    name = "logistic"
    needs = frozenset({"labels"})
    predicts_classes = True
    symptom = "like no known class"

    penalty: float = option(USUAL_PENALTY, "on the squared weights", 1e-6, 1e6)

    classifier: LinearClassifier = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        rows = reference_rows(len(training), labels, MAX_REFERENCE, seed)
        classes = required(labels)[rows]
        self.classifier = LinearClassifier.fit(training.latent[rows], classes, seed, self.penalty)

    def score(self, encoding: Encoding) -> Array:
        score: Array = -self.classifier.logits(encoding.latent).max(axis=1)
        return score

    def compute_prediction(self, encoding: Encoding) -> ClassPrediction:
        return self.classifier.predict_classes(encoding.latent)
