"""Finding an ONNX classifier's head and layers in its graph."""

from typing import Any, NamedTuple

import numpy as np

from oodit.arrays import Array
from oodit.numerics.linear_head import LinearHead

_ENDINGS = ("Softmax", "LogSoftmax", "Identity")
_RESHAPING = ("Flatten", "Reshape")


class OnnxHead(NamedTuple):
    #: The names of its output and its input.
    logits: str
    latent: str
    #: None if its weights are computed, rather than stored.
    layer: LinearHead | None


def _makers(graph: Any) -> dict[str, Any]:
    return {name: node for node in graph.node for name in node.output}


def _stored(graph: Any, name: str) -> Array | None:
    from onnx import numpy_helper

    return next((numpy_helper.to_array(t) for t in graph.initializer if t.name == name), None)


def find_head(graph: Any, output: str, endings: tuple[str, ...] = ()) -> OnnxHead | None:
    """The linear layer behind an output, and behind any softmax or other `endings`."""
    makers = _makers(graph)
    while output in makers and makers[output].op_type in _ENDINGS + endings:
        output = makers[output].input[0]
    node, added = makers.get(output), []
    if node is not None and node.op_type == "Add":
        added = [entry for entry in node.input if entry not in makers]
        node = next((makers[entry] for entry in node.input if entry in makers), None)
    if node is None or node.op_type not in ("Gemm", "MatMul"):
        return None
    weights = _stored(graph, node.input[1])
    if weights is None:
        return OnnxHead(output, node.input[0], None)
    if any(entry.name == "transB" and entry.i for entry in node.attribute):
        weights = weights.T
    bias = np.zeros(weights.shape[1], np.float32)
    for name in [*node.input[2:], *added]:
        if (stored := _stored(graph, name)) is not None:
            bias += stored.ravel()
    return OnnxHead(output, node.input[0], LinearHead(np.ascontiguousarray(weights), bias))


def find_layers(graph: Any, latent: str) -> list[str]:
    """What each layer with stored weights reads, apart from the first such layer and the head."""
    makers = _makers(graph)
    stored = {tensor.name for tensor in graph.initializer}
    read = []
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm", "MatMul") and node.input[1] in stored:
            name = node.input[0]
            while name != latent and name in makers and makers[name].op_type in _RESHAPING:
                name = makers[name].input[0]
            read.append(name)
    before = read[: read.index(latent)] if latent in read else read
    return list(dict.fromkeys(before))[1:]


def set_outputs(graph: Any, names: list[str]) -> None:
    del graph.output[:]
    for name in names:
        graph.output.add().name = name
