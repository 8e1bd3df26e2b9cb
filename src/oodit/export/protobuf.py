"""From a `Graph` to ONNX's own objects."""

from pathlib import Path

import onnx
from onnx import helper, numpy_helper

from oodit import __version__
from oodit.export.graphs.builder import OPSET, TRACED, Graph, Node

_IR_VERSION = 9


def as_model(graph: Graph, description: str, properties: dict[str, str]) -> onnx.ModelProto:
    # A user's own graph may use later versions of operators. oodit's mean the same in those.
    opset = max([OPSET, *(n.attributes["opset"] for n in graph.nodes if n.operator == TRACED)])
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 2)]
    model = helper.make_model(
        _as_graph(graph),
        opset_imports=opsets,
        ir_version=max(_IR_VERSION, helper.find_min_ir_version_for(opsets)),
        producer_name="oodit",
        producer_version=__version__,
        doc_string=description,
    )
    helper.set_model_props(model, properties)
    return model


def _as_graph(graph: Graph) -> onnx.GraphProto:
    nodes: list[onnx.NodeProto] = []
    constants = [numpy_helper.from_array(array, name) for name, array in graph.constants.items()]
    for node in graph.nodes:
        if node.operator == TRACED:
            # Its names are torch's, and would clash with those of a second backbone.
            traced = onnx.compose.add_prefix_graph(node.attributes["graph"], f"{node.outputs[0]}/")
            nodes += _joined(node, traced)
            constants += traced.initializer
        else:
            nodes.append(_as_node(node))
    inputs = [helper.make_tensor_value_info(*port) for port in graph.inputs]
    outputs = [helper.make_tensor_value_info(*port) for port in graph.outputs]
    return helper.make_graph(nodes, graph.fresh_name(), inputs, outputs, constants)


def _as_node(node: Node) -> onnx.NodeProto:
    attributes = {
        name: _as_graph(value) if isinstance(value, Graph) else value
        for name, value in node.attributes.items()
    }
    # onnxruntime 1.20 names the nodes that it fuses after these, and refuses two of one name.
    return helper.make_node(node.operator, node.inputs, node.outputs, node.outputs[0], **attributes)


def _joined(node: Node, traced: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The traced nodes, wired to the input and the outputs of the node that stood for them."""
    entry = helper.make_node("Identity", node.inputs, [traced.input[0].name])
    exits = [
        helper.make_node("Identity", [port.name], [name])
        for port, name in zip(traced.output, node.outputs, strict=True)
    ]
    return [entry, *traced.node, *exits]


def describe_ports(path: Path) -> list[tuple[str, str, str, list[int | str]]]:
    """For each input and output of a file: which it is, its name, its type and its shape."""
    graph = onnx.load(path).graph
    described = []
    for side, ports in (("input", graph.input), ("output", graph.output)):
        for port in ports:
            tensor = port.type.tensor_type
            dtype = onnx.TensorProto.DataType.Name(tensor.elem_type).lower()
            shape = [axis.dim_param or axis.dim_value for axis in tensor.shape.dim]
            described.append((side, port.name, f"tensor({dtype})", shape))
    return described
