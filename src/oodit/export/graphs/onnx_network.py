"""A user's ONNX classifier and its preprocessing, inside the graph."""

from collections.abc import Sequence

import numpy as np
from onnx import version_converter

from oodit.errors import InputError
from oodit.export.graphs.builder import OPSET
from oodit.export.graphs.geometry import resized
from oodit.export.graphs.value import Traced
from oodit.numerics.backbones.base import layer_key
from oodit.numerics.backbones.onnx_file import IMAGENET, OnnxImageModel, OnnxModel
from oodit.numerics.pooling import grid_side


def run_onnx(
    network: OnnxModel,
    values: Traced,
    originals: Traced,
    shape: tuple[int, ...],
    layers: Sequence[str],
) -> dict[str, Traced]:
    """As `Outputs`. `shape` is that of one of the `originals`."""
    if network.shape[0] or network.head is None:
        why = "takes only one batch size" if network.shape[0] else "has no linear head"
        raise InputError(f"Cannot export pretrained with {network.path}, which {why}.")
    if isinstance(network, OnnxImageModel) and len(network.shape) == 4:
        given = _pixels(network, originals, shape)
    else:
        given = values.op("Reshape", [0, *(size or -1 for size in network.shape[1:])])
    model = network.model_with(layers)
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < OPSET:
        model, opset = version_converter.convert_version(model, OPSET), OPSET
    logits, latent, *earlier = given.graph.include(model.graph, opset, given)
    blank = np.zeros((1, *shape), np.float32)
    trial = network.run(network.network_input(blank, blank), layers) if layers else {}
    pooled = {
        layer_key(n): _pooled(v, trial[n].shape[1:]) for n, v in zip(layers, earlier, strict=True)
    }
    return {"latent": latent, "logits": logits} | pooled


def _pixels(network: OnnxImageModel, pixels: Traced, shape: tuple[int, ...]) -> Traced:
    channels, *size = (
        ours or theirs for ours, theirs in zip(network.image_shape, shape, strict=True)
    )
    if channels != shape[0]:
        raise InputError(
            f"Cannot export pretrained with {network.path}, which takes {channels} channels, "
            f"while the images have {shape[0]}."
        )
    if size != list(shape[1:]):
        pixels = resized(pixels, shape[1:], size)
    if network.spec.imagenet_pixels:
        pixels = (pixels - IMAGENET[0]) / IMAGENET[1]
    return pixels.op("Transpose", perm=[0, 2, 3, 1]) if network.channels_last else pixels


def _pooled(features: Traced, shape: tuple[int, ...]) -> Traced:
    """Mirrors `coarsely_pooled`."""
    if len(shape) == 3:
        return resized(features, shape[1:], [grid_side(shape[0])] * 2).op("Flatten")
    return features if len(shape) == 1 else features.mean(axis=1)
