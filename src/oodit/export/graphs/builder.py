"""Writing an ONNX graph as if it were NumPy.

A graph is plain data, which `export/protobuf.py` turns into a file.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from oodit.core import Array

OPSET = 18
#: Element types, as the ONNX standard numbers them.
FLOAT, BYTE, INT, STRING, DOUBLE = 1, 2, 7, 8, 11
NUMPY_TYPES = {FLOAT: np.float32, BYTE: np.uint8, STRING: object, DOUBLE: np.float64}
#: The names of what an exported detector gives.
OUTPUTS = ("score", "p_value")
#: Stands for a whole graph from elsewhere, which is in the node's attributes `graph` and `opset`.
TRACED = "oodit.Traced"

#: A Python float is a double and an int an int64. None leaves an optional input out.
Operand: TypeAlias = "Value | Array | np.generic | float | list[int] | None"
Shared = TypeVar("Shared")


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


class Port(NamedTuple):
    """An input or an output of a graph."""

    name: str
    dtype: int
    shape: Sequence[int | str]


@dataclass(eq=False)
class Graph:
    nodes: list[Node] = field(default_factory=list)
    constants: dict[str, Array] = field(default_factory=dict)
    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    _numbers: Iterator[int] = field(default_factory=itertools.count)
    _shared: dict[Hashable, Any] = field(default_factory=dict)
    _input_name: str | None = None

    def fresh_name(self) -> str:
        return f"oodit/{next(self._numbers)}"

    def inner(self) -> "Graph":
        """For the body of a loop, which may use this graph's values."""
        return Graph(_numbers=self._numbers)

    @contextmanager
    def naming_inputs(self, name: str) -> Iterator[None]:
        """The input that is declared in the block gets this name instead of its own."""
        self._input_name = name
        try:
            yield
        finally:
            self._input_name = None

    def input(self, name: str, dtype: int, shape: Sequence[int | str]) -> "Value":
        name = self._input_name or name
        self.inputs.append(Port(name, dtype, shape))
        return Value(self, name)

    def output(self, name: str, value: "Value", dtype: int, shape: Sequence[int | str]) -> None:
        self.nodes.append(Node("Identity", [value.name], [name], {}))
        self.outputs.append(Port(name, dtype, shape))

    def constant(self, array: Operand) -> "Value":
        """Nothing is cast by itself."""
        name = self.fresh_name()
        self.constants[name] = np.asarray(array)
        return Value(self, name)

    def double(self, array: Array) -> "Value":
        """Stored in its own type, to keep the file small."""
        return self.constant(array).cast(DOUBLE)

    def several(
        self, count: int, operator: str, *operands: Operand, **attributes: Any
    ) -> list["Value"]:
        """An operation with `count` results."""
        inputs = [self._name_of(operand) for operand in operands]
        outputs = [self.fresh_name() for _ in range(count)]
        self.nodes.append(Node(operator, inputs, outputs, attributes))
        return [Value(self, name) for name in outputs]

    def op(self, operator: str, *operands: Operand, **attributes: Any) -> "Value":
        return self.several(1, operator, *operands, **attributes)[0]

    def shared(self, key: Hashable, build: Callable[[], Shared]) -> Shared:
        """Build once for all the scorers that ask, as `Encoding.shared` computes once."""
        if key not in self._shared:
            self._shared[key] = build()
        built: Shared = self._shared[key]
        return built

    def _name_of(self, operand: Operand) -> str:
        if operand is None:
            return ""
        return operand.name if isinstance(operand, Value) else self.constant(operand).name


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph."""

    graph: Graph
    name: str

    __array_ufunc__ = None  # so that `array - value` comes to `__rsub__`

    def op(self, operator: str, *operands: Operand, **attributes: Any) -> "Value":
        return self.graph.op(operator, self, *operands, **attributes)

    def __add__(self, other: Operand) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.op("Sub", other)

    def __rsub__(self, other: Operand) -> "Value":
        return self.graph.op("Sub", other, self)

    def __mul__(self, other: Operand) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: Operand) -> "Value":
        return self.op("MatMul", other)

    def __gt__(self, other: Operand) -> "Value":
        return self.op("Greater", other)

    def __lt__(self, other: Operand) -> "Value":
        return self.op("Less", other)

    def __and__(self, other: Operand) -> "Value":
        return self.op("And", other)

    def __or__(self, other: Operand) -> "Value":
        return self.op("Or", other)

    def __pow__(self, power: float) -> "Value":
        return self.op("Sqrt") if power == 0.5 else self.op("Pow", float(power))

    def sum(self, axis: int) -> "Value":
        return self.reduce("Sum", axis)

    def cast(self, dtype: int) -> "Value":
        return self.op("Cast", to=dtype)

    def reduce(
        self, how: Literal["Sum", "Mean", "Max", "SumSquare"], axis: int = -1, keep: bool = False
    ) -> "Value":
        return self.op(f"Reduce{how}", [axis], keepdims=int(keep))

    def columns(self, start: int, stop: int) -> "Value":
        return self.op("Slice", [start], [stop], [1])

    def last_column(self) -> "Value":
        return self.op("Gather", -1, axis=1)

    def clip(self, low: float, high: float = np.inf) -> "Value":
        return self.op("Max", float(low)).op("Min", float(high))

    def widened(self, axis: int = -1) -> "Value":
        return self.op("Unsqueeze", [axis])

    def zeros(self, dtype: int) -> "Value":
        """Of this value's shape."""
        return self.op("Shape").op("ConstantOfShape").cast(dtype)

    def where(self, true: Operand, false: Operand) -> "Value":
        return self.op("Where", true, false)

    def smallest(self, k: int) -> list["Value"]:
        """Along the last axis: the values, rising, and their places."""
        return self.graph.several(2, "TopK", self, [k], largest=0)


def side_by_side(values: Sequence[Value]) -> Value:
    return values[0].op("Concat", *values[1:], axis=1)
