"""Converters for the representations that need no torch."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from oodit.core import Encoding
from oodit.export.converters import GraphBatch, encode_graph, run_layers
from oodit.export.graphs.empty import never_empty
from oodit.export.graphs.onnx_network import run_onnx
from oodit.export.graphs.trees import apply_curves, relation_evidence
from oodit.export.graphs.value import Traced
from oodit.methods.representations.columns import Quantiles, Relations
from oodit.methods.representations.pretrained import Pretrained
from oodit.methods.representations.raw import Pca, Raw
from oodit.methods.representations.user_network import NetworkLayer
from oodit.numerics.backbones.onnx_file import OnnxModel
from oodit.numerics.formulas import as_latent

encode_graph.register(Raw, Raw.encode)
encode_graph.register(Pca, Pca.encode)


@encode_graph.register
def _quantiles(part: Quantiles, batch: GraphBatch) -> Encoding:
    cells, is_empty = batch.cells, np.isnan(batch.cells)
    scores = apply_curves(part.curves, np.where(is_empty, 0.0, cells))
    scores = np.where(is_empty, part.empty, np.where(np.isinf(cells), part.word, scores))
    return Encoding(as_latent(scores))


@encode_graph.register
def _relations(part: Relations, batch: GraphBatch) -> Encoding:
    if part.model is None:
        return Encoding(batch.cells[:, :1].zeros(float))
    return Encoding(as_latent(relation_evidence(part.model, batch.cells)))


@encode_graph.register
def _pretrained(part: Pretrained, batch: GraphBatch) -> Encoding:
    return Encoding(**run_layers(part, batch, part.extra_layers()))


@encode_graph.register
def _network_layer(part: NetworkLayer, batch: GraphBatch) -> Encoding:
    network = part.network
    found = batch.shared(network, lambda: run_layers(network.source, batch, network.read))
    return network.encoding_in(found, part.layer)


@run_layers.register
def _backbone(part: Pretrained, batch: GraphBatch, layers: Sequence[str]) -> dict[str, Traced]:
    network, pixels, shape = part.network, batch.originals, batch.original_shape
    if isinstance(network, OnnxModel):
        return run_onnx(network, batch.values, pixels, shape, layers)
    from oodit.export.graphs.backbone import run_backbone

    pixels, trimmed = never_empty(pixels)
    found = run_backbone(cast(Any, network), pixels, shape, layers)  # text was refused as input
    return {name: trimmed(each) for name, each in found.items()}
