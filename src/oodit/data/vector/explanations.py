"""Naming the value of a vector that the others contradict."""

from dataclasses import dataclass

import numpy as np

from oodit.data.batch import Batch
from oodit.data.schema import Explainer, Explanation
from oodit.errors import joined
from oodit.numerics.geometry.scaling import rounded_to_spread
from oodit.numerics.relations.model import CLEAR_EVIDENCE, RelationModel


@dataclass(eq=False)
class PositionExplainer(Explainer):
    """Columns go by their positions, from 0."""

    def explain(self, batch: Batch, relations: RelationModel | None = None) -> list[Explanation]:
        found = [Explanation()] * len(batch)
        if relations is None:
            return found
        cells, features = batch.cells, relations.features
        columns, evidence = relations.suspects(cells)
        expected = relations.expected(cells, columns)
        spreads = features.scale[np.searchsorted(features.numbers, columns)]
        for row in np.flatnonzero((evidence >= CLEAR_EVIDENCE) & np.isfinite(expected)):
            column = int(columns[row])
            cell, value = (
                f"{cells[row, column]:.6g}",
                rounded_to_spread(expected[row], spreads[row]),
            )
            sources = [f"column {source}" for source in relations.sources_of(column)]
            reason = f"column {column} = {cell}, expected about {value:.6g}"
            reason += f" from {joined(sources)}" if sources else ""
            found[row] = Explanation(reason, str(column), cell, value)
        return found
