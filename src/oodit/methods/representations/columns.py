"""Representations that read an input cell by cell."""

from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Batch, Encoding, Kind, fitted
from oodit.kinds.abilities import Columns
from oodit.methods.part import option
from oodit.methods.representations.base import Representation
from oodit.numerics.curves import Curves
from oodit.numerics.normal_scores import CERTAIN, category_curve, number_curve, score_of_share
from oodit.numerics.relations.model import RelationModel
from oodit.numerics.relations.screening import related_columns
from oodit.numerics.wild_values import tame_limits


@dataclass(eq=False)
class ColumnRepresentation(Representation):
    """It reads `Batch.cells`: a table's own columns, or else each value of the input."""

    _category_columns = np.zeros(0, int)

    def adopt(self, kind: Kind) -> None:
        self._category_columns = np.array(Columns.of(kind).category_columns(), int)

    def is_category(self, cells: Array) -> Array:
        """For each column, during the fit."""
        return np.isin(np.arange(cells.shape[1]), self._category_columns)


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


#: Pairs of trees for each column, and for all of them together.
_FEWEST_PAIRS, _MOST_PAIRS, _ALL_PAIRS = 2, 8, 48
#: A number needs only a mean and a spread from the trees. A category's chance is a count.
_MORE_FOR_CATEGORIES = 3


@dataclass(eq=False)
class Relations(ColumnRepresentation):
    """How surprising each cell is, given the rest of its row.

    Each column is predicted from the others, by a linear regression and a forest. The latent holds
    minus the log of the share of known cells that were predicted as badly.
    """

    name = "relations"

    n_trees: int | None = option(None, "for each column; auto: 4 to 48, by the table", 1, 1000)
    max_columns: int = option(64, "of a wider input, those that go most with another", 1, 1000)

    #: None if no column varies.
    model: RelationModel | None = fitted()

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        cells = batch.cells
        is_category = self.is_category(cells)
        columns = related_columns(cells, is_category, self.max_columns)
        if len(columns):
            usual = 2 * int(np.clip(_ALL_PAIRS // len(columns), _FEWEST_PAIRS, _MOST_PAIRS))
            usual *= _MORE_FOR_CATEGORIES if is_category[columns].any() else 1
            self.model = RelationModel.fit(cells, is_category, columns, self.n_trees or usual, seed)

    def encode(self, batch: Batch) -> Encoding:
        if self.model is None:
            return Encoding(np.zeros((len(batch), 1), np.float32))
        return Encoding(self.model.evidence(batch.cells).astype(np.float32))
