from dataclasses import dataclass

import numpy as np

from oodit.arrays import Array
from oodit.components.options import option
from oodit.components.representations.columns import ColumnRepresentation
from oodit.data.batch import Batch, GraphBatch
from oodit.data.encoding import Encoding, GraphEncoding
from oodit.numerics.graphs import geometry as graphs
from oodit.numerics.graphs.builder import DOUBLE
from oodit.numerics.graphs.relations import relation_evidence
from oodit.numerics.relations.model import RelationModel
from oodit.numerics.relations.screening import related_columns
from oodit.state import fitted

#: Trees for each column, and for all of them together.
_FEWEST_TREES, _MOST_TREES, _ALL_TREES = 8, 32, 512


@dataclass(eq=False)
class Relations(ColumnRepresentation):
    """How surprising each cell is, given the rest of its row.

    Each column is predicted from the others, by a linear regression and a forest. The latent holds
    minus the log of the share of known cells that were predicted as badly.
    """

    name = "relations"

    n_trees: int | None = option(None, "for each column; auto: 32, fewer if wide", 1, 1000)
    max_columns: int = option(64, "of a wider input, those that go most with another", 1, 1000)

    #: None if no column varies.
    model: RelationModel | None = fitted()

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        cells = batch.cells
        is_category = self.is_category(cells)
        columns = related_columns(cells, is_category, self.max_columns)
        if len(columns):
            usual = int(np.clip(_ALL_TREES // len(columns), _FEWEST_TREES, _MOST_TREES))
            self.model = RelationModel.fit(cells, is_category, columns, self.n_trees or usual, seed)

    def encode(self, batch: Batch) -> Encoding:
        if self.model is None:
            return Encoding(np.zeros((len(batch), 1), np.float32))
        return Encoding(self.model.evidence(batch.cells).astype(np.float32))

    def encode_graph(self, batch: GraphBatch) -> GraphEncoding:
        if self.model is None:
            return GraphEncoding(batch.cells.columns(0, 1).zeros(DOUBLE))
        return GraphEncoding(graphs.as_latent(relation_evidence(self.model, batch.cells)))
