"""Writing an ONNX graph as if it were NumPy."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 18, 9
FLOAT, DOUBLE, INT = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.INT64


@dataclass
class Graph:
    nodes: list[Any] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)
    inputs: list[Any] = field(default_factory=list)
    _numbers: Iterator[int] = field(default_factory=itertools.count)
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def fresh_name(self) -> str:
        return f"oodit/{next(self._numbers)}"

    def inner(self) -> "Graph":
        """For the body of a loop, which may use this graph's values."""
        return Graph(_numbers=self._numbers)

    def input(self, name: str, dtype: int, shape: Sequence[int | str]) -> "Value":
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return Value(self, name)

    def constant(self, array: Any) -> "Value":
        """A Python float is a double and an int an int64. Nothing is cast by itself."""
        self.constants.append(numpy_helper.from_array(np.asarray(array), name := self.fresh_name()))
        return Value(self, name)

    def double(self, array: Any) -> "Value":
        """Stored in its own type, to keep the file small."""
        return self.constant(array).cast(DOUBLE)

    def several(
        self, count: int, operator: str, *arguments: Any, **attributes: Any
    ) -> list["Value"]:
        names = [
            "" if a is None else (a if isinstance(a, Value) else self.constant(a)).name
            for a in arguments
        ]
        outputs = [self.fresh_name() for _ in range(count)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return [Value(self, name) for name in outputs]

    def op(self, operator: str, *arguments: Any, **attributes: Any) -> "Value":
        return self.several(1, operator, *arguments, **attributes)[0]

    def shared(self, key: Hashable, build: Callable[[], Any]) -> Any:
        if key not in self._shared:
            self._shared[key] = build()
        return self._shared[key]

    def finish(self, outputs: Mapping[str, tuple["Value", int, Sequence[int | str]]]) -> Any:
        self.nodes += [
            helper.make_node("Identity", [v.name], [name]) for name, (v, _, _) in outputs.items()
        ]
        ends = [helper.make_tensor_value_info(name, *form) for name, (_, *form) in outputs.items()]  # type: ignore[arg-type]
        return helper.make_graph(self.nodes, self.fresh_name(), self.inputs, ends, self.constants)


def _binary(operator: str, swapped: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(value: "Value", other: Any) -> "Value":
        return value.graph.op(operator, *((other, value) if swapped else (value, other)))

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    graph: Graph
    name: str

    __array_ufunc__ = None  # so that `array - value` comes to `__rsub__`
    __add__, __sub__, __rsub__ = _binary("Add"), _binary("Sub"), _binary("Sub", swapped=True)
    __mul__, __truediv__, __matmul__ = _binary("Mul"), _binary("Div"), _binary("MatMul")
    __gt__, __lt__, __and__, __or__ = (
        _binary("Greater"),
        _binary("Less"),
        _binary("And"),
        _binary("Or"),
    )

    def op(self, operator: str, *arguments: Any, **attributes: Any) -> "Value":
        return self.graph.op(operator, self, *arguments, **attributes)

    def cast(self, dtype: int) -> "Value":
        return self.op("Cast", to=dtype)

    def reduce(self, how: str, axis: int = -1, keep: bool = False) -> "Value":
        """`how` is Sum, Mean, Max or SumSquare."""
        return self.op(f"Reduce{how}", [axis], keepdims=int(keep))

    def columns(self, start: int, stop: int) -> "Value":
        return self.op("Slice", [start], [stop], [1])

    def clip(self, low: float, high: float = np.inf) -> "Value":
        return self.op("Max", float(low)).op("Min", float(high))

    def widened(self, axis: int = -1) -> "Value":
        return self.op("Unsqueeze", [axis])

    def where(self, true: Any, false: Any) -> "Value":
        return self.op("Where", true, false)

    def top(self, k: int, largest: bool) -> list["Value"]:
        """Along the last axis: the values, in order, and their places."""
        return self.graph.several(2, "TopK", self, [k], largest=int(largest))


def side_by_side(values: Sequence[Value]) -> Value:
    return values[0].op("Concat", *values[1:], axis=1)
