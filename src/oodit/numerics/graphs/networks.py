"""oodit's own networks, layer by layer."""

import numpy as np
from torch import Tensor, nn

from oodit.arrays import Array
from oodit.numerics.graphs.builder import Value
from oodit.numerics.networks.layers import Decoder, PixelSigmoid, Standardise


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
