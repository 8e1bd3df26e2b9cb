"""An ONNX graph, built one operation at a time."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from oodit import __version__
from oodit.export.graphs.value import Operand, Traced, Value, element_type

OPSET, _IR_VERSION = 18, 9
#: The names of what an exported detector gives.
OUTPUTS = ("score", "p_value")


class Port(NamedTuple):
    """An input or an output of a graph."""

    name: str
    dtype: DTypeLike
    shape: Sequence[int | str]


@dataclass(eq=False)
class Graph:
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[onnx.TensorProto] = field(default_factory=list)
    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    _opset: int = OPSET
    _numbers: Iterator[int] = field(default_factory=itertools.count)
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

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> Traced:
        self.inputs.append(Port(self._input_name or name, dtype, shape))
        return Value(self, self.inputs[-1].name)

    def output(self, name: str, value: Traced, dtype: DTypeLike, shape: Sequence[Any]) -> None:
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        self.outputs.append(Port(name, dtype, shape))

    def value(self, operand: Operand) -> Value:
        """A constant keeps its own type: a Python float is a double, and an int an int64."""
        if isinstance(operand, Value):
            return operand
        self.constants.append(numpy_helper.from_array(np.asarray(operand), self.fresh_name()))
        return Value(self, self.constants[-1].name)

    def number(self, operand: Operand) -> Value:
        """For arithmetic, which is in doubles. Only NumPy's integers and truths keep their type."""
        if isinstance(operand, int | float):
            return self.value(float(operand))
        is_narrow = getattr(operand, "dtype", None) == np.float32  # it keeps the file small
        return self.value(operand).astype(float) if is_narrow else self.value(operand)

    def several(self, count: int, operator: str, *operands: Operand, **more: Any) -> list[Value]:
        """An operation with `count` results."""
        inputs = [self.value(operand).name for operand in operands]
        outputs = [self.fresh_name() for _ in range(count)]
        # onnxruntime 1.20 names the nodes that it fuses after these, and refuses two of one name.
        self.nodes.append(helper.make_node(operator, inputs, outputs, outputs[0], **more))
        return [Value(self, name) for name in outputs]

    def op(self, operator: str, *operands: Operand, **attributes: Any) -> Value:
        return self.several(1, operator, *operands, **attributes)[0]

    def include(self, other: onnx.GraphProto, opset: int, given: Value) -> list[Value]:
        """The outputs, as doubles, of a graph from elsewhere whose one input is float32."""
        # Its names would clash with those of a second backbone.
        other = onnx.compose.add_prefix_graph(other, f"{self.fresh_name()}/")
        entry = helper.make_node("Identity", [given.astype(np.float32).name], [other.input[0].name])
        self.nodes += [entry, *other.node]
        self.constants += other.initializer
        # It may use later versions of operators. oodit's mean the same in those.
        self._opset = max(self._opset, opset)
        return [Value(self, port.name).astype(float) for port in other.output]

    def as_proto(self) -> onnx.GraphProto:
        inputs, outputs = (
            [helper.make_tensor_value_info(p.name, element_type(p.dtype), p.shape) for p in ports]
            for ports in (self.inputs, self.outputs)
        )
        return helper.make_graph(self.nodes, self.fresh_name(), inputs, outputs, self.constants)

    def as_model(self, description: str, properties: dict[str, str]) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", self._opset), helper.make_opsetid("ai.onnx.ml", 2)]
        model = helper.make_model(
            self.as_proto(),
            opset_imports=opsets,
            ir_version=max(_IR_VERSION, helper.find_min_ir_version_for(opsets)),
            producer_name="oodit",
            producer_version=__version__,
            doc_string=description,
        )
        helper.set_model_props(model, properties)
        return model
