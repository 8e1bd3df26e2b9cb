"""A Hugging Face image model and its preprocessing, inside the graph."""

import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from PIL import Image
from torch import Tensor, nn

from oodit.arrays import Array
from oodit.data.image.schema import ImageSchema
from oodit.errors import needing_extra
from oodit.export.graph import DOUBLE, FLOAT, OPSET, Value
from oodit.numerics.backbones.hub_images import HubImageModel


def encode_backbone(
    backbone: HubImageModel, schema: ImageSchema, pixels: Value
) -> dict[str, Value]:
    graph, prefix = pixels.graph, pixels.graph.fresh_name() + "/"
    prepared = _preprocess(backbone, schema, pixels)
    traced = onnx.compose.add_prefix_graph(_trace(backbone).graph, prefix)
    graph.nodes.append(onnx.helper.make_node("Identity", [prepared.name], [traced.input[0].name]))
    graph.nodes += traced.node
    graph.constants += traced.initializer
    return {
        end.name.removeprefix(prefix): Value(graph, end.name).cast(DOUBLE) for end in traced.output
    }


def _resampling(before: int, after: int, kept: int, method: int) -> Array:
    """(kept, before): Pillow's own weights, found by resizing an identity matrix, then cropped."""
    identity = Image.fromarray(np.eye(before, dtype=np.float32))
    start = (after - kept) // 2
    return np.asarray(identity.resize((before, after), method))[start : start + kept]


def _bytes(levels: Value) -> Value:
    return (levels + 0.5).op("Floor").clip(0, 255)


def _preprocess(backbone: HubImageModel, schema: ImageSchema, pixels: Value) -> Value:
    graph, (height, width) = pixels.graph, schema.size
    black, white = (Image.new("RGB", (width, height), colour) for colour in ("black", "white"))
    resized = backbone.size
    if backbone.crop and getattr(backbone.processor, "do_center_crop", False):
        resized = np.shape(backbone.processor(black, do_center_crop=False)["pixel_values"][0])[1:]
    elif backbone.crop and (share := getattr(backbone.processor, "crop_pct", None)):
        short = int(min(backbone.size) / share) if min(backbone.size) < 384 else 0  # ConvNeXt's way
        resized = (
            tuple(short * side // min(schema.size) for side in schema.size) if short else resized
        )
    rows, columns = (
        _resampling(*sides, backbone.resample)
        for sides in zip(schema.size, resized, backbone.size, strict=True)
    )
    levels = _bytes(pixels * 255.0)
    if schema.channels == 4:
        opacity = levels.columns(3, 4) / 255.0
        levels = _bytes(levels.columns(0, 3) * opacity + (1.0 - opacity) * 255.0)
    # Pillow resizes across, rounds to bytes, then resizes down and rounds again.
    levels = _bytes(graph.double(rows) @ _bytes(levels @ graph.double(columns.T)))
    low, high = (
        backbone.pixel_values(plain)[:, :1, :1].astype(np.float64) for plain in (black, white)
    )
    return (levels * ((high - low) / 255) + low).cast(FLOAT)


class _Traceable(nn.Module):
    def __init__(self, backbone: HubImageModel) -> None:
        super().__init__()
        self.backbone, self.network = backbone, backbone.network.cpu()

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.backbone.outputs(pixels).values())


def _trace(backbone: HubImageModel) -> Any:
    with needing_extra("onnx"):
        import onnxscript  # noqa: F401  # torch's exporter needs it

    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Traceable(backbone).eval(),
                (torch.zeros(2, 3, *backbone.size),),
                output_names=["latent", *["logits"] * backbone.has_head],
                dynamic_shapes=({0: "batch"},),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    return model
