"""A Hugging Face image model and its preprocessing, inside the graph."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from PIL import Image

from oodit.export.graphs.exact import InGraph
from oodit.export.graphs.tracing import run_traced
from oodit.export.graphs.value import Traced
from oodit.numerics.backbones.base import PATCHES
from oodit.numerics.backbones.hub_images import HubImageModel
from oodit.numerics.pixels import DETAIL_FILTER, resampled

#: Pillow's weights for bytes are whole numbers, in steps of one over this.
_FIXED_POINT = 2**22
_ACROSS_FIRST = (1, 0)


def run_backbone(
    backbone: HubImageModel, pixels: Traced, shape: tuple[int, ...], layers: Sequence[str]
) -> dict[str, Traced]:
    """As `Outputs`. `shape` is that of one image, with the channels first."""
    levels, size, found = _levels(pixels, shape[0]), shape[1:], {}
    exact = None if backbone.exact is None else InGraph(pixels.graph, backbone.exact)
    if (detail := backbone.spec.detail) is not None:
        levels, size = _resampled(levels, size, detail, detail, DETAIL_FILTER), detail
    if PATCHES in layers and not backbone.is_one_pass:
        found[PATCHES] = _fine_patches(backbone, exact, levels)
        layers = [layer for layer in layers if layer != PATCHES]
    resized = _size_before_crop(backbone, *size)
    is_ours = exact is not None and not backbone.crop
    order = _ACROSS_FIRST if is_ours else _pillows_order(size, resized, backbone.resample)
    levels = _resampled(levels, size, resized, backbone.size, backbone.resample, order)
    if exact is None:
        compute, given = partial(backbone.outputs, layers=layers), _prepared(backbone, levels)
        return found | run_traced(backbone.network.cpu(), compute, given, (3, *backbone.size))
    grid = [side // backbone.patch for side in backbone.size]
    whole = [side * backbone.patch for side in grid]
    pictures = _as_pictures(levels.op("Slice", [0, 0], whole, [2, 3]))
    latent, *patches = exact.of_each(pictures, whole, backbone.read_of_whole(layers))
    if patches:
        found[PATCHES] = patches[0].op("Reshape", [0, *grid, -1])
    return found | {"latent": latent.op("Flatten").astype(float)}


def _fine_patches(backbone: HubImageModel, exact: InGraph | None, levels: Traced) -> Traced:
    tiling, patch = backbone.tiling, backbone.patch
    size = [patch * side for side in tiling.shape]
    starts = patch * np.array(tiling.corners)
    cut = (levels.op("Slice", at, at + size, [2, 3]).op("Unsqueeze", [1]) for at in starts)
    tiles = levels.graph.op("Concat", *cut, axis=1)
    tiles = tiles.op("Reshape", [-1, 3, *size])
    if exact is None:
        network, given = backbone.network.cpu(), _prepared(backbone, tiles)
        patches = run_traced(network, backbone.tile_outputs, given, (3, *size))[PATCHES]
    else:
        [patches] = exact.of_each(_as_pictures(tiles), size, backbone.read_of_tile)
    count, width = len(starts) * math.prod(tiling.shape), patches.op("Shape", start=-1)
    in_turn = patches.op("Reshape", levels.graph.op("Concat", [-1, count], width, axis=0))
    return in_turn.op("Gather", tiling.sources, axis=1)


def _levels(pixels: Traced, channels: int) -> Traced:
    """(images, 3, height, width), int32."""
    levels = (pixels * 255 + 0.5).op("Floor").clip(0, 255)
    if channels == 4:
        opacity = levels[:, 3:] / 255
        levels = (levels[:, :3] * opacity + (1 - opacity) * 255 + 0.5).op("Floor")
    return levels.astype(np.int32).op("Expand", [1, 3, 1, 1])


def _as_pictures(levels: Traced) -> Traced:
    return levels.astype(np.uint8).op("Transpose", perm=[0, 2, 3, 1])


def _prepared(backbone: HubImageModel, levels: Traced) -> Traced:
    black, white = (colour[:, None, None] for colour in backbone.colours)
    return levels.astype(float) * ((white - black) / 255) + black


def _pillows_order(size: Sequence[int], resized: Sequence[int], method: int) -> tuple[int, ...]:
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=size, dtype=np.uint8))
    is_ours = noise.resize((resized[1], resized[0]), method) == resampled(noise, resized, method)
    return _ACROSS_FIRST if is_ours else _ACROSS_FIRST[::-1]


def _resampled(
    levels: Traced,
    size: Sequence[int],
    resized: Sequence[int],
    kept: Sequence[int],
    method: int,
    order: Sequence[int] = _ACROSS_FIRST,
) -> Traced:
    """To Pillow's very bytes, of which the middle is kept."""
    for side in order:
        if not size[side] == resized[side] == kept[side]:
            turn = [0, 1, 2 + side, 3 - side]  # onnxruntime gathers rows much faster than columns
            rows = levels.op("Transpose", perm=turn)
            rows = _resampled_rows(rows, size[side], resized[side], kept[side], method)
            levels = rows.op("Transpose", perm=turn)
    return levels


def _resampled_rows(levels: Traced, before: int, after: int, kept: int, method: int) -> Traced:
    # Pillow shows its own weights by resizing an identity matrix.
    identity = Image.fromarray(_FIXED_POINT * np.eye(before, dtype=np.int32))
    weights = np.asarray(identity.resize((before, after), method))[(after - kept) // 2 :][:kept]
    taps = np.argsort(weights == 0, axis=1, kind="stable")[:, : (weights != 0).sum(axis=1).max()]
    total: Traced = np.int32(_FIXED_POINT // 2)
    for rows in taps.T:
        total = levels.op("Gather", rows, axis=2) * weights[np.arange(kept), rows][:, None] + total
    return total.clip(np.int32(0), np.int32(255 * _FIXED_POINT)).op("Div", np.int32(_FIXED_POINT))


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
