"""A tensor of an ONNX graph that stands in for an array, so that a formula in NumPy builds its own
graph. It has only as much of NumPy as oodit's formulas use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike
from onnx import helper

from oodit.core import Array

if TYPE_CHECKING:
    from oodit.export.graphs.builder import Graph

Operand: TypeAlias = "Value | Array | np.generic | float | list[int]"
#: A `Value`, or what NumPy made of one, which a type checker cannot follow.
Traced: TypeAlias = Any


def element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@dataclass(frozen=True, eq=False)
class Value(NDArrayOperatorsMixin):
    graph: "Graph"
    name: str

    def op(self, operator: str, *operands: Operand, **attributes: Any) -> "Value":
        return self.graph.op(operator, self, *operands, **attributes)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **unused: Any) -> Any:
        if ufunc in _FUNCTIONS:
            return _FUNCTIONS[ufunc](*operands)
        return self.graph.op(_OPERATORS[ufunc], *map(self.graph.number, operands))

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        return _FUNCTIONS[function](*arguments, **keywords)

    def __getitem__(self, index: tuple[slice, slice | int | None]) -> "Value":
        """Every row, and some columns, one column, or a new axis."""
        if (columns := index[1]) is None:
            return self.op("Unsqueeze", [1])
        if isinstance(columns, slice):
            return self.op("Slice", [columns.start or 0], [columns.stop or 2**62], [1])
        return self.op("Gather", columns, axis=1)

    def at(self, places: "Value") -> Traced:
        """Of a value with one axis. onnxruntime's Gather would copy each element on its own."""
        found = self.op("GatherElements", places.op("Reshape", [-1]))
        return found.op("Reshape", places.op("Shape"), allowzero=1)

    def astype(self, dtype: DTypeLike) -> "Value":
        return self.op("Cast", to=element_type(dtype))

    def reduce(self, how: str, axis: int = -1, keepdims: bool = False) -> "Value":
        return self.op(f"Reduce{how}", [axis], keepdims=int(keepdims))

    sum = partialmethod(reduce, "Sum")
    mean = partialmethod(reduce, "Mean")
    max = partialmethod(reduce, "Max")

    def argmax(self, axis: int) -> "Value":
        return self.op("ArgMax", axis=axis, keepdims=0)

    def clip(self: Traced, low: Any, high: Any = None) -> Traced:
        return np.maximum(self, low) if high is None else np.minimum(self.clip(low), high)

    def zeros(self, dtype: DTypeLike) -> "Value":
        """Of this value's shape."""
        return self.op("Shape").op("ConstantOfShape").astype(dtype)

    def smallest(self, k: int | None = None) -> list["Value"]:
        """Along the last axis: that many values or all, rising, and their places."""
        count = self.op("Shape", start=-1) if k is None else [k]
        return self.graph.several(2, "TopK", self, count, largest=0)


def _where(condition: Any, true: Any, false: Any) -> Value:
    graph = next(each.graph for each in (condition, true, false) if isinstance(each, Value))
    return graph.op("Where", condition, true, false)


def _row_products(subscripts: str, first: Value, second: Value, **unused: Any) -> Traced:
    assert subscripts == "ij,ij->i"
    return first.reduce("SumSquare") if first is second else (first * second).sum()


def _column_stack(values: Sequence[Value]) -> Value:
    return values[0].graph.op("Concat", *(each.op("Flatten") for each in values), axis=1)


def _interpolated(values: Value, knots: Array, heights: Array) -> Traced:
    """A piecewise-linear curve is the sum of the stretch covered in each piece, times its slope."""
    lengths = np.append(np.diff(knots), 1)
    slopes = np.append(np.diff(heights), 0) / lengths
    return ((values[:, None] - knots).clip(0, lengths) * slopes).sum() + heights[0]


def _count_below(rising: Array, values: Value) -> Value:
    """By a binary search."""
    steps = [2**power for power in reversed(range(len(rising).bit_length()))]
    padded = np.pad(rising, (1, 2 * steps[0] - 1 - len(rising)), constant_values=np.inf)
    bounds, below = values.graph.value(padded), values.zeros(np.int64)
    for step in np.array(steps):
        below += (bounds.at(below + step) < values).astype(np.int64) * step
    return below


_OPERATORS: dict[np.ufunc, str] = {
    np.absolute: "Abs",
    np.add: "Add",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.divide: "Div",
    np.equal: "Equal",
    np.exp: "Exp",
    np.greater: "Greater",
    np.isinf: "IsInf",
    np.isnan: "IsNaN",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.log: "Log",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.power: "Pow",
    np.sqrt: "Sqrt",
    np.subtract: "Sub",
}
#: Those that take an axis work along the last one. Counts and ranks are doubles.
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.argsort: lambda values, axis, kind=None: values.smallest()[1].astype(float),
    np.column_stack: _column_stack,
    np.count_nonzero: lambda truths, axis: truths.astype(float).sum(),
    np.einsum: _row_products,
    np.interp: _interpolated,
    np.linalg.norm: lambda values, axis: np.sqrt(values.reduce("SumSquare")),
    np.log1p: lambda values: np.log(values + 1),
    np.pad: lambda values, widths: values.op("Pad", np.transpose(widths).ravel()),
    np.searchsorted: _count_below,
    np.sort: lambda values, axis: values.smallest()[0],
    np.square: lambda values: values * values,
    np.where: _where,
}
