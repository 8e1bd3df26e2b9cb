"""Columns whose cells are whole inputs of another kind: texts, vectors or images.

Each is a field of its row, with views of its own. Among the row's other values it only shows
whether its cell is there and can be read.
"""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from oodit.core import Array, Batch, Partition, Records, Source, TableForm, fitted
from oodit.core.cells import WORD, as_text, is_missing, map_distinct, object_array, sample_of_filled
from oodit.kinds.content import ContentKind
from oodit.kinds.image.kind import ImageKind
from oodit.kinds.table.columns.base import Column
from oodit.kinds.table.left_out import LeftOut
from oodit.kinds.text.kind import TextKind
from oodit.kinds.vector.kind import VectorKind


@dataclass(eq=False)
class ContentColumn(Column):
    is_measure = False
    kind_type: ClassVar[type[ContentKind]]
    #: For a type that is used beside other columns only on request.
    left_out_as: ClassVar[LeftOut | None] = None

    kind: ContentKind = fitted()

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        return cls.kind_type.recognises(sample, form)

    @classmethod
    def fit(cls, name: str, cells: Array, form: TableForm) -> Self:
        column = cls(name)
        records = Records(cells[~map_distinct(cells, is_missing, bool)], form=form)
        pieces = partial(records.in_pieces, cls.kind_type.chunk_rows)
        column.kind = cls.kind_type.fit_cells(
            Source(f"The column {name!r}", "cells", [Partition(pieces)])
        )
        return column

    def read_field(self, cells: Array, form: TableForm) -> tuple[Array, Batch]:
        """The column's own values, and an input for every cell: a stand-in where it has none."""
        values = np.where(map_distinct(cells, is_missing, bool), np.nan, 0.0)
        filled = np.flatnonzero(values == 0)
        pieces = [self._prepared(self.stand_in(), form)]
        places = np.zeros(len(cells), np.int64)
        if len(filled):
            pieces.append(self._prepared(cells[filled], form))
            values[filled[list(pieces[1].records.problems)]] = WORD
            places[filled[pieces[1].rows]] = 1 + np.arange(len(pieces[1]))
        return values, replace(Batch.join(pieces).take(places), records=Records([]))

    def _prepared(self, cells: Array, form: TableForm) -> Batch:
        return self.kind.prepare(self.kind.from_cells(Records(cells, form=form)))

    def stand_in(self) -> Array:
        """One cell."""
        return object_array([self.kind.blank_cell()])

    def as_cell(self, cell: Any, form: TableForm) -> Any:
        """As JSON can hold it. A path would lead nowhere from another folder."""
        if is_missing(cell):
            return None
        found = self.kind.from_cells(Records(object_array([cell]), form=form))
        return cell if found.problems else self.kind.as_cell(found.items[0])


@dataclass(eq=False)
class TextColumn(ContentColumn):
    type = "text"
    kind_type = TextKind
    left_out_as = LeftOut.TEXT


@dataclass(eq=False)
class ImageColumn(ContentColumn):
    type = "image"
    kind_type = ImageKind
    left_out_as = LeftOut.IMAGES

    def show_cell(self, value: float, cell: Any) -> str:
        is_name = isinstance(cell, str | os.PathLike) or is_missing(cell)
        return as_text(cell) if is_name else "(an image)"


@dataclass(eq=False)
class VectorColumn(ContentColumn):
    type = "vector"
    kind_type = VectorKind

    #: The training vector that lies nearest to their mean. Its views see nothing in it.
    typical: Array = fitted()

    @classmethod
    def fit(cls, name: str, cells: Array, form: TableForm) -> Self:
        column = super().fit(name, cells, form)
        vectors = column._prepared(sample_of_filled(cells), form).values
        column.typical = vectors[np.square(vectors - vectors.mean(axis=0)).sum(axis=1).argmin()]
        return column

    def stand_in(self) -> Array:
        return object_array([self.typical])

    def show_cell(self, value: float, cell: Any) -> str:
        return as_text(cell[:20].tolist() if isinstance(cell, np.ndarray) else cell)
