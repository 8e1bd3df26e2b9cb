"""Inputs that are rows of numbers."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from oodit.core import (
    Array,
    Batch,
    DefaultViews,
    Kind,
    ReadPlan,
    Records,
    Source,
    Stateful,
    TableForm,
)
from oodit.core.cells import MOST
from oodit.core.records import non_finite_rows
from oodit.errors import InputError
from oodit.kinds.abilities import (
    Columns,
    Explainer,
    Explains,
    FirstValues,
    Preview,
    Previews,
    Variable,
)
from oodit.kinds.content import ContentKind
from oodit.kinds.vector import cells, defaults, shifts
from oodit.kinds.vector.columns import FirstCells, PositionExplainer, warn_of_wild_values
from oodit.numerics.backbones.base import Backbone, BackboneSpec, is_onnx
from oodit.numerics.geometry.scaling import LARGEST, size_factors, times_factors
from oodit.options import Options
from oodit.sources.memory import check_vector_width
from oodit.sources.parsing.numbers import NumberFormat, RowMarks

#: Of wider vectors, too many rows would hold some column's extreme.
_MOST_WATCHED = 256


@dataclass(eq=False)
class VectorKind(ContentKind, Columns, Explains, Previews):
    name = "vectors"
    stored_types: ClassVar[dict[str, type[Stateful]]] = {"vectors/explainer": PositionExplainer}

    #: More than one axis if arrays were flattened on request.
    shape: list[int]
    #: "bytes", "unit" (floats within 0 to 1) or "other". Pixels come in either of the first two.
    scale: str
    #: The values are the inputs times these, unless all are 1: see `size_factors`.
    factors: Array | None = None

    @classmethod
    def infer(cls, source: Source, options: Options) -> tuple[Kind, Source]:
        if options.kind == "images":
            raise InputError(
                f"{source.title} holds vectors, which cannot be read as images. Reshape it to "
                "(images, height, width) first."
            )
        return super().infer(source, options)

    @classmethod
    def fit(cls, source: Source) -> Self:
        first = next(source.chunks()).items
        width = math.prod(first.shape[1:])
        if width == 0:
            raise InputError(
                f"{source.title} has 0 feature(s) (shape={first.shape}) while a minimum of 1 is "
                "required."
            )
        check_vector_width(width, source.title)
        scale = "bytes" if first.dtype == np.uint8 else "other"
        return cls(list(first.shape[1:]), scale, _factors(first.reshape(len(first), -1)))

    @classmethod
    def recognises(cls, sample: Array, form: TableForm) -> bool:
        width, share = cells.usual_width(sample[:: 1 + len(sample) // 100])
        return width > 1 and share >= MOST

    @classmethod
    def fit_cells(cls, source: Source) -> Self:
        first = next(source.chunks()).items[:200]
        width, _ = cells.usual_width(first)
        if not width:
            raise InputError(f"{source.title} holds no vectors, such as [0.1, 0.2].")
        check_vector_width(width, source.title)
        return cls([width], "other", _factors(cells.stacked(first, width)[0]))

    def from_cells(self, records: Records) -> Records:
        rows, problems = cells.stacked(records.items, self.width)
        return replace(records, items=rows).with_problems(problems)

    def from_table(self, chunk: Records, source: Source) -> Records:
        """A table of numbers, with its columns in their order."""
        form = replace(chunk.form, row_marks=RowMarks(list(chunk.items.values())))
        columns = {name: NumberFormat().read(each, form) for name, each in chunk.items.items()}
        for name, numbers in columns.items():
            if np.isinf(numbers).all():
                raise InputError(
                    f"{source.title} is a table whose column {name!r} holds no numbers, but the "
                    "model takes vectors."
                )
        return replace(chunk, items=np.column_stack(list(columns.values())))

    def read_plan(self) -> ReadPlan:
        plan = super().read_plan()
        return replace(plan, vectors=plan.columns)

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def _watched(self) -> int:
        return self.width if self.width <= _MOST_WATCHED else 0

    def describe(self) -> str:
        return f"vectors of {self.width:,} values{self.from_column()}"

    def first_values(self) -> FirstValues | None:
        return FirstCells(self.width, []) if self._watched else None

    def learn_values(self, values: Array) -> None:
        if values.min() >= 0 and values.max() <= 1:
            self.scale = "unit"
        if self.scale != "bytes":
            warn_of_wild_values(values, lambda at, value: f"column {at} = {self._show(at, value)}")

    def _show(self, column: int, value: float, digits: int = 6) -> str:
        return f"{value / (1 if self.factors is None else self.factors[column]):.{digits}g}"

    def previews(self, batch: Batch) -> list[Preview]:
        given = batch if self.factors is None else Batch(batch.values / self.factors)
        return super().previews(given)

    def in_full(self, batch: Batch) -> list[list[float]]:
        values = batch.flat if self.factors is None else batch.flat / self.factors
        return [[float(f"{value:.4g}") for value in row] for row in values.tolist()]

    def adapt(self, source: Source) -> Source:
        if source.holds == "images" and len(self.shape) > 1:
            if isinstance(next(source.chunks(), Records(np.zeros(0))).items, list):
                raise InputError(f"{source.title} holds images, not vectors of numbers.")
            return source
        return super().adapt(source)

    def prepare(self, records: Records) -> Batch:
        given = records.items
        rows = given.reshape(len(given), -1)
        if rows.shape[1] != self.width:
            raise InputError(
                f"X has {rows.shape[1]} features, but Detector is expecting {self.width} features "
                f"as input: its rows have the shape {given.shape[1:]}, not {tuple(self.shape)}."
            )
        self._check_scale(rows)
        # float64 stays: a column may vary by less than float32 resolves at its size.
        values = rows.astype(np.float64 if rows.dtype.itemsize > 4 else np.float32)
        if self.factors is not None:
            values = times_factors(values, self.factors)
        np.clip(values, -LARGEST, LARGEST, out=values)
        return Batch.of(records.with_problems(non_finite_rows(rows)), values, given)

    def _check_scale(self, rows: Array) -> None:
        if self.scale == "bytes" and rows.dtype.kind == "f":
            finite = rows[np.isfinite(rows)]
            if finite.any() and finite.min() >= 0 and finite.max() <= 1:
                raise InputError(
                    "the model was fitted on bytes from 0 to 255, but these are floats from 0 to "
                    "1. Pass bytes, or multiply by 255."
                )
        if self.scale == "unit" and rows.dtype == np.uint8 and rows.max() > 1:
            raise InputError(
                "the model was fitted on values from 0 to 1, but these are bytes from 0 to 255. "
                "Pass floats, divided by 255."
            )

    def default_views(self, values: Array, classes: int) -> DefaultViews:
        if defaults.looks_like_embeddings(values):
            return defaults.given_embedding_views(classes)
        views = defaults.column_views("raw(standardise=true)", classes)
        return DefaultViews("columns of measurements", views)

    def input_views(self, values: Array) -> list[str]:
        is_one_scale = self.scale != "other" or defaults.looks_like_embeddings(values)
        return defaults.light_views("raw" if is_one_scale else "raw(standardise=true)")

    def fit_explainer(self, values: Array) -> Explainer:
        return PositionExplainer(self.factors)

    @classmethod
    def takes_backbone(cls, location: str) -> bool:
        return is_onnx(location)

    @classmethod
    def open_backbone(cls, spec: BackboneSpec) -> Backbone:
        from oodit.numerics.backbones.onnx_file import OnnxModel

        return OnnxModel(spec)

    def n_features(self) -> int:
        return self.width

    def plain_representation(self, values: Array) -> str:
        spread = values[:5000].std(axis=0)
        low, high = np.quantile(spread[spread > 0], [0.1, 1]) if spread.any() else (1, 1)
        return "raw(standardise=true)" if high > 10 * low else "raw"

    def shifted(self, batch: Batch, random: Generator) -> dict[str, Batch]:
        factors = 1 if self.factors is None else self.factors
        return {
            name: Batch(values, shifts.in_form_of(batch.originals, values / factors))
            for name, values in shifts.shifted_rows(batch.values, random).items()
        }

    def example(self) -> Batch:
        dtype = np.uint8 if self.scale == "bytes" else np.float32
        return self.prepare(Records(np.zeros((1, *self.shape), dtype)))

    def json_schema(self) -> dict[str, Any]:
        sizes = dict.fromkeys(("minItems", "maxItems"), self.width)
        return {"type": "array", "items": {"type": "number"}} | sizes

    def batching_key(self, given: Any) -> Hashable | None:
        # Whether floats stand for bytes is judged over all that are read together.
        is_plain = isinstance(given, list) and {*map(type, given)} <= {int, float}
        return len(given) if is_plain and self.scale != "bytes" else None

    def as_cell(self, item: Array) -> list[float]:
        return [*item.ravel().tolist()]

    def variables(self) -> list[Variable]:
        return [
            Variable(f"column {n}", (), partial(self._show, n, digits=4))
            for n in range(self._watched)
        ]

    def variable_cells(self, batch: Batch) -> Array:
        return batch.values[:, : self._watched]


def _factors(rows: Array) -> Array | None:
    factors = size_factors(rows[:: 1 + len(rows) // 500].astype(np.float64))
    return None if np.all(factors == 1) else factors
