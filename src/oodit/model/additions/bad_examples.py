"""A view that recognises the kind of some inputs that were confirmed bad."""

from dataclasses import dataclass, replace

import numpy as np

from oodit.core import Array, Calibrator, Stateful, pick
from oodit.errors import InputError
from oodit.methods.scorers.base import required
from oodit.model.additions.matching import matching_curve
from oodit.model.additions.spaces import TINY, HeldOutInputs, Placed, Space, distances_to, radii_of
from oodit.model.fusion import EvidenceCurve
from oodit.numerics.formulas import looked_up, nearest
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.scaling import unit_rows
from oodit.numerics.sampling import sample_of
from oodit.numerics.wild_values import tame_mean

MOST_BAD_EXAMPLES = 2000
#: It may flag this many known inputs for each that the other views flag.
SHARE_OF_FLAGS = 0.6
_MOST_HELD_OUT, _USUAL_ROW = 4000, 3


@dataclass(eq=False)
class BadExamples(Stateful):
    """In each space it asks how much nearer an input is to the examples than to the known inputs,
    and how far it lies in their direction."""

    #: One of each of these for each space.
    examples: list[Neighbours]
    directions: list[Array]
    #: Added to both distances, so that their ratio is steady where they are small.
    softening: Array
    #: Of the columns of `_features`.
    weights: Array
    curve: EvidenceCurve
    #: An input within this distance of an example, in the first space, is that example again.
    radii: Array | None = None
    #: It then scores at least this, whatever else speaks for it.
    floor: float = 0.0

    @classmethod
    def fit(
        cls,
        spaces: list[Space],
        points: list[Array],
        calibration: Calibrator,
        held_out: HeldOutInputs | None,
    ) -> "BadExamples":
        """Without held-out inputs the training inputs calibrate it, in the spaces that are fair."""
        known = _training_inputs(spaces) if held_out is None else held_out.placed(spaces)
        is_fair = np.tile([held_out is not None or not space.flatters for space in spaces], 2)
        if not is_fair.any():
            raise InputError(
                "This model keeps no known inputs that its views have not learnt, so a view of bad "
                "examples would raise its false alarms. Run oodit recalibrate first."
            )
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
        view.weights = np.where(is_fair & (spread > TINY), 1 / (spread + TINY), 0)
        view.curve = matching_curve(features @ view.weights, calibration, SHARE_OF_FLAGS)
        # An example that equals several training inputs is a usual row, and flagging every copy
        # of it would break the rate.
        radii, search = radii_of(spaces[0], points[0]), spaces[0].reference.neighbours
        view.radii = np.where(search.nearest(points[0], _USUAL_ROW)[0][:, -1] < radii, 0, radii)
        return view

    def without(self, is_gone: Array) -> "BadExamples | None":
        if is_gone.all():
            return None
        examples = [Neighbours(each.reference[~is_gone], each.norm) for each in self.examples]
        return replace(self, examples=examples, radii=pick(self.radii, np.flatnonzero(~is_gone)))

    def are_met_again(self, placed: Placed) -> Array:
        distances, places = (each[:, 0] for each in nearest(placed.points[0], self.examples[0], 1))
        return distances < looked_up(places, required(self.radii))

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


def _training_inputs(spaces: list[Space]) -> Placed:
    """Each measured against the others. A neighbour at no distance is the input or a copy of it."""
    rows = sample_of(np.arange(len(spaces[0].reference.neighbours.reference)), _MOST_HELD_OUT, 0)
    points, distances = [], []
    for space in spaces:
        search = space.reference.neighbours
        points.append(search.reference[rows])
        others = Neighbours(np.unique(search.reference, axis=0), search.norm)
        found = others.nearest(points[-1], space.depth + 1)[0]
        distances.append(found[:, int(found.shape[1] > 1) :].mean(axis=1))
    return Placed(points, np.column_stack(distances), distances[0])
