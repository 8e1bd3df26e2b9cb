from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.scorers.base import Scorer
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.graphs.builder import Value


@dataclass(eq=False)
class Extremes(Scorer):
    """The size of the latent's largest few values.

    The fourth root of the sum of fourth powers. It suits `quantiles` and `relations`, whose latent
    says how surprising each cell is: one certain cell outweighs any number of ordinary ones.
    """

    name = "extremes"
    exportable = True
    symptom = "has a surprising value"

    def score(self, encoding: Encoding) -> Array:
        squares = np.square(encoding.latent, dtype=np.float64)
        return np.asarray(np.einsum("ij,ij->i", squares, squares) ** 0.25)

    def score_graph(self, encoding: GraphEncoding) -> Value:
        return (encoding.latent * encoding.latent).reduce("SumSquare").op("Sqrt").op("Sqrt")
