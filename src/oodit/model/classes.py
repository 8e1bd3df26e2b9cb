"""The class of an input, and how sure that is, whatever the views are."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from oodit.core import Array, Stateful
from oodit.methods.scorers.neighbours import MAX_REFERENCE, reference_rows
from oodit.numerics.forest.model import Forest
from oodit.numerics.geometry.scaling import as_latent
from oodit.numerics.geometry.subspace import Subspace, Whitening, class_means, spectrum
from oodit.numerics.uncertainty.linear_classifier import MOST_CLASSES, LinearClassifier
from oodit.numerics.uncertainty.measures import ClassPrediction

_TREES = 100
_WIDE, _DISCRIMINANTS, _COMPONENTS = 64, 48, 16


@dataclass(eq=False)
class ClassPredictor(Stateful):
    """A forest whose leaves hold several inputs, so that they are mixed where classes overlap.

    Trees cut one feature at a time, which suits a wide latent badly. That is first projected on
    the directions that part the class means (Fisher's discriminants) and its leading components.
    """

    projection: Array | None
    forest: Forest

    @classmethod
    def fit(cls, latent: Array, labels: Array, seed: int) -> "ClassPredictor":
        rows = reference_rows(len(latent), labels, MAX_REFERENCE, seed)
        latent, labels = latent[rows], labels[rows]
        leaf = max(1, round(math.sqrt(len(rows) / len(np.unique(labels))) / 2))
        predictor = cls(None, Forest(_TREES, None, seed, min_samples_leaf=leaf))
        if latent.shape[1] > _WIDE:
            predictor.projection = _telling_directions(latent, labels)
        predictor.forest.fit(predictor._project(latent), labels)
        return predictor

    def _project(self, latent: Array) -> Array:
        if self.projection is None:
            return latent
        return as_latent(latent.astype(np.float64) @ self.projection)

    def predict_classes(self, latent: Array) -> ClassPrediction:
        found = self.forest.uncertainty(self._project(latent))
        probabilities = np.zeros((len(latent), self.forest.classes_[-1] + 1))
        probabilities[:, self.forest.classes_] = found.probabilities
        return ClassPrediction(probabilities, found.aleatoric, found.epistemic)


def _telling_directions(latent: Array, labels: Array) -> Array:
    # With few rows for its width, a weakly shrunk discriminant parts any labels perfectly.
    whitening = Whitening.fit(
        latent, labels, float(np.clip(latent.shape[1] / len(latent), 0.1, 0.9))
    )
    between = spectrum(whitening.apply(class_means(latent, labels)[0]))[1][:, :_DISCRIMINANTS]
    directions = [whitening.pull_back(between), Subspace.fit(latent, _COMPONENTS).basis]
    return np.concatenate(directions, axis=1).astype(np.float32, order="C")


def fit_class_predictor(
    latent: Array, labels: Array, seed: int, is_embedding: bool
) -> ClassPredictor | LinearClassifier:
    """A pretrained network has already laid the classes out for a linear head."""
    if not is_embedding or latent.shape[1] <= _WIDE or labels.max() >= MOST_CLASSES:
        return ClassPredictor.fit(latent, labels, seed)
    rows = reference_rows(len(latent), labels, MAX_REFERENCE, seed)
    return LinearClassifier.fit(latent[rows], labels[rows], seed)


@dataclass(eq=False)
class Classes(Stateful):
    #: As they were given. Empty if the fit had neither labels nor a network.
    names: list[Any]
    #: None without classes, or when a view predicts them itself.
    predictor: ClassPredictor | LinearClassifier | None
