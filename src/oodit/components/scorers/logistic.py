from dataclasses import dataclass

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.scorers.base import Scorer, required
from oodit.components.scorers.reference import MAX_REFERENCE, reference_rows
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.graphs.builder import Value
from oodit.numerics.uncertainty.linear_classifier import USUAL_PENALTY, LinearClassifier
from oodit.numerics.uncertainty.measures import ClassPrediction
from oodit.state import fitted


@dataclass(eq=False)
class Logistic(Scorer):
    """Minus the largest logit of a linear classifier that is fitted to the latent.

    Logistic regression on each latent's direction from the training mean.
    """

    name = "logistic"
    exportable = True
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

    def score_graph(self, encoding: GraphEncoding) -> Value:
        return 0.0 - self.classifier.logits_graph(encoding.latent).reduce("Max")

    def compute_prediction(self, encoding: Encoding) -> ClassPrediction:
        return self.classifier.predict_classes(encoding.latent)
