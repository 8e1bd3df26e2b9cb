"""Inputs that are rows of numbers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from oodit.arrays import Array
from oodit.data import limits
from oodit.data.cells import read_numbers
from oodit.data.schema import Prepared, Schema, non_finite_rows
from oodit.data.source import Records, Source
from oodit.errors import InputError
from oodit.numerics.geometry.scaling import LARGEST


@dataclass(eq=False)
class VectorSchema(Schema):
    kind = "vectors"

    #: More than one axis if arrays were flattened on request.
    shape: list[int]
    #: "bytes", "unit" (floats within 0 to 1) or "other". Pixels come in either of the first two.
    scale: str

    @classmethod
    def fit(cls, source: Source) -> "VectorSchema":
        first = next(_as_arrays(source).chunks()).items
        width = math.prod(first.shape[1:])
        if width == 0:
            raise InputError(
                f"{source.title} has 0 feature(s) (shape={first.shape}) while a minimum of 1 is "
                "required."
            )
        if width > limits.VECTOR_WIDTH:
            raise InputError(
                f"{source.title} has {width:,} values a row; the limit is {limits.VECTOR_WIDTH:,}."
            )
        return cls(list(first.shape[1:]), "bytes" if first.dtype == np.uint8 else "other")

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    def describe(self) -> str:
        return f"vectors of {self.width:,} values"

    def blank(self) -> Array:
        return np.zeros((1, self.width), np.float32)

    def learn_range(self, values: Array) -> None:
        if values.min() >= 0 and values.max() <= 1:
            self.scale = "unit"

    def adapt(self, source: Source) -> Source:
        flattened = source.kind == "images" and len(self.shape) > 1
        if source.kind == "table" or flattened:
            return _as_arrays(source)
        return super().adapt(source)

    def prepare(self, chunk: Records) -> Prepared:
        given = chunk.items
        rows = given.reshape(len(given), -1)
        if rows.shape[1] != self.width:
            raise InputError(
                f"X has {rows.shape[1]} features, but Detector is expecting {self.width} features "
                f"as input: its rows have the shape {given.shape[1:]}, not {tuple(self.shape)}."
            )
        problems = non_finite_rows(rows)
        self._check_scale(rows)
        # float64 stays: a column may vary by less than float32 resolves at its size.
        values = rows.astype(np.float64 if rows.dtype.itemsize > 4 else np.float32)
        return Prepared.of(chunk, np.clip(values, -LARGEST, LARGEST, out=values), given, problems)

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


def _as_arrays(source: Source) -> Source:
    """A table of numbers as vectors, its columns in their order."""

    def chunks() -> Iterator[Records]:
        for chunk in source.chunks():
            if isinstance(chunk.items, list):
                raise InputError(f"{source.title} holds {source.kind}, not vectors of numbers.")
            if isinstance(chunk.items, dict):
                columns = {name: read_numbers(c, chunk.decimal) for name, c in chunk.items.items()}
                for name, numbers in columns.items():
                    if len(numbers) and np.isinf(numbers).all():
                        raise InputError(
                            f"{source.title} is a table whose column {name!r} holds no numbers, "
                            "but the model takes vectors."
                        )
                chunk = replace(chunk, items=np.column_stack(list(columns.values())))
            if len(chunk):
                yield chunk

    return replace(source, kind="vectors", chunks=chunks)
