"""oodit's own networks, layer by layer."""

from typing import Any

import numpy as np
from torch import nn

from oodit.components.representations.network import Network
from oodit.export.graph import DOUBLE, FLOAT, Value
from oodit.numerics.networks.layers import Decoder, PixelSigmoid


def encode_network(part: Network, values: Value) -> dict[str, Value]:
    module = part.module
    centre, scale = _arrays(module.scaler.centre, module.scaler.scale)
    inputs = ((values.cast(FLOAT) - centre) / scale).op("Clip", np.float32(-1e6), np.float32(1e6))
    found = {"latent": _run(module.encoder, inputs)}
    if "logits" in part.gives:
        found["logits"] = _run(module.head, found["latent"])
    if "reconstruction" in part.gives:
        difference = (_run(module.decoder, found["latent"]) - inputs).op("Flatten")
        found["error"] = (difference * difference).reduce("Mean")
    return {name: value.cast(DOUBLE) for name, value in found.items()}


def _arrays(*tensors: Any) -> list[Any]:
    return [tensor.detach().cpu().contiguous().numpy() for tensor in tensors]


def _run(layer: nn.Module, value: Value) -> Value:
    if isinstance(layer, nn.Sequential):
        for step in layer:
            value = _run(step, value)
        return value
    if isinstance(layer, Decoder):
        return _run(layer.rest, _run(layer.dense, value).op("Reshape", [-1, *layer.map_shape]))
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
