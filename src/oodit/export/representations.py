"""Converters for the representations that need no torch."""

from collections.abc import Sequence
from typing import Any, cast

from oodit.export.converters import GraphBatch, GraphEncoding, encode_graph, run_layers
from oodit.export.graphs import geometry as graphs
from oodit.export.graphs.builder import DOUBLE, Value
from oodit.export.graphs.onnx_network import run_onnx
from oodit.export.graphs.trees import apply_curves, relation_evidence
from oodit.methods.representations.columns import Quantiles, Relations
from oodit.methods.representations.pretrained import Pretrained
from oodit.methods.representations.raw import Pca, Raw
from oodit.methods.representations.user_network import EITHER_SIDE, NetworkLayer
from oodit.numerics.backbones.base import layer_key
from oodit.numerics.backbones.onnx_file import OnnxModel


def _columns(part: Raw, batch: GraphBatch) -> Value:
    flat = batch.values.op("Flatten")
    return flat if part.centre is None else (flat - part.centre) / part.scale


@encode_graph.register
def _raw(part: Raw, batch: GraphBatch) -> GraphEncoding:
    return GraphEncoding(graphs.as_latent(_columns(part, batch)))


@encode_graph.register
def _pca(part: Pca, batch: GraphBatch) -> GraphEncoding:
    latent, residual = graphs.split(part.subspace, _columns(part, batch))
    error = residual * residual / float(len(part.subspace.centre))
    return GraphEncoding(graphs.as_latent(latent), error=error, residual=residual)


@encode_graph.register
def _quantiles(part: Quantiles, batch: GraphBatch) -> GraphEncoding:
    cells = batch.cells
    is_empty = cells.op("IsNaN")
    scores = apply_curves(part.curves, is_empty.where(0.0, cells))
    scores = is_empty.where(part.empty, cells.op("IsInf").where(part.word, scores))
    return GraphEncoding(graphs.as_latent(scores))


@encode_graph.register
def _relations(part: Relations, batch: GraphBatch) -> GraphEncoding:
    if part.model is None:
        return GraphEncoding(batch.cells.columns(0, 1).zeros(DOUBLE))
    return GraphEncoding(graphs.as_latent(relation_evidence(part.model, batch.cells)))


@encode_graph.register
def _pretrained(part: Pretrained, batch: GraphBatch) -> GraphEncoding:
    return GraphEncoding(**run_layers(part, batch, part.extra_layers()))


@encode_graph.register
def _network_layer(part: NetworkLayer, batch: GraphBatch) -> GraphEncoding:
    network = part.network
    found = batch.values.graph.shared(
        network, lambda: run_layers(network.source, batch, network.read)
    )
    if part.layer is not None:
        return GraphEncoding(found[layer_key(part.layer)])
    logits = found["logits"] @ EITHER_SIDE.astype(float) if network.is_binary else found["logits"]
    return GraphEncoding(found["latent"], logits)


@run_layers.register
def _backbone(part: Pretrained, batch: GraphBatch, layers: Sequence[str]) -> dict[str, Value]:
    part.load()
    network, pixels, shape = part.network, batch.originals, batch.original_shape
    assert pixels is not None
    if isinstance(network, OnnxModel):
        return run_onnx(network, batch.values, pixels, shape, layers)
    from oodit.export.graphs.backbone import run_backbone

    return run_backbone(cast(Any, network), pixels, shape, layers)  # text was refused as input
