"""False alarms that a person picked out. They can only lower a score, and never calibrate."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Stateful
from oodit.model.additions.spaces import TINY, Placed
from oodit.numerics.formulas import looked_up, nearest
from oodit.numerics.geometry.neighbours import Neighbours

MOST_FALSE_ALARMS = 5000
#: One counts in full for an input that it is this share nearer to than any training input is.
_FULL_LEAD = 0.25
#: An input is one of them if it lies at this share of the distance to any training input.
_ROUNDING = 1e-3


@dataclass(eq=False)
class FalseAlarms(Stateful):
    """An input whose nearest known input is one of these loses the same share of its score. One
    that is far stranger than its neighbour, as a defect is beside a speck, is still flagged."""

    #: In the first space.
    neighbours: Neighbours
    #: For each, the share of a score's excess over `floor` that is taken off.
    discounts: Array
    floor: float

    def joined(self, points: Array, discounts: Array) -> "FalseAlarms":
        """With those too. Only the latest stay, if they are too many."""
        kept, old = slice(-MOST_FALSE_ALARMS, None), self.neighbours
        neighbours = Neighbours(np.concatenate([old.reference, points])[kept], old.norm)
        return FalseAlarms(neighbours, np.append(self.discounts, discounts)[kept], self.floor)

    def without(self, is_gone: Array) -> "FalseAlarms | None":
        if is_gone.all():
            return None
        neighbours = Neighbours(self.neighbours.reference[~is_gone], self.neighbours.norm)
        return FalseAlarms(neighbours, self.discounts[~is_gone], self.floor)

    def are_met_again(self, placed: Placed) -> Array:
        distances = self.neighbours.nearest(placed.points[0], 1)[0][:, 0]
        return np.asarray(distances <= _ROUNDING * placed.nearest)

    def lower(self, scores: Array, placed: Placed) -> Array:
        distances, places = (each[:, 0] for each in nearest(placed.points[0], self.neighbours, 1))
        lead = (placed.nearest - distances + TINY) / (_FULL_LEAD * placed.nearest + TINY)
        excess = np.maximum(scores - self.floor, 0)
        lowered: Array = scores - lead.clip(0, 1) * looked_up(places, self.discounts) * excess
        return lowered
