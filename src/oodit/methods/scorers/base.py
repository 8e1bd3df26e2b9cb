"""The contract of a scorer."""

from dataclasses import dataclass
from typing import ClassVar, TypeVar

from oodit.core import Array, Encoding
from oodit.methods.part import Part, option
from oodit.numerics.uncertainty.measures import ClassPrediction

Needed = TypeVar("Needed")


@dataclass(eq=False)
class Scorer(Part):
    """Higher always means stranger, and an input's score never depends on its batch."""

    role = "scorer"
    #: What a high score means, for the `reason` of a flagged input.
    symptom: ClassVar[str] = "scored high"
    #: Whether it writes `compute_prediction`. By default it then scores the epistemic uncertainty.
    predicts_classes: ClassVar[bool] = False
    #: Whether its score has a ceiling, which ordinary inputs may reach.
    saturates: ClassVar[bool] = False
    #: Whether the model file then holds encodings of training inputs.
    stores_examples: ClassVar[bool] = False
    #: Whether the logarithms of known inputs' scores are about normal, so that a few can calibrate.
    is_log_normal: ClassVar[bool] = False

    trust: float | None = option(
        1.0, "this view's weight among several; auto: by how it spots a class left out", 1e-3, 1e3
    )

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        """`labels` are class numbers from 0. Some numbers may not occur."""

    def score(self, encoding: Encoding) -> Array:
        return self.predict_classes(encoding).epistemic

    def predict_classes(self, encoding: Encoding) -> ClassPrediction:
        """Computed once for an encoding, whether for its score or for the result's columns."""
        return encoding.shared(self, lambda: self.compute_prediction(encoding))

    def compute_prediction(self, encoding: Encoding) -> ClassPrediction:
        raise NotImplementedError


def required(given: Needed | None) -> Needed:
    """Something that the part `needs`, which was checked before any fit."""
    if given is None:
        raise ValueError("a part was not given what it needs")
    return given
