from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.representations.columns import ColumnRepresentation
from oodit.data.batch import Batch, GraphBatch
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.curves import Curves
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.curves import apply_curves
from oodit.numerics.normal_scores import CERTAIN, category_curve, number_curve, score_of_share
from oodit.numerics.wild_values import tame_limits
from oodit.state import fitted


@dataclass(eq=False)
class Quantiles(ColumnRepresentation):
    """Each cell by its rank in its column, on the scale of a normal distribution.

    A category or a gap counts by how rare it is. A first negative number, a first gap, a changed
    constant and a new category among common ones get 100, which noise does not reach.
    """

    name = "quantiles"

    curves: Curves = fitted()
    #: For each column, what an empty cell gets, and what a word among numbers gets.
    empty: Array = fitted()
    word: Array = fitted()

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        cells = batch.cells
        each = zip(cells.T, self.is_category(cells), tame_limits(cells).T, strict=True)
        self.curves = Curves.of(
            [
                category_curve(column) if is_category else number_curve(column, limits)
                for column, is_category, limits in each
            ]
        )
        self.empty, self.word = (
            np.where(share > 0, score_of_share(share), CERTAIN)
            for share in (np.isnan(cells).mean(axis=0), np.isinf(cells).mean(axis=0))
        )

    def encode(self, batch: Batch) -> Encoding:
        cells = batch.cells
        scores = self.curves.apply(cells)
        if not np.isfinite(cells).all():
            scores = np.select([np.isnan(cells), np.isinf(cells)], [self.empty, self.word], scores)
        return Encoding(scores.astype(np.float32))

    def encode_graph(self, batch: GraphBatch) -> GraphEncoding:
        cells = batch.cells
        is_empty = cells.op("IsNaN")
        scores = apply_curves(self.curves, is_empty.where(0.0, cells))
        scores = is_empty.where(self.empty, cells.op("IsInf").where(self.word, scores))
        return GraphEncoding(graphs.as_latent(scores))
