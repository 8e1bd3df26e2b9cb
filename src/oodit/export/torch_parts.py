"""Converters for the representations that run in torch."""

import copy
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from oodit.core import Array
from oodit.errors import InputError
from oodit.export.converters import GraphBatch, GraphEncoding, encode_graph, run_layers
from oodit.export.graphs.builder import DOUBLE, FLOAT, Value
from oodit.export.graphs.tracing import run_traced
from oodit.methods.representations.autoencoder import Vae
from oodit.methods.representations.encoder import Encoder
from oodit.methods.representations.torch_module import TorchModule
from oodit.numerics.backbones import anatomy
from oodit.numerics.networks.layers import Decoder, PixelSigmoid, Standardise


@encode_graph.register
def _encoder(part: Encoder, batch: GraphBatch) -> GraphEncoding:
    inputs = run_layer(part.module.scaler, batch.values.cast(FLOAT))
    latent = run_layer(part.module.encoder, inputs)
    logits = error = None
    if "logits" in part.gives:
        logits = run_layer(part.module.head, latent).cast(DOUBLE)
    if "reconstruction" in part.gives:
        difference = (run_layer(part.module.decoder, latent) - inputs).op("Flatten")
        error = (difference * difference).reduce("Mean").cast(DOUBLE)
    return GraphEncoding(latent.cast(DOUBLE), logits, error)


# That would take a VAE's variances for part of its latent.
encode_graph.register(Vae, encode_graph.dispatch(object))


@run_layers.register
def _torch_module(part: TorchModule, batch: GraphBatch, layers: Sequence[str]) -> dict[str, Value]:

    if part.has_transform or part.input_shape is None or batch.originals is None:
        why = "a transform" if part.has_transform else "whole numbers as its input"
        raise InputError(f"Cannot export your {part.class_name}, because it has {why}.")
    with part.borrowed():
        network = copy.deepcopy(part.model).cpu().float()

    def compute(inputs: Tensor) -> dict[str, Tensor]:
        with anatomy.reading_layers(network, layers, part.head) as found:
            network(inputs)
        return found

    given = batch.originals
    shape = list(batch.original_shape)
    if part.input_shape != shape and part.input_shape == [*shape[1:], shape[0]]:
        given = given.op("Transpose", perm=[0, 2, 3, 1])
    given = given.op("Reshape", [-1, *part.input_shape]).cast(FLOAT)
    return run_traced(network, compute, given, part.input_shape)


def _arrays(*tensors: Tensor | None) -> list[Array | None]:
    return [None if t is None else t.detach().cpu().contiguous().numpy() for t in tensors]


def run_layer(layer: nn.Module, value: Value) -> Value:
    """On float32 values, as torch computes."""
    if isinstance(layer, Standardise):
        centre, scale = _arrays(layer.centre, layer.scale)
        limit = np.float32(layer.LIMIT)
        return ((value - centre) / scale).op("Clip", -limit, limit)
    if isinstance(layer, nn.Sequential):
        for step in layer:
            value = run_layer(step, value)
        return value
    if isinstance(layer, Decoder):
        return run_layer(
            layer.rest, run_layer(layer.dense, value).op("Reshape", [-1, *layer.map_shape])
        )
    if isinstance(layer, nn.Linear):
        return value.op("Gemm", *_arrays(layer.weight, layer.bias), transB=1)
    if isinstance(layer, nn.Conv2d):
        return value.op("Conv", *_arrays(layer.weight, layer.bias), pads=[1] * 4)
    if isinstance(layer, nn.BatchNorm2d):
        statistics = _arrays(layer.weight, layer.bias, layer.running_mean, layer.running_var)
        return value.op("BatchNormalization", *statistics, epsilon=layer.eps)
    if isinstance(layer, nn.MaxPool2d):
        # Padding the far side rounds the size up, as ceil_mode does, in every runtime.
        return value.op("MaxPool", kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_UPPER")
    if isinstance(layer, nn.Upsample):
        how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        sizes = value.op("Shape", end=2).op("Concat", np.array(layer.size), axis=0)
        return value.op("Resize", None, None, sizes, **how)
    return value.op({nn.ReLU: "Relu", PixelSigmoid: "Sigmoid", nn.Flatten: "Flatten"}[type(layer)])
