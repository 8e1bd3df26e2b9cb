"""Scorers that read a classifier's logits."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.scorers.base import Scorer, required
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.geometry.subspace import Subspace
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.builder import Value
from oodit.state import fitted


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
    exportable = True

    def score(self, encoding: Encoding) -> Array:
        ordered = np.sort(_logits(encoding), axis=1)
        if ordered.shape[1] == 1:
            return np.zeros(len(ordered))
        odds: Array = logsumexp(ordered[:, :-1], axis=1) - ordered[:, -1]
        return odds

    def score_graph(self, encoding: GraphEncoding) -> Value:
        logits = required(encoding.logits)
        falling = logits.graph.several(2, "TopK", logits, logits.op("Shape", start=1))[0]
        return graphs.log_sum_exp(falling.columns(1, 2**31)) - logits.reduce("Max")


@dataclass(eq=False)
class MaxLogit(LogitScorer):
    """Minus the largest logit.

    Hendrycks et al. (2022).
    """

    name = "max-logit"
    exportable = True

    def score(self, encoding: Encoding) -> Array:
        score: Array = -_logits(encoding).max(axis=1)
        return score

    def score_graph(self, encoding: GraphEncoding) -> Value:
        return 0.0 - required(encoding.logits).reduce("Max")


@dataclass(eq=False)
class Energy(LogitScorer):
    """The free energy of the logits.

    -T log sum exp(logit / T) (Liu et al. 2020).
    """

    name = "energy"
    exportable = True

    temperature: float = option(1.0, "T", 1e-3, 1e6)

    def score(self, encoding: Encoding) -> Array:
        energy: Array = -self.temperature * logsumexp(_logits(encoding) / self.temperature, axis=1)
        return energy

    def score_graph(self, encoding: GraphEncoding) -> Value:
        temperature = float(self.temperature)
        return graphs.log_sum_exp(required(encoding.logits) / temperature) * -temperature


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
        score: Array = virtual - logsumexp(_logits(encoding), axis=1)
        return score
