"""Thumbnails of images, and of what a decoder makes of them."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from oodit.core import Array
from oodit.numerics import heat
from oodit.numerics.pixels import as_images, interpolated

#: An image with a map is shown larger, so that a small defect can be seen.
_THUMBNAIL, _WITH_MAP = 96, 256


def thumbnails(images: Sequence[Image.Image]) -> list[str]:
    """As data URLs."""
    return [_data_url(image) for image in images]


def with_and_without_map(image: Image.Image, grid: Array) -> list[str]:
    small = image.copy()
    small.thumbnail((_WITH_MAP, _WITH_MAP))
    pixels = interpolated(grid, (small.height, small.width))
    return [_data_url(each, _WITH_MAP) for each in (small, heat.laid_over(small, pixels))]


def stretched(values: Array) -> list[Image.Image]:
    """Images on any scale and with any channels, each from its own darkest to its lightest."""
    shown = values if values.shape[1] == 3 else values.mean(axis=1, keepdims=True)
    low = shown.min(axis=(1, 2, 3), keepdims=True)
    high = shown.max(axis=(1, 2, 3), keepdims=True)
    return as_images((shown - low) / np.maximum(high - low, 1e-12))


def error_maps(values: Array, decoded: Array) -> list[Image.Image]:
    """From black through red and yellow to white, which is each image's largest error."""
    error = np.abs(decoded - values).mean(axis=1, keepdims=True)
    heat = error / np.maximum(error.max(axis=(1, 2, 3), keepdims=True), 1e-12)
    return as_images(np.clip(3 * heat - np.arange(3)[:, None, None], 0, 1))


def _data_url(image: Image.Image, side: int = _THUMBNAIL) -> str:
    small = image.copy()
    small.thumbnail((side, side))
    small.info.clear()  # a photo's comment or colour profile is not ours to pass on
    form = "png" if max(image.size) <= _THUMBNAIL / 2 else "jpeg"
    buffer = io.BytesIO()
    small.save(buffer, form)
    return f"data:image/{form};base64,{base64.b64encode(buffer.getvalue()).decode()}"
