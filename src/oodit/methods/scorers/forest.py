from dataclasses import dataclass
from typing import ClassVar

from oodit.core import Array, Encoding, fitted
from oodit.methods.part import option
from oodit.methods.scorers.base import Scorer, required
from oodit.numerics.forest.model import Forest
from oodit.numerics.uncertainty.measures import Measure


@dataclass(eq=False)
class ForestScorer(Scorer):
    needs = frozenset({"labels"})
    slow = True
    saturates = True
    symptom = "the trees of the forest disagree on its class"
    measure: ClassVar[Measure]

    n_trees: int = option(200, "trees in the forest", 1, 10_000)
    min_samples_leaf: int = option(1, "1 grows the trees fully, as the paper does", 1)

    forest: Forest = fitted()

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        forest = Forest(self.n_trees, None, seed, self.min_samples_leaf)
        self.forest = training.shared(
            ("forest", self.n_trees, self.min_samples_leaf),
            lambda: forest.fit(training.latent, required(labels)),
        )

    def score(self, encoding: Encoding) -> Array:
        found = encoding.shared(self.forest, lambda: self.forest.uncertainty(encoding.latent))
        return found.disagreement(self.measure)


@dataclass(eq=False)
class ForestEntropy(ForestScorer):
    """Disagreement between the trees of a random forest, as mutual information.

    H[mean of p] - mean of H[p]: equations 3 to 5 of Thievon and Hoarau, after Shaker and
    Hüllermeier.
    """

    name = "forest-entropy"
    measure = "entropy"


@dataclass(eq=False)
class ForestVariance(ForestScorer):
    """Disagreement between the trees of a random forest, as variance.

    The sum over classes of Var[p]: equation 7 of Thievon and Hoarau, after Sale et al.
    """

    name = "forest-variance"
    measure = "variance"
