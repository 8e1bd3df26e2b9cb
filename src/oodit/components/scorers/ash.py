from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.scorers.head import SharpeningScorer
from oodit.numerics.graphs.builder import DOUBLE, Value


@dataclass(eq=False)
class Ash(SharpeningScorer):
    """The energy after pruning the small features and scaling up the rest.

    ASH-S: the largest features are multiplied by exp(sum of all / sum of those), and the others
    become 0 (Djurisic et al. 2023).
    """

    name = "ash"

    def shaped(self, features: Array) -> Array:
        values, places, factor = self.largest(features)
        pruned = np.zeros_like(features)
        np.put_along_axis(pruned, places, values * factor, axis=1)
        return pruned

    def shaped_graph(self, features: Value) -> Value:
        values, places, factor = self.largest_graph(features)
        return features.zeros(DOUBLE).op("ScatterElements", places, values * factor, axis=1)
