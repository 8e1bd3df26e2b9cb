"""A class that came after the fit, with a reference and a calibration of its own."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Calibrator, Stateful
from oodit.model.additions.matching import matching_curve
from oodit.model.additions.spaces import TINY, Placed, Space, distances_to
from oodit.model.fusion import EvidenceCurve
from oodit.numerics import sampling
from oodit.numerics.geometry.neighbours import Neighbours

_FOLDS = 20


@dataclass(eq=False)
class AddedClass(Stateful):
    #: None for inputs that came without a label.
    name: str | None
    #: Its number among the model's classes, or None if it is never predicted.
    label: int | None
    #: One for each space, as are the weights.
    members: list[Neighbours]
    weights: Array
    curve: EvidenceCurve

    @classmethod
    def fit(
        cls,
        name: str | None,
        label: int | None,
        spaces: list[Space],
        placed: Placed,
        held_out: Array,
        calibration: Calibrator,
    ) -> "AddedClass":
        """`held_out` is what `held_out_distances` gives for those inputs."""
        weights = 1 / (held_out.std(axis=0) + 0.01 * held_out.mean(axis=0) + TINY)
        members = [s.search_of(points) for s, points in zip(spaces, placed.points, strict=True)]
        return cls(name, label, members, weights, matching_curve(held_out @ weights, calibration))

    def __len__(self) -> int:
        return len(self.members[0].reference)

    def distances(self, placed: Placed) -> Array:
        return distances_to(self.members, placed.points)

    def score(self, placed: Placed) -> Array:
        """On the model's scale."""
        return self.curve.apply(self.distances(placed) @ self.weights)


def held_out_distances(spaces: list[Space], placed: Placed, groups: Array | None) -> Array:
    """(inputs, spaces): from each input to those of the other folds."""
    count, found = len(placed.distances), np.empty_like(placed.distances)
    groups = groups if groups is not None and len(np.unique(groups)) > 1 else None
    for fold in sampling.folds(count, groups, 0, _FOLDS):
        others = placed.take(np.delete(np.arange(count), fold)).points
        searches = [space.search_of(points) for space, points in zip(spaces, others, strict=True)]
        found[fold] = distances_to(searches, placed.take(fold).points)
    return found
