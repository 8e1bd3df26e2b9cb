"""Columns of numbers, in a vector or a table, and the values that stand out in them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oodit.core import Array, Batch, Reason
from oodit.errors import counted, joined, warn
from oodit.kinds.abilities import Explainer, FirstValues
from oodit.numerics.geometry.scaling import rounded_to_spread
from oodit.numerics.relations.model import CLEAR_EVIDENCE, RelationModel
from oodit.numerics.wild_values import is_tame, tame_limits


class FirstCells(FirstValues):
    """A column's lowest and highest value so far, its first gap, and each category's first row."""

    def __init__(self, width: int, category_columns: list[int]) -> None:
        self._highest = np.full((2, width), -np.inf)
        self._had = np.zeros((2, width), bool)
        self._codes = {column: np.zeros(0) for column in category_columns}

    def among(self, cells: Array) -> Array:
        found = []
        for highest, values in zip(self._highest, (cells, -cells), strict=True):
            finite = np.where(np.isfinite(values), values, -np.inf)
            found.append(finite.argmax(axis=0)[finite.max(axis=0) > highest])
            np.maximum(highest, finite.max(axis=0), out=highest)
        for had, has in zip(self._had, (np.isnan(cells), np.isinf(cells)), strict=True):
            found.append(has.argmax(axis=0)[has.any(axis=0) & ~had])
            had |= has.any(axis=0)
        for column, known in self._codes.items():
            codes, rows = np.unique(cells[:, column], return_index=True)
            found.append(rows[~np.isin(codes, known)])
            self._codes[column] = np.union1d(known, codes)
        return np.unique(np.concatenate(found))


_NAMED = 5


def warn_of_wild_values(values: Array, show: Callable[[int, float], str]) -> None:
    """`show` writes a value of the column at a place, with that column's name."""
    limits = tame_limits(values)
    places = np.flatnonzero(np.isfinite(limits).any(axis=0))
    found = []
    for place in places[:_NAMED].tolist():
        cells = values[np.isfinite(values[:, place]), place]
        wild = cells[~is_tame(cells, limits[:, place])]
        farthest = float(wild[np.abs(wild - np.median(cells)).argmax()])
        alike = "" if np.all(wild == farthest) else " or the like"
        found.append(f"{show(place, farthest)}{alike} in {counted(len(wild), 'row')}")
    if found:
        more = f", and {counted(len(places) - _NAMED, 'more column')}" * (len(places) > _NAMED)
        warn(
            f"Some training values lie far from all the others: {'; '.join(found)}{more}. They "
            "have no part in the scaling. If they mark gaps or faults, remove them."
        )


@dataclass(eq=False)
class PositionExplainer(Explainer):
    """Columns go by their positions, from 0."""

    #: Those of the kind.
    factors: Array | None = None

    def explain(self, batch: Batch, relations: RelationModel | None = None) -> list[Reason]:
        found = [Reason()] * len(batch)
        if relations is None:
            return found
        cells, features = batch.cells, relations.features
        columns, evidence = relations.suspects(cells)
        expected = relations.expected(cells, columns)
        spreads = features.scale[np.searchsorted(features.numbers, columns)]
        for row in np.flatnonzero((evidence >= CLEAR_EVIDENCE) & np.isfinite(expected)):
            column = int(columns[row])
            factor = 1 if self.factors is None else self.factors[column]
            cell = f"{cells[row, column] / factor:.6g}"
            value = rounded_to_spread(expected[row] / factor, spreads[row] / factor)
            sources = [f"column {source}" for source in relations.sources_of(column)]
            reason = f"column {column} = {cell}, expected about {value:.6g}"
            reason += f" from {joined(sources)}" if sources else ""
            found[row] = Reason("cell", reason, str(column), cell, value)
        return found
