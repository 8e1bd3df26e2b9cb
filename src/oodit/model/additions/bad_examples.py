"""A view that recognises the kind of some inputs that were confirmed bad."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Calibrator, Stateful
from oodit.model.additions.matching import matching_curve
from oodit.model.additions.spaces import TINY, Placed, Space, distances_to
from oodit.model.fusion import EvidenceCurve
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.scaling import unit_rows
from oodit.numerics.sampling import sample_of
from oodit.numerics.wild_values import tame_mean

MOST_BAD_EXAMPLES = 2000
#: It may flag this many known inputs for each that the other views flag.
SHARE_OF_FLAGS = 0.6
_MOST_HELD_OUT = 4000


@dataclass(eq=False)
class BadExamples(Stateful):
    """In each space it asks how much nearer an input is to the examples than to the known inputs,
    and how far it lies in their direction. The known inputs of the reference calibrate it, each
    measured against the others."""

    #: One of each of these for each space.
    examples: list[Neighbours]
    directions: list[Array]
    #: Added to both distances, so that their ratio is steady where they are small.
    softening: Array
    #: Of the columns of `_features`.
    weights: Array
    curve: EvidenceCurve

    @classmethod
    def fit(
        cls, spaces: list[Space], points: list[Array], calibration: Calibrator
    ) -> "BadExamples":
        known = _held_out(spaces)
        directions = [
            unit_rows(bad - np.median(good, axis=0)).mean(axis=0, dtype=np.float64)
            for bad, good in zip(points, known.points, strict=True)
        ]
        softening = np.array([0.5 * tame_mean(each) or 1.0 for each in known.distances.T])
        examples = [s.search_of(each) for s, each in zip(spaces, points, strict=True)]
        unset = EvidenceCurve(np.zeros(1), np.zeros(1), 1.0)
        view = cls(examples, directions, softening, np.zeros(0), unset)
        features = view._features(known)
        spread = features.clip(*np.quantile(features, [0.01, 0.99], axis=0)).std(axis=0)
        view.weights = np.where(spread > TINY, 1 / (spread + TINY), 0)
        view.curve = matching_curve(features @ view.weights, calibration, SHARE_OF_FLAGS)
        return view

    def __len__(self) -> int:
        return len(self.examples[0].reference)

    def _features(self, placed: Placed) -> Array:
        to_bad = distances_to(self.examples, placed.points)
        ratios = np.log((placed.distances + self.softening) / (to_bad + self.softening))
        along = (each @ way for each, way in zip(placed.points, self.directions, strict=True))
        return np.column_stack([ratios, *along])

    def score(self, placed: Placed) -> Array:
        """On the model's scale."""
        return self.curve.apply(self._features(placed) @ self.weights)


def _held_out(spaces: list[Space]) -> Placed:
    """The training inputs themselves. A neighbour at no distance is the input or a copy of it."""
    rows = sample_of(np.arange(len(spaces[0].reference.neighbours.reference)), _MOST_HELD_OUT, 0)
    points, distances = [], []
    for space in spaces:
        search = space.reference.neighbours
        points.append(search.reference[rows])
        others = Neighbours(np.unique(search.reference, axis=0), search.norm)
        found = others.nearest(points[-1], space.depth + 1)[0]
        distances.append(found[:, int(found.shape[1] > 1) :].mean(axis=1))
    return Placed(points, np.column_stack(distances), distances[0])
