"""The exact pass of a backbone, inside the graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oodit.export.graphs.builder import Graph
from oodit.export.graphs.value import Traced, Value
from oodit.numerics.backbones.exact.formula import Formula, Read
from oodit.numerics.backbones.exact.weights import Weights

_OPERATORS = {
    **{"floor": "Floor", "sqrt": "Sqrt", "abs": "Abs", "minimum": "Min", "maximum": "Max"},
    **{"amin": "Min", "amax": "Max", "sum": "Sum"},
}


class InGraph(Formula):
    """Its loops share the weights, which lie in the graph around them."""

    def __init__(self, graph: Graph, weights: Weights) -> None:
        self.graph = self.body = graph
        self.weights = weights
        self._names: dict[tuple[Any, ...], str] = {}

    def of_each(self, pictures: Traced, size: Sequence[int], read: Read) -> list[Traced]:
        """`outputs`, for a stack of (height, width, 3) levels. They take turns, to bound memory."""
        return self._scan(
            lambda one: self.outputs(self.weights, one, size, read), pictures, np.uint8
        )

    def for_each(self, function: Callable[[Any], Any], stack: Any) -> Any:
        return self._scan(lambda one: [function(one)], stack, np.float32)[0]

    def _scan(self, function: Callable[[Any], list[Any]], stack: Any, dtype: type) -> list[Any]:
        """Each of the stack has three axes, and each result two."""
        outer = self.body
        body = self.body = outer.inner()
        found = function(
            body.input(body.fresh_name(), dtype, [body.fresh_name() for _ in range(3)])
        )
        for each in found:
            body.output(body.fresh_name(), each, np.float32, [body.fresh_name() for _ in range(2)])
        self.body = outer
        return outer.several(len(found), "Scan", stack, body=body.as_proto(), num_scan_inputs=1)

    def constant(self, values: Any, dtype: type = np.float32) -> Any:
        array: Any = np.asarray(values, dtype)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._names:
            self._names[key] = self.graph.value(array).name
        return Value(self.body, self._names[key])

    def cast(self, values: Any, dtype: type) -> Any:
        return values.astype(dtype)

    def each(self, function: str, *values: Any) -> Any:
        return self.body.op(_OPERATORS[function], *values)

    def over(self, function: str, values: Any, axis: int) -> Any:
        return values.reduce(_OPERATORS[function], axis, keepdims=True)

    def arranged(self, values: Any, shape: Sequence[int], order: Sequence[int] = ()) -> Any:
        shaped = values.op("Reshape", list(shape))
        return shaped.op("Transpose", perm=order) if order else shaped

    def part(self, values: Any, start: int, stop: int) -> Any:
        return values.op("Slice", [start], [stop], [0])

    def joined(self, *values: Any) -> Any:
        return self.body.op("Concat", *values, axis=0)

    def product(self, levels: Any, weights: Any) -> Any:
        sums = levels.astype(np.uint8).op("MatMulInteger", weights.astype(np.int8))
        return sums.astype(np.float32)
