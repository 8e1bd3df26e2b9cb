"""Total, aleatoric and epistemic uncertainty of any set of predictors."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from oodit.core import Array
from oodit.errors import InputError

Measure = Literal["entropy", "variance"]


@dataclass(frozen=True)
class Uncertainty:
    """One value for each sample. Entropies are in nats; equations are the paper's."""

    #: (samples, classes): the mean prediction of the members.
    probabilities: Array
    #: The entropy of the mean prediction (4).
    total: Array
    #: The mean entropy of the members (3): the classes overlap here.
    aleatoric: Array
    #: Total minus aleatoric (5): the members disagree here.
    epistemic: Array
    #: The variance between members, summed over classes (7).
    variance: Array

    @classmethod
    def from_means(cls, probabilities: Array, entropies: Array, squares: Array) -> "Uncertainty":
        """From the members' means of: probabilities, entropy, and summed squared probabilities."""
        total = entropy(probabilities)
        variance = squares - np.einsum("ij,ij->i", probabilities, probabilities)
        epistemic = np.maximum(total - entropies, 0.0)
        return cls(probabilities, total, entropies, epistemic, np.maximum(variance, 0.0))

    def disagreement(self, measure: Measure) -> Array:
        return self.epistemic if measure == "entropy" else self.variance


class ClassPrediction(NamedTuple):
    """What a method thinks of the classes, in its own units of uncertainty."""

    #: (inputs, classes), by class number.
    probabilities: Array
    aleatoric: Array
    epistemic: Array


def entropy(probabilities: Array) -> Array:
    """Shannon entropy over the last axis, in nats."""
    logs = np.log(np.maximum(probabilities, 1e-300))
    nats: Array = 0.0 - np.einsum("...k,...k->...", probabilities, logs)
    return nats


def decompose(member_probabilities: ArrayLike) -> Uncertainty:
    """Decompose the predictions, shaped (members, samples, classes), of an ensemble, a forest's
    trees, or samples from a posterior."""
    detached = getattr(member_probabilities, "detach", None)
    members = np.asarray(detached().cpu() if detached else member_probabilities, np.float64)
    if members.ndim != 3 or not members.shape[0] or not members.shape[2]:
        raise InputError(f"Expected the shape (members, samples, classes), not {members.shape}.")
    if not (np.all(members >= 0) and np.allclose(members.sum(axis=2), 1, atol=5e-3)):
        raise InputError(
            "Expected probabilities that sum to 1 over the last axis. "
            "If these are logits, apply a softmax first."
        )
    squares = np.einsum("mij,mij->i", members, members) / len(members)
    return Uncertainty.from_means(members.mean(axis=0), entropy(members).mean(axis=0), squares)
