from dataclasses import dataclass

from oodit.arrays import Array
from oodit.components.scorers.head import SharpeningScorer
from oodit.numerics.graphs.builder import Value


@dataclass(eq=False)
class Scale(SharpeningScorer):
    """The energy after scaling up features of which few dominate.

    Every feature is multiplied by exp(sum of all / sum of the largest), and none is pruned (Xu et
    al. 2024).
    """

    name = "scale"

    def shaped(self, features: Array) -> Array:
        scaled: Array = features * self.largest(features)[2]
        return scaled

    def shaped_graph(self, features: Value) -> Value:
        return features * self.largest_graph(features)[2]
