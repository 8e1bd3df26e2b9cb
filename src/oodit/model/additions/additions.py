"""All that updates have added to a model, and what that does to its scores and classes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import softmax

from oodit.core import Array, Calibrator, Encoding, Stateful
from oodit.model.additions.added_class import AddedClass
from oodit.model.additions.bad_examples import BadExamples
from oodit.model.additions.false_alarms import FalseAlarms
from oodit.model.additions.spaces import TINY, Placed, Space, place
from oodit.model.profile.data_profile import DataProfile
from oodit.numerics.uncertainty.measures import ClassPrediction, entropy

#: Stands in the column `view` for the view of bad examples.
BAD_EXAMPLES_VIEW = "bad-examples"
#: A class that is a tenth farther off is this power of 1.1 less likely.
_SHARPNESS = 20


@dataclass(eq=False)
class Additions(Stateful):
    spaces: list[Space]
    classes: list[AddedClass] = field(default_factory=list)
    false_alarms: FalseAlarms | None = None
    bad_examples: BadExamples | None = None
    #: The calibration before it made room for the bad examples. None once it has been replaced.
    narrow_calibration: Calibrator | None = None
    #: How many known inputs were given. Those that needed no help are not kept.
    n_known: int = 0
    #: What a check expected before any class was added.
    plain_profile: DataProfile | None = None

    def apply(self, scores: Array, encodings: dict[str, Encoding]) -> tuple[Array, Array | None]:
        """The new scores, and whether each comes from the bad examples, if there are any."""
        placed, bad = place(self.spaces, encodings), self.bad_examples
        if bad is None:
            return self._excused(scores, placed), None
        likeness = bad.score(placed)
        scores, is_like_bad = self._excused(np.maximum(scores, likeness), placed), likeness > scores
        if bad.radii is None:
            return scores, is_like_bad
        is_again = bad.are_met_again(placed) & (scores < bad.floor)
        return np.where(is_again, bad.floor, scores), is_like_bad | is_again

    def _excused(self, scores: Array, placed: Placed) -> Array:
        if self.false_alarms is not None:
            scores = self.false_alarms.lower(scores, placed)
        for added in self.classes:
            scores = np.minimum(scores, added.score(placed))
        return scores

    def predict_classes(
        self, old: ClassPrediction, encodings: dict[str, Encoding], count: int
    ) -> ClassPrediction:
        """Distances share the chances out between the fit's classes, as one, and each added one."""
        added = [each for each in self.classes if each.label is not None]
        if not added:
            return old
        placed = place(self.spaces, encodings)
        distances = np.stack([placed.distances, *(each.distances(placed) for each in added)], 1)
        shares = softmax(-_SHARPNESS * np.log(distances + TINY).mean(axis=2), axis=1)
        probabilities = np.zeros((len(shares), count))
        probabilities[:, : old.probabilities.shape[1]] = shares[:, :1] * old.probabilities
        probabilities[:, np.array([each.label for each in added])] = shares[:, 1:]
        aleatoric = shares[:, 0] * old.aleatoric + entropy(shares)
        return ClassPrediction(probabilities, aleatoric, shares[:, 0] * old.epistemic)

    def summary(self) -> dict[str, Any]:
        return {
            "n_known": self.n_known,
            "classes": [{"name": each.name, "n": len(each)} for each in self.classes],
            "n_false_alarms": 0 if self.false_alarms is None else len(self.false_alarms.discounts),
            "n_bad_examples": 0 if self.bad_examples is None else len(self.bad_examples),
        }
