"""A Hugging Face image model and its preprocessing, inside the graph."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PIL import Image

from oodit.core import Array
from oodit.export.graphs.tracing import run_traced
from oodit.export.graphs.value import Traced
from oodit.numerics.backbones.hub_images import HubImageModel


def run_backbone(
    backbone: HubImageModel, pixels: Traced, shape: tuple[int, ...], layers: Sequence[str]
) -> dict[str, Traced]:
    """As `Outputs`. `shape` is that of one image, with the channels first."""
    prepared = _preprocess(backbone, pixels, shape)
    compute = partial(backbone.outputs, layers=layers)
    return run_traced(backbone.network.cpu(), compute, prepared, (3, *backbone.size))


def _resampling(before: int, after: int, kept: int, method: int) -> Array:
    """(kept, before): Pillow's own weights, found by resizing an identity matrix, then cropped."""
    identity = Image.fromarray(np.eye(before, dtype=np.float32))
    start = (after - kept) // 2
    return np.asarray(identity.resize((before, after), method))[start : start + kept]


def _bytes(levels: Traced) -> Traced:
    return (levels + 0.5).op("Floor").clip(0, 255)


def _size_before_crop(backbone: HubImageModel, height: int, width: int) -> tuple[int, ...]:
    processor = backbone.processor
    if not backbone.crop:
        return backbone.size
    if getattr(processor, "do_center_crop", False):
        uncropped = processor(Image.new("RGB", (width, height)), do_center_crop=False)
        return tuple(np.shape(uncropped["pixel_values"][0])[1:])
    share = getattr(processor, "crop_pct", None)
    if share and min(backbone.size) < 384:  # ConvNeXt's way
        short = int(min(backbone.size) / share)
        return tuple(short * side // min(height, width) for side in (height, width))
    return backbone.size


def _preprocess(backbone: HubImageModel, pixels: Traced, shape: tuple[int, ...]) -> Traced:
    channels, height, width = shape
    black, white = (Image.new("RGB", (width, height), colour) for colour in ("black", "white"))
    resized = _size_before_crop(backbone, height, width)
    rows = _resampling(height, resized[0], backbone.size[0], backbone.resample)
    columns = _resampling(width, resized[1], backbone.size[1], backbone.resample)
    levels = _bytes(pixels * 255)
    if channels == 4:
        opacity = levels[:, 3:] / 255
        levels = _bytes(levels[:, :3] * opacity + (1 - opacity) * 255)
    # Pillow resizes across, rounds to bytes, then resizes down and rounds again.
    levels = _bytes(rows @ _bytes(levels @ columns.T))
    low, high = (backbone.pixel_values(plain)[:, :1, :1].astype(float) for plain in (black, white))
    return levels * ((high - low) / 255) + low
