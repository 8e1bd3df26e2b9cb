from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.scorers.base import required
from oodit.components.scorers.logits import LogitScorer
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.graphs.builder import Value


@dataclass(eq=False)
class Gen(LogitScorer):
    """A generalised entropy, which small probabilities move a lot.

    The sum of (p (1 - p))^gamma over the likeliest classes (Liu, Lochman and Zach 2023).
    """

    name = "gen"
    exportable = True

    gamma: float = option(0.1, "the exponent", 1e-3, 100)
    top: int = option(100, "how many of the likeliest classes count", 1)

    def score(self, encoding: Encoding) -> Array:
        falling = -np.sort(-softmax(required(encoding.logits).astype(np.float64), axis=1))
        rest = 1 - falling
        rest[:, 0] = falling[:, 1:].sum(axis=1)  # 1 - p would round to 0
        entropy: Array = np.sum((falling * rest)[:, : self.top] ** self.gamma, axis=1)
        return entropy

    def score_graph(self, encoding: GraphEncoding) -> Value:
        shares = required(encoding.logits).op("Softmax")
        falling = shares.graph.several(2, "TopK", shares, shares.op("Shape", start=1))[0]
        others = falling.columns(1, 2**31)
        rest = others.reduce("Sum", keep=True).op("Concat", 1.0 - others, axis=1)
        return (falling * rest).columns(0, self.top).op("Pow", float(self.gamma)).reduce("Sum")
